//! Makes a recording from a trace. It holds what the step and its children read, and nothing else of the build.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use std::path::Path;

use bstr::{BString, ByteSlice};
use samebits_model::matrix::Cell;
use samebits_model::outcome::Exit;
use samebits_model::study::Study;
use samebits_model::{Digest, step};
use samebits_sandbox::trace::{Access, Kind, Meta, Node, Stream, What};

use super::{Bytes, Command, Descriptor, Entry, EntryKind, Recording, archive};
use crate::analysis::Pair;
use crate::analysis::build::Build;
use crate::artifacts::relative_name;
use crate::checkout::Checkout;
use crate::launch::outside_folders;
use crate::{Error, Worker};

/// Recordings are made by the dozen and most are never handed on, so speed matters more than size.
const FAST: i32 = -3;

pub struct Recorder<'a> {
    pub worker: &'a Worker,
    pub study: &'a Study,
    pub cell: &'a Cell,
    pub pair: &'a Pair<'a>,
    pub checkout: Option<Checkout>,
}

/// The accesses of some steps, in the order in which they happened.
fn accesses<'a>(build: &Build<'a>, steps: &[usize]) -> Vec<&'a Access> {
    let mut accesses: Vec<&Access> = steps.iter().flat_map(|step| &build.steps[*step].accesses).collect();
    accesses.sort_by_key(|access| access.at);
    accesses
}

/// Each path that an access saw, with its contents if they were read.
fn seen(access: &Access) -> Vec<(BString, &Meta, Option<Digest>)> {
    let path = access.path.clone();
    match &access.what {
        What::Read { meta, contents, .. } => vec![(path, meta, Some(*contents))],
        What::Looked { meta } => vec![(path, meta, None)],
        What::Listed { meta, entries } => {
            let entries = entries.iter().map(|(name, meta)| (bstr::join("/", [&access.path, name]).into(), meta, None));
            [(path, meta, None)].into_iter().chain(entries).collect()
        }
        _ => Vec::new(),
    }
}

/// The folders above a path, innermost first.
fn folders(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rfind_iter("/").filter(|slash| *slash > 0).map(|slash| &path[..slash])
}

