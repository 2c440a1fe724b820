//! Answers the system calls through which a factor shows.

use std::fs::File;
use std::os::fd::AsRawFd;

use nix::unistd::Pid;
use samebits_model::Factor;
use samebits_model::outcome::UnseededInput;

use super::call::{Address, At, Bytes, Call, StatFormat, Syscall, TimeFormat};
use super::clock::{MICROSECOND, Nanos};
use super::events::Supervisor;
use super::listener::Reply;
use super::listing::Request;
use super::proc_files::ProcFile;
use super::random::{self, Source};
use super::recorder::Caller;
use super::stat::Status;
use super::tracee::{Tracee, resolve_path};
use super::waits::{self, COMMAND_WEIGHT};
use super::{address_space, arch, host_state, templates};

impl Supervisor {
    pub fn answer(&mut self, id: Pid, syscall: &Syscall) -> Reply {
        self.heard_from(id);
        let tracee = Tracee(id);
        let call = arch::decode(syscall).and_then(|call| match call {
            Call::OpenHow { at, how } => Some(Call::Open { at, flags: tracee.read_words::<1>(how)?[0] as i32 }),
            _ => Some(call),
        });
        if arch::is_exec(syscall) {
            self.prepare_exec(id);
        }
        if matches!(call, Some(Call::Uptime { .. } | Call::ReadTimer)) {
            self.unseeded.insert(UnseededInput::Timer);
        }
        if matches!(call, Some(Call::Open { .. })) {
            self.schedule.note_open(&self.family, id);
        }
        let reply = self.name_temporary(tracee, call);
        let reply = reply.or_else(|| self.record(tracee, call?)).or_else(|| self.perform(tracee, call?));
        let reply = reply.unwrap_or(Reply::Proceed);
        if let Some((task, process)) = self.family.member(id) {
            task.proceeding = matches!(reply, Reply::Proceed).then_some(*syscall);
            if let Some((shortcuts, age)) = process.shortcuts.as_mut().zip(self.age_of_root) {
                shortcuts.trapped(tracee, syscall, age, self.filesystem.is_varied());
            }
        }
        reply
    }

    /// Concludes whatever the task's last trapped call began, which has returned by now.
    pub fn heard_from(&mut self, id: Pid) {
        if let Some(task) = self.family.tasks.get_mut(&id) {
            task.patience.settle();
            // Its `exec` has failed or is complete.
            if let Some(limit) = task.saved_stack_limit.take() {
                address_space::set_stack_limit(task.process, limit);
            }
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.heard_from(id);
        }
    }

    fn prepare_exec(&mut self, id: Pid) -> Option<()> {
        let task = self.family.tasks.get_mut(&id)?;
        task.saved_stack_limit = self.address_space.lower_mappings(task.process);
        Some(())
    }

    fn name_temporary(&mut self, tracee: Tracee, call: Option<Call>) -> Option<Reply> {
        let task = self.family.tasks.get_mut(&tracee.0)?;
        let created = match call? {
            Call::Uptime { out } => return task.templates.search(tracee, out).and(None),
            Call::Random { out, size } => match task.templates.redraw(size) {
                Some(number) => return self.random.fill(task.draw_aside(number), tracee, out, size),
                None => None,
            },
            Call::Open { at, flags } if flags & libc::O_EXCL != 0 => Some(at.path),
            Call::Make { at } => Some(at.path),
            _ => None,
        };
        let blank = task.templates.filled(tracee, created)?;
        templates::refill(tracee, blank, self.random.bytes(task.draw())).and(None)
    }

    /// Shows a call to the recorder, which answers some writes itself.
    fn record(&mut self, tracee: Tracee, call: Call) -> Option<Reply> {
        let recorder = self.recorder.as_mut()?;
        let caller = Caller { tracee, step: self.family.step_of(tracee.0)?, clock: &self.clock };
        let mut take = |fd| self.family.take_fd(tracee.0, fd).map(File::from);
        match call {
            Call::Write { fd, bytes } => {
                let source = if let Bytes::Copied { source, .. } = bytes { take(source) } else { None };
                return recorder.write(caller, fd, take(fd)?, bytes, source);
            }
            Call::ReadInput => recorder.read_input(caller, &Status::of_file(take(0)?)?),
            _ => recorder.observe(caller, call),
        };
        None
    }

