//! Decides when a task that waits for the supervisor goes on.

mod jostle;
mod serial;

use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::unistd::Pid;
use samebits_model::Setting;

use self::jostle::Jostle;
use self::serial::Serial;
use super::call::Syscall;
use super::family::Family;
use super::listener::Reply;

#[derive(Clone, Copy)]
pub enum Resume {
    Run {
        signal: i32,
    },
    /// Stays stopped until it is sent `SIGCONT`.
    Listen,
}

/// What a task waits for.
pub enum Held {
    Reply(u64, Reply),
    Stop(Resume),
}

pub enum Schedule {
    Free,
    Serial(Serial),
    Jostled(Jostle),
}

impl Schedule {
    pub fn new(seed: u32) -> Self {
        match seed {
            Setting::HELD => Self::Free,
            Setting::SERIAL => Self::Serial(Serial::default()),
            _ => Self::Jostled(Jostle::new(seed)),
        }
    }

    pub fn sees_every_call(&self) -> bool {
        matches!(self, Self::Serial(_))
    }

    /// Gives `held` back if the task may go on at once.
    pub fn admit(&mut self, family: &Family, task: Pid, held: Held) -> Option<Held> {
        match (self, held) {
            (Self::Serial(serial), Held::Stop(resume)) => serial.admit(task, resume).map(Held::Stop),
            (Self::Jostled(jostle), held) => jostle.admit(family, task, held),
            (_, held) => Some(held),
        }
    }

    /// How long the supervisor may sleep before it calls `due`.
    pub fn patience(&self) -> Option<Duration> {
        match self {
            Self::Free => None,
            Self::Serial(serial) => serial.patience(),
            Self::Jostled(jostle) => jostle.patience(),
        }
    }

    /// The tasks to let go now. `quiet` says that the supervisor slept for as long as it might.
    pub fn due(&mut self, family: &Family, quiet: bool, listener: BorrowedFd) -> Vec<(Pid, Held)> {
        match self {
            Self::Free => Vec::new(),
            Self::Serial(serial) => serial
                .due(family, quiet, listener)
                .map(|(task, resume)| (task, Held::Stop(resume)))
                .into_iter()
                .collect(),
            Self::Jostled(jostle) => jostle.due(family),
        }
    }

    pub fn forked(&mut self, parent: Pid, child: Pid, waits_for_exec: bool) {
        if let Self::Serial(serial) = self {
            serial.forked(parent, child, waits_for_exec);
        }
    }

    /// A new task has made its first stop.
    pub fn arrived(&mut self, family: &Family, task: Pid) {
        if let Self::Jostled(jostle) = self {
            jostle.arrived(family, task);
        }
    }

    /// `task` is about to open a file.
    pub fn note_open(&mut self, family: &Family, task: Pid) {
        if let Self::Jostled(jostle) = self {
            jostle.note_open(family, task);
        }
    }

    pub fn executed(&mut self, family: &Family, process: Pid) {
        if let Self::Jostled(jostle) = self {
            jostle.executed(family, process);
        }
    }

    pub fn renamed(&mut self, former: Pid, task: Pid) {
        if let Self::Serial(serial) = self {
            serial.renamed(former, task);
        }
    }

    pub fn passed_call(&mut self, task: Pid, syscall: &Syscall) {
        if let Self::Serial(serial) = self {
            serial.passed_call(task, syscall);
        }
    }

    pub fn exited(&mut self, task: Pid) {
        match self {
            Self::Free => {}
            Self::Serial(serial) => serial.exited(task),
            Self::Jostled(jostle) => jostle.exited(task),
        }
    }
}
