//! What a process inherits besides its descriptors. None of it may depend on who started samebits.

use std::{fs, io};

use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::unistd::Pid;
use samebits_model::Setting;

use crate::factors::draw;
use crate::plan::Plan;

/// The usual defaults. The stack's limit also decides where libraries are mapped.
const STACK: u64 = 8 << 20;
const OPEN_FILES: u64 = 1024;

/// The limits that hosts usually set to a number. `resources` lowers them.
const FINITE_LIMITS: [Resource; 5] = [
    Resource::RLIMIT_NOFILE,
    Resource::RLIMIT_NPROC,
    Resource::RLIMIT_MEMLOCK,
    Resource::RLIMIT_SIGPENDING,
    Resource::RLIMIT_MSGQUEUE,
];
/// The limits that hosts usually leave unlimited, each with a soft limit for `resources` that no build reaches.
const UNLIMITED_LIMITS: [(Resource, u64); 7] = [
    (Resource::RLIMIT_CPU, 1 << 30),
    (Resource::RLIMIT_LOCKS, 1 << 30),
    (Resource::RLIMIT_RTTIME, 1 << 50),
    (Resource::RLIMIT_FSIZE, 1 << 50),
    (Resource::RLIMIT_DATA, 1 << 50),
    (Resource::RLIMIT_RSS, 1 << 50),
    (Resource::RLIMIT_AS, 1 << 50),
];

/// For process 1 and all below it.
pub(super) fn restrict(plan: &Plan) -> io::Result<()> {
    // The keeper names the limit, so the kernel's refusal has to come later. It stops a fork bomb between samples.
    let tasks = u64::from(plan.limits.processes);
    let tasks = (tasks + tasks / 4 + 16).min(getrlimit(Resource::RLIMIT_NPROC)?.1);
    setrlimit(Resource::RLIMIT_NPROC, tasks, tasks)?;
    // The kernel writes no core file under a limit below the page size.
    let core_bytes = if plan.command.resources == Setting::HELD { 0 } else { 2048 };
    let core_bytes = getrlimit(Resource::RLIMIT_CORE)?.1.min(core_bytes);
    setrlimit(Resource::RLIMIT_CORE, core_bytes, core_bytes)?;
    set_soft(Resource::RLIMIT_STACK, STACK)?;
    set_soft(Resource::RLIMIT_NOFILE, RLIM_INFINITY)?;
    // When the machine runs out of memory, the build is to go before the agent does.
    fs::write("/proc/self/oom_score_adj", "1000")?;
    // SAFETY: `personality` takes a number.
    Errno::result(unsafe { libc::personality(plan.world.persona as libc::c_ulong) })?;
    if let Some(count) = plan.world.affinity {
        let (allowed, mut chosen) = (sched_getaffinity(Pid::from_raw(0))?, CpuSet::new());
        for cpu in (0..CpuSet::count()).filter(|cpu| allowed.is_set(*cpu) == Ok(true)).take(count as usize) {
            chosen.set(cpu)?;
        }
        sched_setaffinity(Pid::from_raw(0), &chosen)?;
    }
    Ok(())
}

/// For the command alone. `value` is that of the factor `resources`.
pub(super) fn restrict_command(value: u32) -> nix::Result<()> {
    if value == Setting::HELD {
        return set_soft(Resource::RLIMIT_NOFILE, OPEN_FILES);
    }
    let amount = u64::from(1 + draw(value, 2, 8));
    for resource in FINITE_LIMITS {
        let (soft, hard) = getrlimit(resource)?;
        setrlimit(resource, lower_limit(soft, amount).min(lower_limit(hard, amount)), lower_limit(hard, amount))?;
    }
    for (resource, unreachable) in UNLIMITED_LIMITS {
        set_soft(resource, unreachable + (amount << 20))?;
    }
    set_soft(Resource::RLIMIT_NOFILE, OPEN_FILES + 256 * amount)?;
    set_soft(Resource::RLIMIT_STACK, STACK + (amount << 20))?;
    // SAFETY: takes a number. It cannot fail for a positive increment.
    unsafe { libc::nice(1) };
    Ok(())
}

/// A slightly lower limit, which differs also when it is printed in KiB.
fn lower_limit(limit: u64, amount: u64) -> u64 {
    match limit {
        RLIM_INFINITY => limit,
        0x10000.. => limit - amount * 1024,
        _ => limit.saturating_sub(amount),
    }
}

fn set_soft(resource: Resource, wanted: u64) -> nix::Result<()> {
    let (_, hard) = getrlimit(resource)?;
    setrlimit(resource, wanted.min(hard), hard)
}
