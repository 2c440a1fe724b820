//! Makes the trace.
//!
//! A call is seen before the kernel makes it, and never after, which would cost a second trap. So what is about to be
//! read, replaced or removed is recorded at once, and what is about to be made is looked for afterwards.

mod contents;
mod files;
mod names;
mod outputs;
mod pipes;
mod resolve;
mod streams;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use nix::unistd::Pid;
use samebits_model::outcome::Exit;

use self::contents::Contents;
use self::files::Life;
use self::names::Expected;
use self::outputs::{Output, Sent};
use self::pipes::Pipes;
use self::resolve::Resolver;
use super::call::Call;
use super::clock::Clock;
use super::identity::hash;
use super::places::Places;
use super::stat::{FileId, Status};
use super::tracee::Tracee;
use crate::trace::{Access, Node, Step, StepId, Tick, What, Writer};

/// Who makes a call.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub tracee: Tracee,
    pub step: StepId,
    pub clock: &'a Clock,
}

/// What a step has done only once in the trace.
#[derive(PartialEq, Eq, Hash)]
enum Seen {
    Read(Node, u64),
    Drained(Node),
    Looked(u64),
    Listed(u64),
    Created(u64),
    Missed(u64),
}

/// A step that has not ended.
struct Live {
    step: Step,
    seen: HashSet<Seen>,
    misses: u32,
    /// Whether it has opened a file of the build's to read, such as its script.
    has_opened: bool,
    /// The bytes that it has written to streams since they were last hashed.
    unhashed: usize,
    outputs: HashMap<Node, Output>,
    pipes: Vec<FileId>,
}

pub struct Recorder {
    writer: Writer,
    /// The first failure to write the trace.
    failure: Option<io::Error>,
    places: Places,
    log: Option<FileId>,
    tick: Tick,
    last_node: Node,
    live: HashMap<StepId, Live>,
    files: HashMap<FileId, Life>,
    /// Where files that the build wrote may lie.
    written: BTreeSet<Vec<u8>>,
    pipes: Pipes,
    resolver: Resolver,
    contents: Contents,
    expected: Vec<Expected>,
    sent: HashMap<Pid, Sent>,
}

impl Recorder {
    pub fn new(trace: File, contents: Option<OwnedFd>, places: Places) -> io::Result<Self> {
        Ok(Self {
            writer: Writer::new(trace)?,
            failure: None,
            places,
            log: Status::of_file(io::stderr()).map(|status| status.id()),
            tick: 0,
            last_node: 0,
            live: HashMap::new(),
            files: HashMap::new(),
            written: BTreeSet::new(),
            pipes: Pipes::default(),
            resolver: Resolver::default(),
            contents: Contents::new(contents),
            expected: Vec::new(),
            sent: HashMap::new(),
        })
    }

    /// Records a call that names paths.
    pub fn observe(&mut self, caller: Caller, call: Call) -> Option<()> {
        match call {
            Call::Open { at, flags } => self.open(caller, at, flags),
            // A descriptor's file was recorded when it was opened.
            Call::Stat { at, flags, .. } if flags & libc::AT_EMPTY_PATH != 0 && at.folder >= 0 => None,
            Call::Stat { at, flags, .. } => self.look(caller, at, flags & libc::AT_SYMLINK_NOFOLLOW == 0),
            Call::Look { at, follow } => self.look(caller, at, follow),
            Call::StatFilesystem { at, .. } => self.look(caller, at, true),
            Call::SetTimes { at, follow, times, format } => self.stamp(caller, at, follow, times, format),
            Call::Truncate { at } => self.truncate(caller, at),
            Call::Make { at } => self.make(caller, at),
            Call::Link { from, to, follow } => self.link(caller, from, to, follow),
            Call::Rename { from, to } => self.rename(caller, from, to),
            Call::Remove { at } => self.remove(caller, at),
            Call::Random { .. } => self.drew(caller.step),
            _ => None,
        }
    }

    /// Interpreters and libc take random numbers as they start, which says nothing of the program that they run.
    fn drew(&mut self, step: StepId) -> Option<()> {
        self.live.get_mut(&step).map(|live| live.step.draws |= live.has_opened)
    }

    /// The task's last call has returned.
    pub fn heard_from(&mut self, task: Pid) {
        self.sent.remove(&task);
        self.confirm(Some(task));
    }

    pub fn spent(&mut self, step: StepId, cpu: Duration) {
        self.live.entry(step).and_modify(|live| live.step.cpu += cpu);
    }

    pub fn exited(&mut self, step: StepId, exit: Option<Exit>) {
        self.live.entry(step).and_modify(|live| live.step.exit = exit);
    }

    /// The last process of a step has gone.
    pub fn end(&mut self, id: StepId) -> Option<()> {
        self.close_outputs(id);
        self.release_pipes(id);
        let mut step = self.live.remove(&id)?.step;
        step.ended = self.next_tick();
        step.accesses.sort_by_key(|access| access.at);
        if self.failure.is_none() {
            self.failure = self.writer.step(id, step).err();
        }
        Some(())
    }

    /// Steps that are still running count as killed, as they are about to be.
    pub fn finish(mut self) -> io::Result<()> {
        self.confirm(None);
        let mut running: Vec<_> = self.live.keys().copied().collect();
        running.sort_unstable();
        for step in running.into_iter().rev() {
            self.end(step);
        }
        let node = |path: &[u8]| self.files.get(&Status::of_path(path, false)?.id()).filter(|life| life.written);
        let written = self.written.iter().filter_map(|path| Some((path.as_slice().into(), node(path)?.node))).collect();
        self.failure.map_or_else(|| self.writer.finish(written), Err)
    }

    fn next_tick(&mut self) -> Tick {
        self.tick += 1;
        self.tick
    }

    fn next_node(&mut self) -> Node {
        self.last_node += 1;
        self.last_node
    }

    /// Whether the step does this for the first time.
    fn is_new(&mut self, step: StepId, path: &[u8], seen: impl FnOnce(u64) -> Seen) -> bool {
        self.live.get_mut(&step).is_some_and(|live| live.seen.insert(seen(hash(0, path))))
    }

    fn record(&mut self, step: StepId, path: &[u8], what: What) -> Option<()> {
        let at = self.next_tick();
        self.live.get_mut(&step)?.step.accesses.push(Access { at, path: path.into(), what });
        Some(())
    }
}