impl Recorder<'_> {
    /// Stores a recording of `root`, to be judged by `outputs` and by the times that `stamper` gives to files.
    /// None if an input was not kept, or is too large.
    pub fn record(
        &self,
        root: usize,
        step: &step::Step,
        exit: Exit,
        outputs: &BTreeSet<Node>,
        stamper: Option<usize>,
    ) -> Result<Option<Digest>, Error> {
        let build = self.pair.ours;
        let steps = build.subtree(root);
        let accesses = accesses(build, &steps);
        let (descriptors, captured) = self.descriptors(root, outputs);
        let used = |folder: &&String| {
            let programs = steps.iter().map(|step| &build.steps[*step].program);
            programs.chain(accesses.iter().map(|access| &access.path)).any(|path| path.starts_with_str(folder))
        };
        let (mounts, unused): (Vec<&String>, Vec<&String>) = outside_folders(self.study).partition(used);
        let stamped = stamper.iter().flat_map(|step| &build.steps[*step].accesses);
        let stamped = stamped.filter(|access| matches!(access.what, What::Stamped { .. }));
        let recording = Recording {
            package: self.study.recipe.name.clone(),
            step: step.clone(),
            settings: Vec::new(),
            epoch: self.study.epoch,
            root: self.worker.platform_with(self.study.recipe.survey.as_ref())?.root.clone(),
            venue: crate::roots::Venue::of(self.worker, &self.study.recipe)?,
            programs: steps
                .iter()
                .map(|step| self.program(*step))
                .filter_map(|path| Some((path?, Digest([0; 32]))))
                .collect(),
            mounts: mounts.into_iter().cloned().collect(),
            matrix: self.study.recipe.matrix.clone(),
            cell: self.cell.clone(),
            emulate_everything: self.study.emulate_everything,
            recorded: build.conditions.setting,
            checkout: self.checkout,
            command: self.command(root, descriptors, &unused),
            files: self.files(root, &accesses),
            outputs: self.outputs(&accesses, &(outputs - &captured)),
            stamped: stamped.map(|access| Bytes(access.path.clone())).collect(),
            exit,
            cpu: steps.iter().map(|step| build.steps[*step].cpu).sum(),
        };
        let size = |digest: &Digest| self.pair.contents.join(digest.to_string()).metadata().ok().map(|meta| meta.len());
        if recording.contents().iter().map(size).sum::<Option<u64>>().is_none_or(|size| size > archive::MOST_BYTES) {
            return Ok(None);
        }
        Ok(Some(self.worker.store().write(|blob| archive::write(&recording, &self.pair.contents, FAST, blob))?))
    }

    /// The step's program, if it belongs to the system.
    fn program(&self, step: usize) -> Option<String> {
        let program = self.pair.ours.steps[step].program.to_str().ok()?;
        Some(program.to_owned()).filter(|program| self.worker.sandbox().shows(Path::new(program)))
    }

    fn command(&self, root: usize, descriptors: Vec<(i32, Descriptor)>, unused: &[&String]) -> Command {
        let (ours, theirs) = (self.pair.ours, self.pair.theirs);
        let step = &ours.steps[root];
        // A value that equals the baseline's may still be the build's own choice. The other trial tells.
        let twin = self.pair.twins[root].map(|twin| &theirs.steps[twin]);
        let reached = |name: &String| {
            let mut variables =
                twin.into_iter().flat_map(|twin| twin.env.iter()).filter_map(|it| it.split_once_str("="));
            match (variables.find(|(other, _)| *other == name.as_bytes()), theirs.conditions.env.get(name)) {
                (Some((_, value)), Some(given)) => value.contains_str(given),
                (value, given) => twin.is_none() || (value.is_none() && given.is_none()),
            }
        };
        let names: BTreeSet<&String> = ours.conditions.env.keys().chain(theirs.conditions.env.keys()).collect();
        let own_umask =
            step.umask != ours.conditions.umask || twin.is_some_and(|twin| twin.umask != theirs.conditions.umask);
        // The caller's toolchains have the caller's name in their paths, so those that the step left alone are left out.
        let is_unused = |part: &[u8]| unused.iter().any(|folder| part.starts_with_str(folder));
        let without_unused = |variable: &BString| {
            let (name, value) = variable.split_once_str("=")?;
            let kept: Vec<&[u8]> = value.split_str(":").filter(|part| !is_unused(part)).collect();
            (!kept.is_empty()).then(|| Bytes([name, b"=", &kept.join(&b':')].concat().into()))
        };
        Command {
            path: Bytes(step.path.clone()),
            argv: step.argv.iter().cloned().map(Bytes).collect(),
            env: step.env.iter().filter_map(without_unused).collect(),
            pinned: names.into_iter().filter(|name| !reached(name)).cloned().collect(),
            cwd: Bytes(step.cwd.clone()),
            umask: own_umask.then_some(step.umask),
            identity: step.identity,
            descriptors,
        }
    }

    /// The descriptors, and the nodes that they capture.
    fn descriptors(&self, root: usize, outputs: &BTreeSet<Node>) -> (Vec<(i32, Descriptor)>, BTreeSet<Node>) {
        let build = self.pair.ours;
        let source = Path::new(&build.conditions.places.source);
        let mut captured: BTreeMap<Node, i32> = BTreeMap::new();
        let mut sink = |fd: i32, node: &Node, name: Option<String>| match captured.get(node) {
            Some(first) => Descriptor::Same(*first),
            None if outputs.contains(node) => {
                captured.insert(*node, fd);
                let stream = if fd == 1 { "standard output".to_owned() } else { format!("descriptor {fd}") };
                Descriptor::Capture(name.filter(|name| !name.starts_with("../")).unwrap_or(stream))
            }
            None => Descriptor::Log,
        };
        let mut descriptors = Vec::new();
        for (fd, stream) in &build.steps[root].streams {
            let descriptor = match stream {
                Stream::Log => Descriptor::Log,
                Stream::Pipe { node, writable: true } if *fd <= 2 || outputs.contains(node) => sink(*fd, node, None),
                Stream::Pipe { node, writable: false } if *fd == 0 => {
                    Descriptor::Feed(build.writes(*node).iter().map(|write| write.contents).collect())
                }
                Stream::File { path, node, writable: true, .. } => {
                    sink(*fd, node, relative_name(&path.to_path_lossy(), source))
                }
                Stream::File { path, offset, .. } => {
                    Descriptor::Open { path: Bytes(path.clone()), writable: false, offset: *offset }
                }
                Stream::Fixed { path, writable } => {
                    Descriptor::Open { path: Bytes(path.clone()), writable: *writable, offset: 0 }
                }
                Stream::Pipe { .. } | Stream::Other => continue,
            };
            descriptors.push((*fd, descriptor));
        }
        (descriptors, captured.into_keys().collect())
    }

    /// What was there before the step, as far as it looked.
    fn files(&self, root: usize, ours: &[&Access]) -> BTreeMap<Bytes, Entry> {
        let theirs = self.pair.theirs;
        let their_accesses =
            self.pair.twins[root].map(|twin| accesses(theirs, &theirs.subtree(twin))).unwrap_or_default();
        let mut their_modes: HashMap<BString, u32> = HashMap::new();
        for (path, meta, _) in their_accesses.into_iter().flat_map(seen) {
            their_modes.entry(theirs.at_baseline(&path)).or_insert(meta.mode);
        }
        let umask_moved = theirs.conditions.umask != self.pair.ours.conditions.umask;

        let (mut files, mut created, mut written) = (BTreeMap::<Bytes, Entry>::new(), HashSet::new(), HashSet::new());
        let mut needed: Vec<&[u8]> = vec![&self.pair.ours.steps[root].cwd];
        for access in ours {
            let is_new = |path: &[u8], created: &HashSet<&[u8]>| {
                created.contains(path) || folders(path).any(|it| created.contains(it))
            };
            match access.what {
                What::Created | What::Wrote { .. } => {
                    needed.extend(folders(&access.path).next().filter(|folder| !is_new(folder, &created)));
                    let paths = if matches!(access.what, What::Created) { &mut created } else { &mut written };
                    paths.insert(access.path.as_bytes());
                }
                _ => {}
            }
            for (path, meta, contents) in seen(access).into_iter().filter(|(path, ..)| !is_new(path, &created)) {
                let kind = match (&meta.kind, contents.filter(|_| !written.contains(path.as_bytes()))) {
                    (Kind::File { .. }, Some(contents)) => EntryKind::File(contents),
                    (Kind::File { size }, None) => EntryKind::Unread(*size),
                    (Kind::Folder, _) => EntryKind::Folder,
                    (Kind::Link { target }, _) => EntryKind::Link(Bytes(target.clone())),
                    (Kind::Special, _) => continue,
                };
                let masked = umask_moved && their_modes.get(&path).is_some_and(|mode| *mode != meta.mode);
                let entry = Entry { kind: kind.clone(), mode: meta.mode & 0o7777, masked, mtime: meta.mtime };
                let entry = files.entry(Bytes(path)).or_insert(entry);
                if matches!((&entry.kind, &kind), (EntryKind::Unread(_), EntryKind::File(_))) {
                    entry.kind = kind;
                }
            }
        }
        let folder = Entry { kind: EntryKind::Folder, mode: 0o755, masked: false, mtime: 0 };
        for path in needed {
            files.entry(Bytes(path.into())).or_insert_with(|| folder.clone());
        }
        files
    }

    /// The paths at which the step leaves `nodes`. It may have written one under a temporary name and renamed it.
    fn outputs(&self, accesses: &[&Access], nodes: &BTreeSet<Node>) -> Vec<Bytes> {
        let created: HashSet<&BString> =
            accesses.iter().filter(|it| matches!(it.what, What::Created)).map(|it| &it.path).collect();
        let written = accesses.iter().filter(|it| matches!(it.what, What::Wrote { node, .. } if nodes.contains(&node)));
        let renamed = nodes.iter().filter_map(|node| self.pair.ours.names.get(node)).flatten().copied();
        let paths = written.map(|access| &access.path).chain(renamed.filter(|path| created.contains(path)));
        paths.filter(|path| !path.is_empty()).collect::<BTreeSet<_>>().into_iter().cloned().map(Bytes).collect()
    }
}
