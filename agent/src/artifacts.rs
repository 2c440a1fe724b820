//! Finds and hashes the files that a build made.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use samebits_model::outcome::Manifest;
use samebits_model::{Digest, text};
use samebits_sandbox::trace::Trace;
use walkdir::WalkDir;

use crate::{Error, Store};

/// A link is hashed as its target behind this, so that a link never equals a file that holds the same text.
const LINK: &[u8] = b"symbolic link to ";
/// Keeps a result within what the farm accepts.
const MAX_ARTIFACTS: usize = 100_000;
/// The kernel's limit for one path.
const MAX_LINK_COUNT: usize = 40;

pub struct Globs<'a> {
    patterns: &'a [String],
    set: GlobSet,
    source: PathBuf,
    /// The top of the source, as the build sees it.
    sandbox_source: &'a Path,
}

/// Every file and link in the source and beside it: its path on the host and its metadata, by its name in a report.
type Files = BTreeMap<String, (PathBuf, Metadata)>;

/// A file before the build.
pub struct Original {
    /// The inode, the modification time and the size.
    stamp: (u64, i64, i64, u64),
    /// Set if it matches a pattern. A build can rewrite a file and restore its time, and the sandbox changes every
    /// file's ctime with its owner, so only the contents show such a write.
    contents: Option<Digest>,
}

pub enum Collected {
    Artifacts {
        made: Manifest,
        executables: BTreeSet<String>,
        untouched: Vec<String>,
    },
    /// Says which glob matched nothing.
    NoMatch(String),
}

fn get_stamp(meta: &Metadata) -> (u64, i64, i64, u64) {
    (meta.ino(), meta.mtime(), meta.mtime_nsec(), meta.size())
}

fn hash_file(path: &Path, meta: &Metadata) -> io::Result<Digest> {
    match meta.is_symlink() {
        true => Ok(Digest::of(fs::read_link(path)?.as_os_str().as_bytes())),
        false => Digest::of_reader(File::open(path)?),
    }
}

/// The name that a report gives to a path in the sandbox's `source` folder or beside it.
pub fn relative_name(path: &Path, source: &Path) -> Option<String> {
    let name = |path: &Path| text::name(path.as_os_str().as_bytes());
    let beside = || Some(format!("../{}", name(path.strip_prefix(source.parent()?).ok()?)));
    path.strip_prefix(source).ok().map(name).or_else(beside)
}

/// Stores a file, or a link's target. Anything else is refused, since reading it could block or reach a device.
pub fn store_file(store: &Store, path: &Path, meta: &Metadata) -> io::Result<Digest> {
    if meta.is_symlink() {
        store.insert(&[LINK, fs::read_link(path)?.as_os_str().as_bytes()].concat()[..])
    } else if meta.is_file() {
        if meta.mode() & 0o400 == 0 {
            fs::set_permissions(path, Permissions::from_mode(0o600))?;
        }
        store.insert(File::open(path)?)
    } else {
        Err(io::Error::other(format!("{} is neither a file nor a link", path.display())))
    }
}

