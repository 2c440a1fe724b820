//! The build's wall clock. While `clock` is varied it runs in real time, at an offset. Otherwise it counts events.
//!
//! It then stays in its first second until the build waits for time to pass (see `waits`). Within that second it ticks
//! whenever a file may be about to change, so that `make` sees edits in order. The kernel stamps files with the real
//! time, and a timeline of the ticks translates those stamps.

use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{fstat, futimens};
use nix::sys::time::TimeSpec;

/// Nanoseconds, since 1970 or between two times. Files can carry dates that 64 bits of them do not reach.
pub type Nanos = i128;
pub const SECOND: Nanos = 1_000_000_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const MICROSECOND: Nanos = 1_000;

pub fn real(clock: libc::clockid_t) -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the kernel fills in `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    nanos(time.tv_sec, time.tv_nsec)
}

pub fn nanos(seconds: i64, fraction: i64) -> Nanos {
    Nanos::from(seconds) * SECOND + Nanos::from(fraction)
}

pub fn split(time: Nanos) -> (i64, i64) {
    (time.div_euclid(SECOND) as i64, time.rem_euclid(SECOND) as i64)
}

pub struct Clock {
    start: Nanos,
    /// Set if the clock runs: what it adds to the real time.
    offset: Option<Nanos>,
    /// The time that the whole build has waited.
    passed: Nanos,
    /// The sum of the ticks.
    fraction: Nanos,
    /// From each real time on, the time that files are shown to have.
    timeline: Vec<(i64, Nanos)>,
    /// Times that the build gave to files.
    chosen: HashSet<Nanos>,
    stamped: OwnedFd,
}

impl Clock {
    /// With `fraction_nanos`, the clock runs from that fraction of the second `start`.
    pub fn new(start: i64, fraction_nanos: Option<u32>) -> io::Result<Self> {
        let stamped = memfd_create("clock", MFdFlags::MFD_CLOEXEC)?;
        let (start, timeline, chosen) = (nanos(start, 0), Vec::new(), HashSet::new());
        let mut clock = Self { start, offset: None, passed: 0, fraction: 0, timeline, chosen, stamped };
        clock.mark(true);
        let real_start = Nanos::from(clock.timeline[0].0);
        clock.offset = fraction_nanos.map(|fraction| start + Nanos::from(fraction) - real_start);
        Ok(clock)
    }

    pub fn is_running(&self) -> bool {
        self.offset.is_some()
    }

    pub fn passed(&self) -> Nanos {
        self.passed
    }

    /// The time for a task that has itself waited for `passed`.
    pub fn now(&self, passed: Nanos) -> Nanos {
        match self.offset {
            Some(offset) => real(libc::CLOCK_REALTIME) + offset,
            None => self.start + self.passed.max(passed) + self.fraction,
        }
    }

    /// Makes later file times greater than earlier ones.
    pub fn tick(&mut self) {
        // Ever smaller ticks keep even a hundred million of them inside the first second.
        self.fraction += match self.fraction / MILLISECOND {
            ..300 => MICROSECOND,
            300..600 => 100,
            600..800 => 10,
            _ => 1,
        };
        self.mark(false);
    }

    /// Lets the whole build see that this much time has passed since the start.
    pub fn advance(&mut self, passed: Nanos) {
        if passed > self.passed {
            let whole_second = passed / SECOND > self.passed / SECOND;
            self.passed = passed;
            self.mark(whole_second);
        }
    }

    /// Starts a new entry of the timeline. The kernel stamps files from a clock that lags by some milliseconds.
    /// Since Linux 6.13, changing a file whose stamp was just read brings that clock up to date for all files. Before
    /// that, changes just after a tick count as before it, unless the caller is `patient`.
    fn mark(&mut self, patient: bool) {
        let now = real(libc::CLOCK_REALTIME);
        for attempt in 0..100 {
            let stamp =
                futimens(&self.stamped, &TimeSpec::UTIME_NOW, &TimeSpec::UTIME_NOW).and_then(|()| fstat(&self.stamped));
            if !stamp.is_ok_and(|stamp| nanos(stamp.st_mtime, stamp.st_mtime_nsec) < now) || (attempt > 0 && !patient) {
                break;
            }
            if attempt > 0 {
                std::thread::sleep(Duration::from_micros(500));
            }
        }
        let latest = self.timeline.last().map_or(0, |entry| entry.0);
        self.timeline.push((latest.max(now as i64), self.now(0)));
    }

    /// Notes a time that the build gives to a file, which must read back as it is.
    pub fn choose(&mut self, time: Nanos) {
        self.chosen.insert(time);
    }

    pub fn was_chosen(&self, time: Nanos) -> bool {
        self.chosen.contains(&time)
    }

    /// Whether a real time lies after the start of the run.
    pub fn is_recent(&self, stamp: Nanos) -> bool {
        stamp >= self.timeline[0].0.into()
    }

    /// Translates a stamp that only the kernel can set. Whatever came before the run happened at its start.
    pub fn translate(&self, stamp: Nanos) -> Nanos {
        if let Some(offset) = self.offset.filter(|_| self.is_recent(stamp)) {
            return stamp + offset;
        }
        let entries = self.timeline.partition_point(|entry| Nanos::from(entry.0) <= stamp);
        self.timeline[entries.saturating_sub(1)].1
    }

    /// The modification time that the build sees, given the file's real modification and change times.
    pub fn modified(&self, mtime: Nanos, ctime: Nanos) -> Nanos {
        // A stamp of the kernel's is never later than the change time, and a whole second one time in a billion.
        let by_kernel = self.is_recent(mtime) && mtime <= ctime && mtime % SECOND != 0 && !self.was_chosen(mtime);
        if by_kernel { self.translate(mtime) } else { mtime }
    }
}