    /// `None` leaves the call to the kernel, which also finds the right error for a bad one.
    fn perform(&mut self, tracee: Tracee, call: Call) -> Option<Reply> {
        let id = tracee.0;
        match call {
            Call::Time { out, format, zone } => self.tell_time(tracee, out, format, zone),
            Call::Uptime { out } if self.family.member(id)?.1.go.is_starting => {
                waits::write_time(tracee, out, TimeFormat::Nanos, MICROSECOND).map(|()| Reply::Return(0))
            }
            Call::Wait { timeout, idle } => {
                self.family.tasks.get_mut(&id)?.patience.begin(&self.clock, tracee, timeout, idle);
                None
            }
            Call::SetTimes { times, format, .. } => {
                waits::read_file_times(tracee, times, format)
                    .into_iter()
                    .flatten()
                    .for_each(|time| self.clock.choose(time));
                self.note_clock_use(id);
                self.note_change(id);
                None
            }
            Call::Stat { at, flags, out, format } => self.stat(tracee, at, flags, out, format),
            Call::List { fd, out, size, legacy } => {
                let folder = self.family.take_fd(id, fd)?;
                let request = Request { fd, out, size, legacy };
                let (_, process) = self.family.member(id)?;
                let caller = Caller { tracee, step: process.step?, clock: &self.clock };
                let seed = self.config.shown.setting.get(Factor::FileOrder);
                process.listings.answer(seed, tracee, &folder, &request, |entries| {
                    self.filesystem.renumber_entries(&folder, entries);
                    self.recorder.as_mut().and_then(|recorder| recorder.listed(caller, fd, &folder, entries));
                })
            }
            Call::StatFilesystem { at, out } => {
                let path = tracee.reach(at.folder, &tracee.read_path(at.path)?);
                tracee.write_struct(out, &self.filesystem.query_statistics(&path)?).map(|()| Reply::Return(0))
            }
            // A device accepts any offset, and the socket that replaces it accepts none.
            Call::Seek { fd } => {
                let status = Status::of_file(self.family.take_fd(id, fd)?)?;
                (status.kind() == libc::S_IFSOCK && self.random.is_device(status.id().1)).then_some(Reply::Return(0))
            }
            Call::Random { out, size } => self.random.fill(self.family.tasks.get_mut(&id)?.draw(), tracee, out, size),
            Call::GetAffinity { out, size } => host_state::write_affinity(&self.config.shown, tracee, out, size),
            // The CPUs that it was shown need not exist.
            Call::SetAffinity => Some(Reply::Return(0)),
            Call::Uname { out } => host_state::write_uname(&self.config.shown, tracee, out),
            Call::SystemInfo { out } => host_state::write_sysinfo(&self.config.shown, tracee, out),
            Call::Open { at, flags } => self.open(tracee, at, flags),

            _ => None,
        }
    }

    /// What the task's clock shows.
    pub fn time_of(&mut self, id: Pid) -> Option<Nanos> {
        let (task, process) = self.family.member(id)?;
        Some(self.clock.now(task.patience.passed()) + if self.clock.is_running() { 0 } else { process.drift })
    }

    fn tell_time(&mut self, tracee: Tracee, out: Address, format: TimeFormat, zone: Address) -> Option<Reply> {
        self.note_clock_use(tracee.0);
        let (_, process) = self.family.member(tracee.0)?;
        // No two readings are equal, whether one program takes them or two in a row.
        if process.drift == 0 {
            self.clock.tick();
        }
        process.drift += MICROSECOND;
        let now = self.time_of(tracee.0)?;
        if zone != 0 {
            tracee.write_words(zone, &[0])?;
        }
        if out != 0 || format == TimeFormat::Nanos {
            waits::write_time(tracee, out, format, now)?;
        }
        Some(Reply::Return(if format == TimeFormat::Seconds { super::clock::split(now).0 } else { 0 }))
    }

    fn note_clock_use(&mut self, id: Pid) -> Option<()> {
        let is_first = self.family.member(id)?.1.drift == 0;
        let own = self.family.step_of(id)?;
        let step = self.family.steps.get(&own)?;
        let (waiter, weight) = if step.repeated && is_first { (step.parent?, COMMAND_WEIGHT) } else { (own, 1) };
        let gained = self.family.steps.get_mut(&waiter)?.spin.read(weight);
        // A runtime with threads may only be timing its work, which must not show in the rest of the build.
        match self.family.member(id)?.1 {
            process if process.has_threads => process.drift += gained,
            _ => self.clock.advance(self.clock.passed() + gained),
        }
        Some(())
    }