impl<'a> Globs<'a> {
    /// `source` is the top of the source, on the host.
    pub fn new(patterns: &'a [String], source: PathBuf, sandbox_source: &'a str) -> Result<Self, Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            set.add(GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build()?);
        }
        Ok(Self { patterns, set: set.build()?, source, sandbox_source: Path::new(sandbox_source) })
    }

    /// No link is followed.
    fn files(&self) -> io::Result<Files> {
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(self.source.parent().unwrap_or(&self.source)).follow_root_links(false) {
            let entry = entry?;
            if (entry.file_type().is_file() || entry.file_type().is_symlink())
                && let Some(name) = relative_name(entry.path(), &self.source)
            {
                files.insert(name, (entry.path().to_owned(), entry.path().symlink_metadata()?));
            }
        }
        Ok(files)
    }

    /// A glob reaches beside the source only by saying so.
    fn matches(&self, name: &str) -> Vec<usize> {
        let mut globs = self.set.matches(name);
        // A pattern that is just a folder's name takes all that is in it.
        let is_inside = |folder: &String| name.strip_prefix(folder.as_str()).is_some_and(|rest| rest.starts_with('/'));
        globs.extend((0..self.patterns.len()).filter(|glob| is_inside(&self.patterns[*glob])));
        globs.retain(|glob| self.patterns[*glob].contains("../") || !name.starts_with("../"));
        globs
    }

    /// What is there before the build.
    pub fn survey(&self) -> io::Result<BTreeMap<String, Original>> {
        let describe = |(name, (path, meta)): (String, (PathBuf, Metadata))| {
            let contents = (!self.matches(&name).is_empty()).then(|| hash_file(&path, &meta)).transpose()?;
            Ok((name, Original { stamp: get_stamp(&meta), contents }))
        };
        self.files()?.into_iter().map(describe).collect()
    }

    /// Stores the matching files that the build wrote, and those of its files that a matching link leads to.
    /// With `strict`, every glob has to match one. `trace` is the path of the build's trace, if it has one.
    pub fn collect_artifacts(
        &self,
        before: &BTreeMap<String, Original>,
        trace: Option<&Path>,
        strict: bool,
        store: &Store,
    ) -> io::Result<Collected> {
        let files = self.files()?;
        let (mut changed, mut unchanged_contents) = (BTreeSet::new(), Vec::new());
        for (name, (path, meta)) in &files {
            let original = before.get(name);
            let old_contents = original.and_then(|original| original.contents);
            let has_old_contents = old_contents.is_some() && old_contents == Some(hash_file(path, meta)?);
            if original.is_none_or(|it| it.stamp != get_stamp(meta)) || (old_contents.is_some() && !has_old_contents) {
                changed.insert(name);
            }
            unchanged_contents.extend(has_old_contents.then_some(name));
        }
        // `touch` changes a file's time without rebuilding it, which only the trace shows.
        let mut untouched: Vec<&String> = unchanged_contents;
        match trace.filter(|_| !untouched.is_empty()).map(Trace::read).transpose()? {
            Some(trace) => {
                let get_name =
                    |(path, _): &(bstr::BString, _)| relative_name(&path.to_path_lossy(), self.sandbox_source);
                let written: BTreeSet<String> = trace.written.iter().filter_map(get_name).collect();
                untouched.retain(|name| !written.contains(*name));
            }
            None => untouched.retain(|name| !changed.contains(name)),
        }

        let (mut selected, mut matched) = (BTreeSet::new(), vec![!strict; self.patterns.len()]);
        for name in files.keys() {
            let globs = self.matches(name);
            selected.extend((!globs.is_empty()).then_some(name));
            if untouched.binary_search(&name).is_err() {
                globs.into_iter().for_each(|glob| matched[glob] = true);
            }
        }
        let mut untouched: Vec<String> = untouched.into_iter().cloned().collect();
        if let Some(glob) = matched.iter().position(|matched| !matched) {
            let written = changed.into_iter().filter(|name| untouched.binary_search(name).is_err()).cloned().collect();
            untouched.retain(|name| self.matches(name).contains(&glob));
            return Ok(Collected::NoMatch(format_no_match(&self.patterns[glob], &untouched, written)));
        }
        self.add_link_targets(&files, &mut selected);
        selected.retain(|name| changed.contains(name));
        if selected.len() > MAX_ARTIFACTS {
            return Ok(Collected::NoMatch(format!("more than {MAX_ARTIFACTS} files match; name an archive of them")));
        }
        let (mut made, mut executables) = (Manifest::new(), BTreeSet::new());
        for name in selected {
            let (path, meta) = &files[name];
            executables.extend((meta.is_file() && meta.mode() & 0o100 != 0).then(|| name.clone()));
            made.insert(name.clone(), store_file(store, path, meta)?);
        }
        untouched.truncate(1000);
        Ok(Collected::Artifacts { made, executables, untouched })
    }

    /// Adds to `selected` every file that one of its links leads to, or that is in a directory that one leads to.
    fn add_link_targets<'f>(&self, files: &'f Files, selected: &mut BTreeSet<&'f String>) {
        let mut pending: Vec<&String> = selected.iter().copied().collect();
        while let Some(name) = pending.pop() {
            let (path, meta) = &files[name];
            let Some(target) = meta.is_symlink().then(|| self.resolve_link(files, path)).flatten() else { continue };
            // The top of the source has an empty name, so a link to it selects nothing.
            let prefix = format!("{target}/");
            let inside =
                files.range(prefix.clone()..).map(|(name, _)| name).take_while(|name| name.starts_with(&prefix));
            let reached = files.get_key_value(&target).map(|(name, _)| name).into_iter().chain(inside);
            pending.extend(reached.filter(|name| selected.insert(*name)));
        }
    }

    /// The name of what the link at the host's `path` points to, with the links among its directories resolved.
    /// Only `files` are consulted, so no link leads to a file of the host.
    fn resolve_link(&self, files: &Files, path: &Path) -> Option<String> {
        let inside = self.sandbox_source.parent()?.join(path.strip_prefix(self.source.parent()?).ok()?);
        let (mut resolved, mut rest) = (inside.parent()?.to_owned(), fs::read_link(path).ok()?);
        let mut link_count = 0;
        while let Some(component) = rest.components().next() {
            let mut remainder: PathBuf = rest.components().skip(1).collect();
            match component {
                Component::ParentDir => drop(resolved.pop()),
                Component::CurDir => {}
                other => resolved.push(other),
            }
            let entry = relative_name(&resolved, self.sandbox_source).and_then(|name| files.get(&name));
            if let Some((link, _)) = entry.filter(|(_, meta)| meta.is_symlink() && !remainder.as_os_str().is_empty()) {
                link_count += 1;
                remainder = fs::read_link(link).ok().filter(|_| link_count <= MAX_LINK_COUNT)?.join(remainder);
                resolved.pop();
            }
            rest = remainder;
        }
        relative_name(&resolved, self.sandbox_source)
    }
}

fn format_no_match(pattern: &str, untouched: &[String], mut written: Vec<String>) -> String {
    // The files that share most of the glob's start are the likeliest to have been meant.
    let shared = |name: &String| name.bytes().zip(pattern.bytes()).take_while(|(a, b)| a == b).count();
    written.sort_by_key(|name| (std::cmp::Reverse(shared(name)), name.matches('/').count()));
    let wrote = if written.is_empty() { "nothing".to_owned() } else { text::list(&written, 8) };
    if untouched.is_empty() {
        format!("no file matches \"{pattern}\"; the build wrote {wrote}")
    } else {
        let files = text::list(untouched, 3);
        format!("\"{pattern}\" matches only what lay in the source before the build ({files}); the build wrote {wrote}")
    }
}
