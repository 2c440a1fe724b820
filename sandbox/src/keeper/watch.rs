//! Waits for a run's end, and brings it about when a limit is passed or the caller has gone.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use samebits_model::outcome::{Exit, Limit, Usage};

use super::disk::{Disk, used_space};
use super::log::Log;
use super::terminal::Terminal;
use super::{First, processes};
use crate::Finished;
use crate::error::{Doing, Error, Result};
use crate::init::{Ended, Report};
use crate::plan::Plan;

/// The pause between samples is this many times what the last one took, within [`PAUSES`].
const REST: u32 = 200;
/// A run that ends within the first pause is never sampled, and is measured at its end alone.
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_millis(500));

/// `ENOSPC` in the languages that `locale` moves to.
const NO_SPACE: [&str; 3] = ["o space left on device", "kein Speicherplatz", "Aucun espace disponible"];

pub(super) struct Watch<'a> {
    plan: &'a Plan,
    first: First,
    log: Log,
    terminal: Option<Terminal>,
    gauges: Gauges<'a>,
}

struct Gauges<'a> {
    disk: Disk<'a>,
    tasks: u64,
    memory: u64,
    cpu: Duration,
    memory_kills: Option<u64>,
}

impl<'a> Watch<'a> {
    pub fn new(plan: &'a Plan, first: First, log: Log, terminal: Option<Terminal>) -> Self {
        let gauges = Gauges { disk: Disk::new(plan), tasks: 0, memory: 0, cpu: Duration::ZERO, memory_kills: None };
        Self { plan, first, log, terminal, gauges }
    }

    pub fn until_the_end(mut self, control: &UnixStream, line: &UnixStream) -> Result<Finished> {
        let ending = self.wait(control, line);
        let Self { plan, first, mut log, mut gauges, .. } = self;
        drop(first);
        let settled = gauges.disk.settle(ending.as_ref().map_or(0, |(ended, _)| ended.discarded));
        // A full disk explains whatever else went wrong, such as a trace that could not be written.
        let (ended, limit) = ending.map_err(|error| match error {
            Error::Setup(_) => gauges.disk.check_host(false).err().unwrap_or(error),
            _ => error,
        })?;
        settled?;
        while log.pipe().is_some() {
            log.pump()?;
        }
        gauges.tasks = gauges.tasks.max(ended.tasks);
        gauges.memory = gauges.memory.max(ended.largest_process);
        let limit = limit.or_else(|| gauges.passed(plan, &log));
        if limit.is_none() {
            let failed = ended.exit != Exit::SUCCESS;
            gauges.disk.check_host(failed && NO_SPACE.iter().any(|words| log.ends_with_mention(words)))?;
            if failed && gauges.memory_kills.is_some_and(|before| processes::memory_kills() > Some(before)) {
                return Err(Error::Exhausted(
                    "this machine ran out of memory during the build; run fewer at once, or add memory".to_owned(),
                ));
            }
        }
        let usage = Usage { cpu: gauges.cpu, wall: Duration::ZERO, memory: gauges.memory, disk: gauges.disk.peak };
        Ok(Finished {
            exit: ended.exit,
            limit,
            usage,
            emulated: ended.emulated,
            escaped: ended.escaped,
            unseeded: ended.unseeded,
        })
    }

    fn wait(&mut self, control: &UnixStream, line: &UnixStream) -> Result<(Ended, Option<Limit>)> {
        let started = Instant::now();
        let mut next_sample = PAUSES.0;
        let mut root = None;
        loop {
            let terminal = self.terminal.as_ref();
            let [cancelled, reported, printed, typed, shown] = ready(
                [
                    Some(control.as_fd()),
                    Some(line.as_fd()),
                    self.log.pipe(),
                    terminal.and_then(Terminal::keys),
                    terminal.map(Terminal::screen),
                ],
                next_sample.min(self.plan.limits.time).saturating_sub(started.elapsed()),
            )?;
            if cancelled {
                return Err(Error::Cancelled);
            }
            if printed {
                self.log.pump()?;
            }
            if let Some(terminal) = &mut self.terminal {
                if typed {
                    terminal.pass_keys();
                }
                if shown {
                    terminal.pass_screen();
                }
            }
            if reported {
                match Report::receive(line) {
                    Ok(Report::Isolated(folder)) => root = Some(folder),
                    Ok(Report::Over(outcome)) => return Ok((outcome?, None)),
                    Err(_) => {
                        let log = self.plan.log.display();
                        return Err(Error::Setup(format!("the sandbox's first process died; {log} may say why")));
                    }
                }
            }
            let now = started.elapsed();
            let late = now >= self.plan.limits.time;
            if now >= next_sample || late {
                let took = root.as_ref().map_or(Duration::ZERO, |root| self.sample(root));
                next_sample = started.elapsed() + (took * REST).clamp(PAUSES.0, PAUSES.1);
            }
            if let Some(limit) = self.gauges.passed(self.plan, &self.log).or(late.then_some(Limit::Time)) {
                return Ok((Ended::with(Exit::Signal(libc::SIGKILL)), Some(limit)));
            }
        }
    }

    /// Returns how long the processes took to measure. The disk paces itself.
    fn sample(&mut self, root: &OwnedFd) -> Duration {
        let root = PathBuf::from(format!("/proc/self/fd/{}", root.as_raw_fd()));
        let (gauges, proc) = (&mut self.gauges, root.join("proc"));
        gauges.memory_kills = gauges.memory_kills.or_else(processes::memory_kills);
        let started = Instant::now();
        let census = processes::census(&proc);
        gauges.tasks = gauges.tasks.max(census.tasks);
        gauges.cpu = gauges.cpu.max(census.cpu);
        let suspect = census.resident > self.plan.limits.memory;
        gauges.memory =
            gauges.memory.max(if suspect { processes::proportional_memory(&proc) } else { census.resident });
        let took = started.elapsed();
        gauges.disk.sample(&proc, if self.plan.discard_writes { used_space(&root.join("tmp")) } else { 0 });
        if let Some(terminal) = &self.terminal {
            terminal.follow_size();
        }
        took
    }
}

impl Gauges<'_> {
    fn passed(&self, plan: &Plan, log: &Log) -> Option<Limit> {
        // What is written to an overlay lies in memory.
        let discarded = if plan.discard_writes { self.disk.peak } else { 0 };
        [
            (Limit::Processes, self.tasks > plan.limits.processes.into()),
            (Limit::Disk, self.disk.peak > plan.limits.disk),
            (Limit::Memory, self.memory.max(discarded) > plan.limits.memory),
            (Limit::Log, log.overflowed),
        ]
        .into_iter()
        .find_map(|(limit, passed)| passed.then_some(limit))
    }
}

/// Waits until one of these can be read or has closed, and says which.
fn ready<const N: usize>(descriptors: [Option<BorrowedFd>; N], at_most: Duration) -> Result<[bool; N]> {
    let mut polled: Vec<_> = descriptors.iter().flatten().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
    let timeout = PollTimeout::try_from(at_most.as_millis() + 1).unwrap_or(PollTimeout::MAX);
    match poll(&mut polled, timeout) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error).doing("watch the sandbox"),
    }
    let mut answers = polled.iter().map(|fd| fd.any().unwrap_or(true));
    Ok(descriptors.map(|fd| fd.is_some() && answers.next().unwrap_or(false)))
}
