//! Finds the paths of the caller's toolchains in artifacts. No factor varies them, and other builders have others.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use samebits_model::outcome::Manifest;
use samebits_model::study::Study;
use samebits_sandbox::trace::Trace;

use crate::Store;
use crate::analysis::build::Build;
use crate::trial::Tree;

const MAX_SCANNED_BYTES: u64 = 256 << 20;
const ELF_HEADER_BYTES: usize = 18;

/// A toolchain's directory for each artifact that contains one. An archive is not parsed outside the sandbox, so for
/// a compressed one this searches the executables and shared libraries that its writers read.
pub fn find_in_artifacts(
    study: &Study,
    tree: &Tree,
    artifacts: &Manifest,
    store: &Store,
) -> io::Result<BTreeMap<String, String>> {
    if study.toolchains.is_empty() {
        return Ok(BTreeMap::new());
    }
    let search = |path: &Path| {
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(MAX_SCANNED_BYTES).read_to_end(&mut bytes).ok()?;
        study
            .toolchains
            .iter()
            .map(|toolchain| &toolchain.folder)
            .find(|directory| bytes.contains_str(directory))
            .cloned()
    };
    let trace = Trace::read(tree.trace())?;
    let build = Build::new(&trace, &tree.conditions, &tree.conditions);
    // Thousands of artifacts may have one writer.
    let mut cache: HashMap<Vec<usize>, Option<String>> = HashMap::new();
    let mut directories = BTreeMap::new();
    for (name, digest) in artifacts {
        let path = store.path(*digest);
        let archive = build.results.get(name).filter(|_| read_format(&path) == Format::Archive);
        let directory = search(&path).or_else(|| {
            let writers: Vec<usize> = build.writes(*archive?).iter().map(|write| write.step).collect();
            let search_members =
                |writers: &Vec<usize>| list_packed_programs(&build, tree, writers).iter().find_map(|it| search(it));
            cache.entry(writers).or_insert_with_key(search_members).clone()
        });
        directories.extend(directory.map(|directory| (name.clone(), directory)));
    }
    Ok(directories)
}

/// The saved contents of the executables and shared libraries that `writers` read, also through other archives and pipes.
fn list_packed_programs(build: &Build, tree: &Tree, writers: &[usize]) -> BTreeSet<PathBuf> {
    let (mut pending, mut visited, mut programs) = (writers.to_vec(), BTreeSet::new(), BTreeSet::new());
    while let Some(step) = pending.pop() {
        if !visited.insert(step) {
            continue;
        }
        for input in build.inputs(step) {
            let path = tree.contents().join(input.contents.to_string());
            match read_format(&path) {
                Format::LinkedElf => drop(programs.insert(path)),
                Format::Other if !input.is_pipe => {}
                Format::Archive | Format::Other => pending.extend(build.writers(input).map(|write| write.step)),
            }
        }
    }
    programs
}

#[derive(PartialEq)]
enum Format {
    /// A little-endian ELF file of type `ET_EXEC` or `ET_DYN`.
    LinkedElf,
    /// zip, ar, gzip, xz or zstd.
    Archive,
    Other,
}

fn read_format(path: &Path) -> Format {
    let mut header = [0; ELF_HEADER_BYTES];
    match File::open(path).and_then(|mut file| file.read_exact(&mut header)).map(|()| header) {
        Ok([0x7f, b'E', b'L', b'F', .., 2 | 3, 0]) => Format::LinkedElf,
        Ok([b'P', b'K', ..] | [b'!', b'<', ..] | [0x1f, 0x8b, ..] | [0xfd, b'7', ..] | [0x28, 0xb5, ..]) => {
            Format::Archive
        }
        _ => Format::Other,
    }
}
