//! One step of a build with all that it read, so that it can be run again alone.
//!
//! A recording that also names two settings is a bundle, the file that `samebits replay` takes.

mod archive;
mod furnish;
mod mover;
mod overlap;
mod recorder;
mod replayer;
mod translate;

use std::collections::BTreeMap;
use std::time::Duration;

use samebits_model::job::{Aim, Diff, Replay};
use samebits_model::matrix::{Cell, Matrix};
use samebits_model::outcome::{Exit, JobResult, Outcome, Replayed, Usage};
use samebits_model::platform::Root;
use samebits_model::step::Step;
use samebits_model::study::Study;
use samebits_model::{Digest, Setting};
use samebits_sandbox::Cancel;
use serde::{Deserialize, Serialize};

pub(crate) use self::mover::Mover;
pub(crate) use self::recorder::Recorder;
pub use self::replayer::Replayer;
use crate::checkout::Checkout;
use crate::roots::Venue;
use crate::{Error, Worker};

/// Paths and arguments are bytes, which JSON carries in the lossless form of [`samebits_model::text::name`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
struct Bytes(bstr::BString);

impl From<String> for Bytes {
    fn from(text: String) -> Self {
        Self(<Vec<u8> as bstr::ByteVec>::unescape_bytes(text).into())
    }
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        samebits_model::text::name(&bytes.0)
    }
}

/// Paths are those of the recorded trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    pub package: String,
    /// The step at fault. The command may be an ancestor of it.
    pub step: Step,
    /// Two settings that give different bytes, in a bundle.
    pub settings: Vec<Setting>,
    pub epoch: i64,
    pub root: Root,
    #[serde(default)]
    pub venue: Venue,
    /// The hashes of the system's programs that ran.
    programs: BTreeMap<String, Digest>,
    /// The host's folders that the step used.
    pub mounts: Vec<String>,
    matrix: Matrix,
    cell: Cell,
    emulate_everything: bool,
    recorded: Setting,
    /// Set if the times of the source's files vary with `clock`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    checkout: Option<Checkout>,
    command: Command,
    files: BTreeMap<Bytes, Entry>,
    /// The files by which a run is judged, besides the captured descriptors.
    outputs: Vec<Bytes>,
    /// The files by whose modification times it is judged too.
    #[serde(default)]
    stamped: Vec<Bytes>,
    pub exit: Exit,
    cpu: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Command {
    path: Bytes,
    argv: Vec<Bytes>,
    env: Vec<Bytes>,
    /// The variables that the build sets or removes itself, which no factor reaches.
    pinned: Vec<String>,
    cwd: Bytes,
    /// Set where the build chooses the umask itself.
    umask: Option<u32>,
    identity: u64,
    descriptors: Vec<(i32, Descriptor)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Descriptor {
    Log,
    /// A pipe that delivers these contents, one after another.
    Feed(Vec<Digest>),
    /// An output, under this name.
    Capture(String),
    /// The same as an earlier descriptor.
    Same(i32),
    Open {
        path: Bytes,
        writable: bool,
        offset: u64,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    kind: EntryKind,
    mode: u32,
    /// Whether the mode came from the umask.
    masked: bool,
    mtime: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum EntryKind {
    File(Digest),
    /// A file that the step saw and did not read: only its size is kept.
    Unread(u64),
    Folder,
    Link(Bytes),
}

impl Recording {
    /// The hashes of the files and pipes that the step read.
    fn contents(&self) -> std::collections::BTreeSet<Digest> {
        let files = self.files.values().filter_map(|entry| match entry.kind {
            EntryKind::File(contents) => Some(contents),
            _ => None,
        });
        let fed = self.command.descriptors.iter().filter_map(|(_, descriptor)| match descriptor {
            Descriptor::Feed(parts) => Some(parts),
            _ => None,
        });
        files.chain(fed.flatten().copied()).collect()
    }
}

pub(crate) fn run(worker: &Worker, study: &Study, replay: &Replay, cancel: &Cancel) -> Result<JobResult, Error> {
    let mut replayer = Replayer::open(worker, &worker.store().path(replay.recording), study.limits, cancel)?;
    replayer.watches_unseeded = replay.aim == Aim::UnseededInputs;
    let (mut replayed, mut usage) = (Replayed::default(), Usage::default());
    if replay.aim == Aim::Bundle {
        replayed.bundle = Some(replayer.bundle(&replay.settings)?);
        return Ok(worker.result(Outcome::Replayed(replayed), usage));
    }
    for setting in &replay.settings {
        let played = replayer.run(*setting, replay.aim == Aim::Diff, cancel)?;
        replayed.runs.push(played.run);
        replayed.emulated.extend(played.finished.emulated);
        replayed.unseeded.extend(played.finished.unseeded);
        usage.cpu += played.finished.usage.cpu;
    }
    if let (Aim::Diff, [left, right]) = (replay.aim, &replayed.runs[..]) {
        let diff = Diff::between([(replay.settings[0], &left.outputs), (replay.settings[1], &right.outputs)]);
        let (comparison, cost) = worker.compare(&diff, study.epoch, cancel)?;
        replayed.diff = Some(comparison);
        usage.cpu += cost.cpu;
    }
    if replay.aim == Aim::Overlap {
        replayed.is_overlapping = Some(overlap::is_overlapping(&replayed.runs, replayer.contents())?);
    }
    replayed.emulated.sort();
    replayed.emulated.dedup();
    Ok(worker.result(Outcome::Replayed(replayed), usage))
}
