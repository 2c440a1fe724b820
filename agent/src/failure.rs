//! Why a build failed, and whether the sandbox is to blame.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use samebits_model::outcome::{Exit, Failure};
use samebits_model::recipe::Root;
use samebits_model::study::Study;
use samebits_model::text;
use samebits_sandbox::Sandbox;
use samebits_sandbox::trace::{Trace, What};

use crate::launch::outside_folders;
use crate::trial::Tree;

const TAIL_LINES: usize = 20;
const TAIL_BYTES: u64 = 8 << 10;
/// How shells, `make` and `env` end the line about a program that is not there.
const NOT_FOUND: [&str; 3] = [": not found", ": command not found", ": No such file or directory"];
/// How resolvers and sockets say that there is no network.
const OFFLINE: [&str; 6] = [
    "Could not resolve host",
    "Couldn't resolve host",
    "Temporary failure in name resolution",
    "Network is unreachable",
    "EAI_AGAIN",
    "failed to lookup address",
];

pub fn log_tail(log: &Path) -> io::Result<Vec<String>> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut lines: Vec<String> = bytes.lines().rev().take(TAIL_LINES).map(|line| line.to_str_lossy().into()).collect();
    lines.reverse();
    Ok(lines)
}

pub fn examine(sandbox: &Sandbox, study: &Study, tree: &Tree, exit: Exit) -> io::Result<Failure> {
    let log_tail = log_tail(&tree.log())?;
    let is_hidden = |path: &Path| {
        let mounted =
            outside_folders(study).any(|folder| path.starts_with(folder) || Path::new(folder).starts_with(path));
        // What a root of its own lacks, the host's files cannot make up for.
        study.recipe.root == Root::Host && path.is_absolute() && !mounted && sandbox.hides(path)
    };
    let named = log_tail.iter().flat_map(|line| line.split(|c: char| c.is_whitespace() || "'\"`‘’:,;()=".contains(c)));
    // A name in the log may be a coincidence where the build has a file of its own by that name.
    let own = |path: &Path| tree.scratch.host_path(path).is_some_and(|host| host.symlink_metadata().is_ok());
    let paths = named.map(PathBuf::from).chain(sought_by_failed_steps(tree));
    let paths: BTreeSet<PathBuf> =
        paths.filter(|path| path.components().count() > 2 && is_hidden(path) && !own(path)).collect();

    let mut hidden: Vec<String> = (paths.iter().take(3))
        .map(|path| {
            // All of /etc would show the build more of the host than it needs.
            let parent = path.parent().filter(|parent| !path.is_dir() && *parent != Path::new("/etc"));
            let folder = parent.unwrap_or(path);
            format!(
                "the build looked for {}, which the sandbox hides; let it in with --mount {}",
                path.display(),
                folder.display()
            )
        })
        .collect();
    for program in log_tail.iter().filter_map(|line| missing_program(line)) {
        let search = std::env::var_os("PATH").unwrap_or_default();
        if let Some(folder) = std::env::split_paths(&search).find(|folder| folder.join(program).is_file())
            && is_hidden(&folder)
        {
            let folder = folder.display();
            hidden.push(format!(
                "the build looked for {program}, which lies in {folder}, outside the sandbox; let it in with \
                 --mount {folder} --env PATH={folder}:/usr/local/bin:/usr/bin:/bin"
            ));
        }
    }
    if let Some(line) = log_tail.iter().find(|line| OFFLINE.iter().any(|words| line.contains(words))) {
        let line = text::printable(line.trim());
        hidden.push(format!(
            "the build tried the network, which it does not get ({line}); download first, with --fetch CMD"
        ));
    }
    hidden.dedup();
    Ok(Failure { exit, log_tail, hidden })
}

/// What the last steps to fail looked for. Earlier ones that failed are mostly a configure script's questions.
fn sought_by_failed_steps(tree: &Tree) -> Vec<PathBuf> {
    let Ok(trace) = Trace::read(tree.trace()) else { return Vec::new() };
    let mut steps: Vec<_> = trace.steps.iter().filter(|step| step.exit.is_some()).collect();
    steps.sort_by_key(|step| std::cmp::Reverse(step.ended));
    let failed = steps.into_iter().take_while(|step| step.exit != Some(Exit::SUCCESS));
    let missed = failed.flat_map(|step| &step.accesses).filter(|access| matches!(access.what, What::Missed));
    // Programs try many optional files in /etc, /run and /var, and do without them.
    let optional = |path: &PathBuf| ["/etc", "/run", "/var"].iter().any(|folder| path.starts_with(folder));
    missed.map(|access| access.path.to_path_lossy().into_owned()).filter(|path| !optional(path)).collect()
}

fn missing_program(line: &str) -> Option<&str> {
    let start = NOT_FOUND.iter().find_map(|ending| line.strip_suffix(ending))?;
    let name = start.rsplit(": ").next()?.trim_matches(['\'', '"', '‘', '’']);
    (!name.is_empty() && !name.contains('/')).then_some(name)
}
