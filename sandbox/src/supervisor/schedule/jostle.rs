//! Shakes races out, by pausing a job while a younger one overtakes it.
//!
//! A build that runs one thing at a time never has a job to pause.

use std::time::{Duration, Instant};

use nix::unistd::Pid;
use samebits_model::Setting;
use samebits_model::setting::mix;

use super::Held;
use crate::supervisor::family::Family;
use crate::supervisor::stat::Status;
use crate::supervisor::tracee::Tracee;

/// Enough for a short script to start and end.
const JOB_PAUSE: Duration = Duration::from_millis(100);
/// Enough for a parent to start its next few threads.
const THREAD_PAUSE: Duration = Duration::from_millis(2);
/// Leaves most of the total pause time for jobs.
const MAX_OPEN_PAUSES: u32 = 48;
/// Something is paused for at most this long, and for a thirtieth of the run besides.
const ALLOWANCE: Duration = Duration::from_millis(400);

struct Pause {
    /// A thread, or a process with its descendants.
    subject: Pid,
    /// Ends with this process, at the latest at `deadline`.
    rival: Option<Pid>,
    deadline: Instant,
}

pub struct Jostle {
    seed: u32,
    choices: u64,
    open_pause_count: u32,
    began: Instant,
    /// For how long there have been pauses, up to `counted`.
    spent: Duration,
    counted: Instant,
    pauses: Vec<Pause>,
    /// The living jobs that have had their pause.
    overtaken: Vec<Pid>,
    held: Vec<(Pid, Held)>,
    changed: bool,
}

impl Jostle {
    pub fn new(seed: u32) -> Self {
        let now = Instant::now();
        let (pauses, overtaken, held) = Default::default();
        Self {
            seed,
            choices: 0,
            open_pause_count: 0,
            began: now,
            spent: Duration::ZERO,
            counted: now,
            pauses,
            overtaken,
            held,
            changed: false,
        }
    }

    fn choose(&mut self) -> u64 {
        self.choices += 1;
        mix(self.seed.into(), self.choices)
    }

    fn pause(&mut self, subject: Pid, rival: Option<Pid>, length: Duration) {
        let now = self.count();
        if self.spent < ALLOWANCE + (now - self.began) / 30 {
            self.pauses.push(Pause { subject, rival, deadline: now + length });
        }
    }

    fn count(&mut self) -> Instant {
        let now = Instant::now();
        if !self.pauses.is_empty() {
            self.spent += now - self.counted;
        }
        self.counted = now;
        now
    }

    pub fn arrived(&mut self, family: &Family, task: Pid) {
        if family.tasks.get(&task).is_some_and(|thread| thread.process != task) {
            let quarters =
                if self.seed == Setting::FIRST { 3 - task.as_raw() as u32 % 4 } else { self.choose() as u32 % 4 };
            self.pause(task, None, THREAD_PAUSE * quarters / 4);
        }
    }

    /// Delays some of the opens of worker threads, so that the jobs of a thread pool finish out of order.
    /// No thread is delayed while another is, since the second has to overtake the first.
    pub fn note_open(&mut self, family: &Family, task: Pid) {
        let is_worker = family.tasks.get(&task).is_some_and(|thread| thread.process != task);
        if is_worker && self.open_pause_count < MAX_OPEN_PAUSES && self.held.is_empty() {
            self.open_pause_count += 1;
            if self.seed == Setting::FIRST || self.choose().is_multiple_of(2) {
                self.pause(task, None, THREAD_PAUSE);
            }
        }
    }

    pub fn executed(&mut self, family: &Family, process: Pid) -> Option<()> {
        // The job is the process, or the subshell that it runs in.
        let (job, siblings) = family.ancestry(process).find_map(|job| {
            let parent = family.processes.get(&family.processes.get(&job)?.parent?)?;
            (parent.leads || parent.children.len() > 1).then_some((job, &parent.children))
        })?;
        let older = *siblings.iter().take_while(|sibling| **sibling != job).last()?;
        if self.overtaken.contains(&older) || feeds(family, older, process) {
            return None;
        }
        self.overtaken.push(older);
        let sixteenths = if self.seed == Setting::FIRST { 16 } else { [0, 0, 1, 16][self.choose() as usize % 4] };
        self.pause(older, Some(job), JOB_PAUSE * sixteenths / 16);
        Some(())
    }

    pub fn exited(&mut self, task: Pid) {
        self.count();
        self.overtaken.retain(|job| *job != task);
        self.held.retain(|(held, _)| *held != task);
        self.pauses.retain(|pause| pause.subject != task && pause.rival != Some(task));
        self.changed = true;
    }

    fn is_paused(&self, family: &Family, task: Pid) -> bool {
        self.pauses.iter().any(|pause| pause.subject == task || family.ancestry(task).any(|job| job == pause.subject))
    }

    pub fn admit(&mut self, family: &Family, task: Pid, held: Held) -> Option<Held> {
        if !self.is_paused(family, task) {
            return Some(held);
        }
        self.held.push((task, held));
        None
    }

    pub fn patience(&self) -> Option<Duration> {
        self.pauses.iter().map(|pause| pause.deadline.saturating_duration_since(Instant::now())).min()
    }

    pub fn due(&mut self, family: &Family) -> Vec<(Pid, Held)> {
        if self.patience() == Some(Duration::ZERO) {
            let now = self.count();
            // A job stays paused while its rival is, or the older of two would be the first to go on.
            let waiting: Vec<_> = self.pauses.iter().map(|pause| (pause.subject, pause.deadline)).collect();
            for pause in self.pauses.iter_mut().filter(|pause| pause.deadline <= now) {
                if let Some((_, deadline)) = waiting.iter().find(|(subject, _)| Some(*subject) == pause.rival) {
                    pause.deadline = *deadline + JOB_PAUSE / 4;
                }
            }
            self.pauses.retain(|pause| pause.deadline > now);
            self.changed = true;
        }
        if !std::mem::take(&mut self.changed) {
            return Vec::new();
        }
        let (held, due) =
            std::mem::take(&mut self.held).into_iter().partition(|(task, _)| self.is_paused(family, *task));
        self.held = held;
        due
    }
}

/// Whether two processes may be parts of one pipeline, where pausing the writer only stalls the reader.
fn feeds(family: &Family, writer: Pid, reader: Pid) -> bool {
    let pipe = |process, fd| {
        let status = Status::of_path(Tracee(process).fd_path(fd).as_bytes(), true)?;
        (status.kind() == libc::S_IFIFO).then(|| status.id())
    };
    // A writer that has not executed yet may still have its descriptors to set up.
    let has_executed = family.processes.get(&writer).is_some_and(|process| process.leads);
    pipe(reader, 0).is_some_and(|input| !has_executed || [1, 2].iter().any(|fd| pipe(writer, *fd) == Some(input)))
}
