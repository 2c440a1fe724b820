//! The supervisor's loop. It has one thread, so that it takes no process ids and needs no locks.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use samebits_model::Factor;
use samebits_model::outcome::{Exit, UnseededInput};

use super::address_space::AddressSpace;
use super::clock::Clock;
use super::family::{Family, Process, Task};
use super::filesystem::Filesystem;
use super::filter::Filter;
use super::identity::Offspring;
use super::places::Places;
use super::proc_files::ProcFiles;
use super::random::Random;
use super::recorder::Recorder;
use super::schedule::{Held, Resume, Schedule};
use super::spawn::{Spawned, keep_only_tracing, spawn};

use super::waits::Patience;
use super::{Config, Summary, arch, shortcuts};
use crate::trace::StepId;

pub struct Supervisor {
    pub config: Config,
    pub places: Places,

    pub age_of_root: Option<i64>,
    pub filter: Filter,
    pub command: Spawned,
    pub family: Family,
    /// New tasks that stopped before their parents reported them, with the status of that stop.
    pub unclaimed: HashMap<Pid, i32>,
    pub offspring: Offspring,
    pub next_step: StepId,
    pub clock: Clock,
    pub random: Random,
    pub address_space: AddressSpace,
    pub filesystem: Filesystem,
    pub proc_files: ProcFiles,
    pub unseeded: BTreeSet<UnseededInput>,
    pub schedule: Schedule,
    pub recorder: Option<Recorder>,
    pub emulated: BTreeSet<String>,
    pub escaped: BTreeSet<String>,
    pub exit: Option<Exit>,
}

impl Supervisor {
    pub fn run(mut config: Config, start: impl FnOnce() -> io::Error) -> io::Result<Summary> {
        let (setting, watches_unseeded) = (config.shown.setting, config.watches_unseeded);
        let address_space = AddressSpace::new(setting.get(Factor::Aslr));
        let options = arch::FilterOptions { is_traced: config.trace.is_some(), watches_unseeded, address_space };
        let filter = Filter(arch::rules(&options));
        let clock = Clock::new(config.shown.clock, config.shown.clock_fraction_nanos)?;
        let command = spawn(&filter, start)?;

        // These come after the fork, since the build must not inherit them.
        nix::sys::prctl::set_dumpable(false)?;
        keep_only_tracing()?;
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
        let child_signal = SigSet::from(Signal::SIGCHLD);
        child_signal.thread_block()?;
        let signals = SignalFd::with_flags(&child_signal, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;

        let places = Places::new(&config.places);
        let recorder = config.trace.take().map(|trace| Recorder::new(trace, config.contents.take(), places.clone()));
        let mut family = Family::default();
        family.tasks.insert(command.pid, Task::new(command.pid, 0, Patience::default()));
        family.processes.insert(command.pid, Process::default());
        let mut supervisor = Self {
            age_of_root: shortcuts::age_of_root(&places),
            random: Random::new(setting.get(Factor::Random)),
            schedule: Schedule::new(setting.get(Factor::Scheduling)),
            filesystem: Filesystem::new(setting.get(Factor::Filesystem), places.clone()),
            proc_files: ProcFiles::new(&setting),
            unseeded: BTreeSet::new(),
            address_space,
            recorder: recorder.transpose()?,
            unclaimed: HashMap::new(),
            offspring: Offspring::default(),
            next_step: 0,
            emulated: BTreeSet::new(),
            escaped: BTreeSet::new(),
            exit: None,
            config,
            places,
            filter,
            command,
            family,
            clock,
        };
        supervisor.reap();
        loop {
            match supervisor.exit {
                Some(exit) => return supervisor.finish(exit),
                None => supervisor.turn(&signals)?,
            }
        }
    }

    fn turn(&mut self, signals: &SignalFd) -> io::Result<()> {
        let readable = [self.command.listener.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let hungry = self.random.hungry().map(|fd| PollFd::new(fd, PollFlags::POLLOUT));
        let mut fds: Vec<_> = readable.into_iter().chain(hungry).collect();
        // Unlike `epoll`, `poll` passes on the kernel's wish to wake the supervisor on the caller's CPU.
        let ready = match ppoll(&mut fds, self.schedule.patience().map(Into::into), None) {
            Err(Errno::EINTR) => return Ok(()),
            other => other?,
        };
        let has = |fd: &PollFd, flags| fd.revents().is_some_and(|events| events.intersects(flags));
        let (notified, signalled) = (has(&fds[0], PollFlags::POLLIN), has(&fds[1], PollFlags::POLLIN));
        if fds[2..].iter().any(|fd| has(fd, PollFlags::all())) {
            self.random.top_up();
        }
        if notified && let Some((id, task, syscall)) = self.command.listener.receive() {
            let reply = self.answer(task, &syscall);
            self.hold(task, Held::Reply(id, reply));
        }
        if signalled {
            signals.read_signal()?;
            self.reap();
        }
        for (task, held) in self.schedule.due(&self.family, ready == 0, self.command.listener.as_fd()) {
            self.release(task, held);
        }
        Ok(())
    }

    /// Takes every stop and exit that is waiting.
    fn reap(&mut self) {
        while self.exit.is_none() {
            let mut status = 0;
            // SAFETY: the structure is plain data.
            let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
            // SAFETY: both pointers are valid. The wrappers in `nix` cannot report real-time signals.
            let task = unsafe { libc::wait4(-1, &mut status, libc::__WALL | libc::WNOHANG, &mut usage) };
            if task <= 0 {
                return;
            }
            let task = Pid::from_raw(task);
            if libc::WIFSTOPPED(status) {
                self.stopped(task, status);
                continue;
            }
            let exit = match libc::WIFEXITED(status) {
                true => Exit::Code(libc::WEXITSTATUS(status)),
                false => Exit::Signal(libc::WTERMSIG(status)),
            };
            let spent = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
            self.exited(task, exit, spent(usage.ru_utime) + spent(usage.ru_stime));
        }
    }

    /// Lets a task go on, now or when the schedule says.
    pub fn hold(&mut self, task: Pid, held: Held) {
        if let Some(held) = self.schedule.admit(&self.family, task, held) {
            self.release(task, held);
        }
    }

    fn release(&mut self, task: Pid, held: Held) {
        let (request, signal) = match held {
            Held::Reply(id, reply) => return self.command.listener.reply(id, reply),
            Held::Stop(Resume::Listen) => (libc::PTRACE_LISTEN, 0),
            Held::Stop(Resume::Run { signal }) => {
                let borrowed = self.family.tasks.get(&task).is_some_and(|task| task.borrowed.is_some());
                (
                    if borrowed || self.schedule.sees_every_call() { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT },
                    signal,
                )
            }
        };
        // SAFETY: takes no pointer. It fails only if the task has been killed.
        unsafe { libc::ptrace(request, task.as_raw(), 0_usize, signal as usize) };
    }

    fn finish(self, exit: Exit) -> io::Result<Summary> {
        if self.next_step == 0
            && let Some(error) = self.command.failure()
        {
            return Err(error);
        }
        self.recorder.map(Recorder::finish).transpose()?;
        let (emulated, escaped) = (self.emulated.into_iter().collect(), self.escaped.into_iter().collect());
        let unseeded = if self.config.watches_unseeded { self.unseeded } else { BTreeSet::new() };
        Ok(Summary { exit, emulated, escaped, unseeded })
    }
}
