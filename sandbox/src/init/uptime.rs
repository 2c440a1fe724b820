//! The time namespace, which sets the monotonic clock and the uptime.

use std::fs::{self, File};
use std::io;

use nix::sched::{CloneFlags, setns, unshare};

/// Moves this process into a time namespace whose clocks start at `uptime_seconds`. It must have one thread.
pub(super) fn enter_namespace(uptime_seconds: u32) -> io::Result<()> {
    let namespace = CloneFlags::from_bits_retain(libc::CLONE_NEWTIME);
    let format_offset = |(name, clock): (&str, libc::clockid_t)| {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the kernel fills in `now`.
        unsafe { libc::clock_gettime(clock, &raw mut now) };
        format!("{name} {} 0\n", i64::from(uptime_seconds) - now.tv_sec)
    };
    unshare(namespace)?;
    let offsets = [("monotonic", libc::CLOCK_MONOTONIC), ("boottime", libc::CLOCK_BOOTTIME)].map(format_offset);
    fs::write("/proc/self/timens_offsets", offsets.concat())?;
    // The supervisor compares the build's deadlines with its own monotonic clock.
    Ok(setns(File::open("/proc/self/ns/time_for_children")?, namespace)?)
}