    /// The task is about to change a file.
    fn note_change(&mut self, id: Pid) -> Option<()> {
        let (task, process) = self.family.member(id)?;
        process.has_written = true;
        self.clock.advance(task.patience.slept);
        self.clock.tick();
        Some(())
    }

    fn open(&mut self, tracee: Tracee, at: At, flags: i32) -> Option<Reply> {
        let (path, close_on_exec) = (tracee.read_path(at.path)?, flags & libc::O_CLOEXEC != 0);
        if flags & libc::O_ACCMODE != libc::O_WRONLY
            && flags & libc::O_PATH == 0
            && let Some(source) = Source::at(&path)
        {
            let file = self.random.open(self.family.tasks.get_mut(&tracee.0)?.draw(), source).ok()?;
            let fd = matches!(source, Source::Device).then(|| self.find_device_fd(tracee.0)).flatten();
            return Some(Reply::Give { file, close_on_exec, fd });
        }
        if flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_PATH | libc::O_DIRECTORY) == 0 {
            return match self.proc_files.open(&self.config.shown, &self.places, tracee, at.folder, &path)? {
                ProcFile::Hidden => Some(Reply::Fail(libc::ENOENT)),
                ProcFile::Rewritten(file) => Some(Reply::Give { file, close_on_exec, fd: None }),
                ProcFile::Unseeded(input) => {
                    self.unseeded.insert(input);
                    None
                }
            };
        }
        if flags & (libc::O_ACCMODE | libc::O_CREAT) != 0 && path != b"/dev/null" {
            self.note_change(tracee.0);
            let step = self.family.step_of(tracee.0)?;
            self.family.steps.get_mut(&step)?.spin.wrote(super::identity::hash(0, &path));
        }
        None
    }

    /// A free descriptor on which `lseek` traps. None if a standard stream is closed, since the task may rely on
    /// getting that number.
    fn find_device_fd(&mut self, id: Pid) -> Option<i32> {
        let mut is_free = |fd: &i32| self.family.take_fd(id, *fd).is_none();
        if (0..3).any(|fd| is_free(&fd)) { None } else { { random::DEVICE_FDS }.find(is_free) }
    }

    fn stat(&mut self, tracee: Tracee, at: At, flags: i32, out: Address, format: StatFormat) -> Option<Reply> {
        let path = tracee.read_path(at.path)?;
        let mask = if let StatFormat::Statx { mask } = format { mask } else { 0 };
        let reached = tracee.reach(at.folder, &path);
        let mut status = if !path.is_empty() {
            // An alias such as `/dev/stdin` is a link itself, and the root has no times of this run.
            let is_alias = path.starts_with(b"/") && reached != path;
            if (is_alias && flags & libc::AT_SYMLINK_NOFOLLOW != 0)
                || (!is_alias && !self.filesystem.is_varied() && self.places.exclude(&path))
            {
                return None;
            }
            Status::query(libc::AT_FDCWD, &reached, flags, mask)?
        } else if flags & libc::AT_EMPTY_PATH == 0 {
            return None;
        } else if let Some(file) = self.family.take_fd(tracee.0, at.folder) {
            Status::query(file.as_raw_fd(), b"", libc::AT_EMPTY_PATH, mask)?
        } else {
            Status::query(libc::AT_FDCWD, &reached, 0, mask)?
        };

        if status.kind() == libc::S_IFSOCK && self.random.is_device(status.id().1) {
            status = Status::of_path(b"/dev/urandom", true)?;
        } else {
            let has_real_times = self.places.hold(&status) || (path.is_empty() && self.clock.is_recent(status.ctime()));
            let follows_link = path.is_empty() || flags & libc::AT_SYMLINK_NOFOLLOW == 0;
            let is_virtual = self.filesystem.virtualize(&mut status, || resolve_path(&reached, follows_link));
            if has_real_times {
                status.disguise(&self.clock);
            } else if !is_virtual && !path.is_empty() {
                // It may have led through `/proc/self`, which is someone else for the supervisor.
                return None;
            }
        }
        status.deliver(tracee, out, format)?;
        Some(Reply::Return(0))
    }
}
