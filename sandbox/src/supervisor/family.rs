//! The tasks, processes and steps that are alive.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::time::Duration;

use nix::unistd::Pid;
use samebits_model::setting::mix;

use super::call::{Address, Syscall};
use super::clock::Nanos;
use super::go::GoRuntime;
use super::identity::Offspring;
use super::listing::{self, Listings};
use super::shortcuts::Shortcuts;
use super::stat::FileId;
use super::templates::Templates;
use super::tracee::{self, Tracee};
use super::waits::{Patience, Spin};
use crate::trace::StepId;

/// A thread.
pub struct Task {
    pub process: Pid,
    /// Keys its random numbers and those of the tasks that it starts.
    key: u64,
    draws: u64,
    offspring: u64,
    pub patience: Patience,
    pub templates: Templates,
    /// The last call that the kernel was told to go on with.
    pub proceeding: Option<Syscall>,
    /// An argument to put back when the current call returns.
    pub borrowed: Option<(usize, Address)>,
    /// The limit to restore once its `exec` has returned.
    pub saved_stack_limit: Option<libc::rlimit>,
    /// Whether it has made its first stop.
    pub arrived: bool,
}

impl Task {
    pub fn new(process: Pid, key: u64, patience: Patience) -> Self {
        Self {
            process,
            key,
            draws: 0,
            offspring: 0,
            patience,
            templates: Templates::default(),
            proceeding: None,
            borrowed: None,
            saved_stack_limit: None,
            arrived: false,
        }
    }

    pub fn begin_step(&mut self, identity: u64) {
        *self = Self { arrived: true, ..Self::new(self.process, identity, self.patience.inherited()) };
    }

    /// The key for its next random numbers.
    pub fn draw(&mut self) -> u64 {
        self.draws += 1;
        mix(self.key, 2 * self.draws)
    }

    /// Like [`Self::draw`], but the keys after it stay as they are.
    pub fn draw_aside(&self, number: u64) -> u64 {
        mix(mix(self.key, 2 * self.draws), number)
    }

    pub fn spawn(&mut self, process: Pid) -> Self {
        self.offspring += 1;
        Self::new(process, mix(self.key, 2 * self.offspring + 1), self.patience.inherited())
    }
}

#[derive(Default)]
pub struct Process {
    pub parent: Option<Pid>,
    /// Those alive, oldest first.
    pub children: Vec<Pid>,
    pub youngest: Option<Pid>,
    /// None until the command has been executed.
    pub step: Option<StepId>,
    /// Whether it executed its step's program, and is not a fork.
    pub leads: bool,
    /// Whether its next `exec` only starts the emulator.
    pub entering_emulator: bool,
    /// How far its own readings have moved its clock.
    pub drift: Nanos,
    pub has_threads: bool,
    pub go: GoRuntime,
    pub has_written: bool,
    pub cpu_of_children: Duration,
    /// What it spent as earlier steps.
    pub cpu_before: Duration,
    pub shortcuts: Option<Shortcuts>,
    pub listings: Listings,
    pub handle: Option<OwnedFd>,
}

pub struct Running {
    pub identity: u64,
    pub parent: Option<StepId>,
    /// Whether its parent has run the very same command before.
    pub repeated: bool,
    /// The standard output that it started with.
    pub output: Option<FileId>,
    pub processes: u32,
    pub offspring: Offspring,
    pub spin: Spin,
}

#[derive(Default)]
pub struct Family {
    pub tasks: HashMap<Pid, Task>,
    pub processes: HashMap<Pid, Process>,
    pub steps: HashMap<StepId, Running>,
}

impl Family {
    pub fn member(&mut self, task: Pid) -> Option<(&mut Task, &mut Process)> {
        let task = self.tasks.get_mut(&task)?;
        let process = self.processes.get_mut(&task.process)?;
        Some((task, process))
    }

    pub fn step_of(&self, task: Pid) -> Option<StepId> {
        self.processes.get(&self.tasks.get(&task)?.process)?.step
    }

    /// A task's process, then that one's parent, and so on.
    pub fn ancestry(&self, task: Pid) -> impl Iterator<Item = Pid> {
        let process = self.tasks.get(&task).map(|task| task.process);
        std::iter::successors(process, |process| self.processes.get(process)?.parent)
    }

    /// Duplicates all of a task's descriptors.
    pub fn descriptors(&mut self, task: Pid) -> Vec<(i32, File)> {
        let folder = File::open(Tracee(task).proc_path("fd")).ok();
        let entries = folder.and_then(|folder| listing::entries(&folder.into())).unwrap_or_default();
        let numbers = entries.iter().filter_map(|entry| str::from_utf8(&entry.name).ok()?.parse().ok());
        numbers.filter_map(|fd| Some((fd, self.take_fd(task, fd)?.into()))).collect()
    }

    /// Duplicates one of a task's descriptors.
    pub fn take_fd(&mut self, task: Pid, fd: i32) -> Option<OwnedFd> {
        let (task, process) = self.member(task)?;
        if process.handle.is_none() {
            process.handle = tracee::open_process(task.process).ok();
        }
        tracee::take_fd(process.handle.as_ref()?, fd).ok()
    }
}
