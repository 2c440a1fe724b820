//! Which system calls are trapped, and what their arguments mean.
#![allow(non_upper_case_globals)]

use libc::*;

use super::detour::DETOUR_MARK;
use crate::supervisor::address_space::AddressSpace;
use crate::supervisor::call::TimeFormat::{Micros, Nanos, Seconds};
use crate::supervisor::call::{At, Bytes, Call, StatFormat, Syscall, Timeout};
use crate::supervisor::filter::{Action, Rule, Test};
use crate::supervisor::random::DEVICE_FDS;

const WALL_CLOCKS: [u32; 4] =
    [CLOCK_REALTIME as u32, CLOCK_REALTIME_COARSE as u32, CLOCK_REALTIME_ALARM as u32, CLOCK_TAI as u32];
/// The bits of a futex operation that are not flags.
const FUTEX_OPERATION: u32 = 0x7f;
const SYS_fchmodat2: c_long = 452;

pub struct FilterOptions {
    pub is_traced: bool,
    pub watches_unseeded: bool,
    pub address_space: AddressSpace,
}

pub fn is_exec(syscall: &Syscall) -> bool {
    matches!(syscall.number, SYS_execve | SYS_execveat)
}

/// The first rule that matches a call decides.
pub fn rules(&FilterOptions { is_traced, watches_unseeded, address_space }: &FilterOptions) -> Vec<Rule> {
    let notify = |number| Rule::new(number, Action::Notify);
    let stop = |number| Rule::new(number, Action::Stop);
    let not_loader = || Test::not_from(address_space.get_loader_range());
    let futex = |operations: &[c_int]| Test::masked(1, FUTEX_OPERATION, operations.iter().map(|op| *op as u32));
    let wall_clock = |arg| Test::masked(arg, u32::MAX, WALL_CLOCKS);
    let timed = |arg| Test::not_any(arg, [0, u32::MAX]);

    let mut rules = vec![
        notify(SYS_newfstatat).when(not_loader()),
        notify(SYS_fstat).when(not_loader()),
        notify(SYS_stat).when(not_loader()),
        notify(SYS_lstat).when(not_loader()),
        notify(SYS_clock_gettime).when(wall_clock(0)),
        // These two are for the names of temporary files.
        notify(SYS_clock_gettime)
            .when(Test::masked(0, u32::MAX, [CLOCK_MONOTONIC as u32]))
            .when(Test::points_into(1, address_space.get_stack_range()))
            .when(Test::not_any(5, [DETOUR_MARK])),
        notify(SYS_mkdir).when(Test::masked(1, u32::MAX, [S_IRWXU])),
        stop(SYS_futex).when(Test::not_null(3)).when(Test::has(1, FUTEX_CLOCK_REALTIME)).when(futex(&[
            FUTEX_WAIT_BITSET,
            FUTEX_WAIT_REQUEUE_PI,
            FUTEX_LOCK_PI2,
        ])),
        stop(SYS_futex).when(Test::not_null(3)).when(futex(&[FUTEX_LOCK_PI])),
        notify(SYS_futex).when(Test::not_null(3)).when(futex(&[FUTEX_WAIT, FUTEX_WAIT_BITSET])),
        stop(SYS_futex_waitv).when(Test::not_null(3)).when(wall_clock(4)),
        stop(SYS_clock_nanosleep).when(wall_clock(0)).when(Test::has(1, TIMER_ABSTIME)),
        stop(SYS_mq_timedsend).when(Test::not_null(4)),
        stop(SYS_mq_timedreceive).when(Test::not_null(4)),
        stop(SYS_timer_settime).when(Test::has(1, TIMER_ABSTIME)),
        stop(SYS_timerfd_settime).when(Test::has(1, TFD_TIMER_ABSTIME)),
        notify(SYS_lseek).when(Test::masked(0, !(DEVICE_FDS.len() as u32 - 1), [DEVICE_FDS.start as u32])),
        notify(SYS_poll).when(timed(2)),
        notify(SYS_epoll_wait).when(timed(3)),
        notify(SYS_epoll_pwait).when(timed(3)),
        notify(SYS_epoll_pwait2).when(Test::not_null(3)),
        notify(SYS_ppoll).when(Test::not_null(2)),
        notify(SYS_select).when(Test::not_null(4)),
        notify(SYS_pselect6).when(Test::not_null(4)),
    ];
    let always = [
        [SYS_statx, SYS_getdents, SYS_getdents64, SYS_open, SYS_creat, SYS_openat2].as_slice(),
        &[SYS_time, SYS_gettimeofday, SYS_nanosleep, SYS_clock_nanosleep],
        &[SYS_utime, SYS_utimes, SYS_futimesat, SYS_utimensat],
        &[SYS_getrandom, SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_uname, SYS_sysinfo],
        &[SYS_statfs, SYS_fstatfs],
    ];
    rules.extend(always.concat().into_iter().map(notify));
    if address_space.is_varied() {
        rules.extend([SYS_execve, SYS_execveat].map(notify));
    }
    if watches_unseeded {
        rules.extend([SYS_clock_gettime, SYS_times, SYS_getrusage].map(notify));
    }
    if !is_traced {
        rules.push(notify(SYS_openat).when(Test::masked(2, (O_DIRECTORY | O_PATH) as u32, [0])).when(not_loader()));
        return rules;
    }
    let recorded = [
        [SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2].as_slice(),
        &[SYS_copy_file_range, SYS_sendfile, SYS_splice, SYS_tee, SYS_vmsplice],
        &[SYS_truncate, SYS_ftruncate, SYS_fallocate],
        &[SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_chdir, SYS_execve],
        &[SYS_chmod, SYS_fchmodat, SYS_fchmodat2, SYS_chown, SYS_lchown, SYS_fchownat],
        &[SYS_mkdir, SYS_mkdirat, SYS_mknod, SYS_mknodat, SYS_symlink, SYS_symlinkat, SYS_link, SYS_linkat],
        &[SYS_rename, SYS_renameat, SYS_renameat2, SYS_unlink, SYS_unlinkat, SYS_rmdir],
    ];
    rules.extend(recorded.concat().into_iter().map(notify));
    rules.extend([
        notify(SYS_openat).when(not_loader()),
        // The libraries that the loader opens may be the build's own.
        notify(SYS_openat).when(Test::not_any(5, [DETOUR_MARK])),
        notify(SYS_readlink).when(not_loader()),
        notify(SYS_access).when(not_loader()),
        notify(SYS_read).when(Test::masked(0, u32::MAX, [0])),
        notify(SYS_readv).when(Test::masked(0, u32::MAX, [0])),
        notify(SYS_mmap)
            .when(Test::masked(3, (MAP_SHARED | MAP_ANONYMOUS) as u32, [MAP_SHARED as u32]))
            .when(Test::has(2, PROT_WRITE)),
        notify(SYS_ioctl).when(Test::masked(1, u32::MAX, [FICLONE as u32, FICLONERANGE as u32])),
    ]);
    rules
}

/// Says what a call that `rules` trapped asks for.
pub fn decode(syscall: &Syscall) -> Option<Call> {
    decode_time(syscall).or_else(|| decode_paths(syscall)).or_else(|| decode_rest(syscall))
}

fn decode_time(&Syscall { number, args, .. }: &Syscall) -> Option<Call> {
    let wait = |timeout, idle| Call::Wait { timeout, idle };
    let deadline = |arg, idle| Call::Deadline { arg, idle };
    let operation = (args[1] as u32 & FUTEX_OPERATION) as c_int;
    let absolute = args[1] as c_int & TIMER_ABSTIME != 0;
    Some(match number {
        SYS_time => Call::Time { out: args[0], format: Seconds, zone: 0 },
        SYS_gettimeofday => Call::Time { out: args[0], format: Micros, zone: args[1] },
        SYS_clock_gettime if args[0] as c_int == CLOCK_MONOTONIC => Call::Uptime { out: args[1] },
        SYS_clock_gettime if WALL_CLOCKS.contains(&(args[0] as u32)) => {
            Call::Time { out: args[1], format: Nanos, zone: 0 }
        }
        SYS_clock_gettime | SYS_times | SYS_getrusage => Call::ReadTimer,
        SYS_nanosleep => wait(Timeout::After(args[0], Nanos), true),
        SYS_clock_nanosleep if !absolute => wait(Timeout::After(args[2], Nanos), true),
        SYS_clock_nanosleep if WALL_CLOCKS.contains(&(args[0] as u32)) => deadline(2, true),
        SYS_clock_nanosleep => wait(Timeout::Until(args[2]), true),
        SYS_futex if operation == FUTEX_WAIT => wait(Timeout::After(args[3], Nanos), false),
        SYS_futex if operation == FUTEX_WAIT_BITSET && args[1] as c_int & FUTEX_CLOCK_REALTIME == 0 => {
            wait(Timeout::Until(args[3]), false)
        }
        SYS_futex | SYS_futex_waitv => deadline(3, false),
        SYS_mq_timedsend | SYS_mq_timedreceive => deadline(4, false),
        SYS_timer_settime | SYS_timerfd_settime => Call::Timer { arg: 2 },
        SYS_poll => wait(Timeout::Millis(args[2] as i32), args[1] == 0),
        SYS_ppoll => wait(Timeout::After(args[2], Nanos), args[1] == 0),
        SYS_epoll_wait | SYS_epoll_pwait => wait(Timeout::Millis(args[3] as i32), false),
        SYS_epoll_pwait2 => wait(Timeout::After(args[3], Nanos), false),
        SYS_select => wait(Timeout::After(args[4], Micros), args[0] == 0 || args[1..4] == [0; 3]),
        SYS_pselect6 => wait(Timeout::After(args[4], Nanos), args[0] == 0 || args[1..4] == [0; 3]),
        _ => return None,
    })
}

fn decode_paths(&Syscall { number, args, .. }: &Syscall) -> Option<Call> {
    let path = |arg: usize| At { folder: AT_FDCWD, path: args[arg] };
    let at = |arg: usize| At { folder: args[arg] as i32, path: args[arg + 1] };
    let follows = |arg: usize| args[arg] as c_int & AT_SYMLINK_NOFOLLOW == 0;
    let stat = |at, flags, out| Call::Stat { at, flags, out, format: StatFormat::Stat };
    Some(match number {
        SYS_stat => stat(path(0), 0, args[1]),
        SYS_lstat => stat(path(0), AT_SYMLINK_NOFOLLOW, args[1]),
        SYS_fstat => stat(At { folder: args[0] as i32, path: 0 }, AT_EMPTY_PATH, args[1]),
        SYS_newfstatat => stat(at(0), args[3] as i32, args[2]),
        SYS_statx => Call::Stat {
            at: at(0),
            flags: args[2] as i32,
            out: args[4],
            format: StatFormat::Statx { mask: args[3] as u32 },
        },
        SYS_utime => Call::SetTimes { at: path(0), follow: true, times: args[1], format: Seconds },
        SYS_utimes => Call::SetTimes { at: path(0), follow: true, times: args[1], format: Micros },
        SYS_futimesat => Call::SetTimes { at: at(0), follow: true, times: args[2], format: Micros },
        SYS_utimensat => Call::SetTimes { at: at(0), follow: follows(3), times: args[2], format: Nanos },
        SYS_open => Call::Open { at: path(0), flags: args[1] as i32 },
        SYS_creat => Call::Open { at: path(0), flags: O_CREAT | O_WRONLY | O_TRUNC },
        SYS_openat => Call::Open { at: at(0), flags: args[2] as i32 },
        SYS_openat2 => Call::OpenHow { at: at(0), how: args[2] },
        SYS_statfs => Call::StatFilesystem { at: path(0), out: args[1] },
        SYS_fstatfs => Call::StatFilesystem { at: At { folder: args[0] as i32, path: 0 }, out: args[1] },
        SYS_access | SYS_execve | SYS_chdir | SYS_chmod | SYS_chown => Call::Look { at: path(0), follow: true },
        SYS_readlink | SYS_lchown => Call::Look { at: path(0), follow: false },
        SYS_faccessat | SYS_fchmodat => Call::Look { at: at(0), follow: true },
        SYS_faccessat2 | SYS_fchmodat2 => Call::Look { at: at(0), follow: follows(3) },
        SYS_fchownat => Call::Look { at: at(0), follow: follows(4) },
        SYS_readlinkat => Call::Look { at: at(0), follow: false },
        SYS_truncate => Call::Truncate { at: path(0) },
        SYS_mkdir | SYS_mknod => Call::Make { at: path(0) },
        SYS_mkdirat | SYS_mknodat => Call::Make { at: at(0) },
        SYS_symlink => Call::Make { at: path(1) },
        SYS_symlinkat => Call::Make { at: at(1) },
        SYS_link => Call::Link { from: path(0), to: path(1), follow: false },
        SYS_linkat => Call::Link { from: at(0), to: at(2), follow: args[4] as c_int & AT_SYMLINK_FOLLOW != 0 },
        SYS_rename => Call::Rename { from: path(0), to: path(1) },
        SYS_renameat | SYS_renameat2 => Call::Rename { from: at(0), to: at(2) },
        SYS_unlink | SYS_rmdir => Call::Remove { at: path(0) },
        SYS_unlinkat => Call::Remove { at: at(0) },
        _ => return None,
    })
}

fn decode_rest(&Syscall { number, args, .. }: &Syscall) -> Option<Call> {
    let write = |arg: usize, bytes| Call::Write { fd: args[arg] as i32, bytes };
    // Each refusal is an error after which callers turn to `read` and `write`.
    let copied =
        |arg: usize, length, plain, refusal| Bytes::Copied { source: args[arg] as i32, length, plain, refusal };
    Some(match number {
        SYS_getdents | SYS_getdents64 => Call::List {
            fd: args[0] as i32,
            out: args[1],
            size: args[2] as u32 as usize,
            legacy: number == SYS_getdents,
        },
        SYS_getrandom => Call::Random { out: args[0], size: args[1] as usize },
        SYS_sched_getaffinity => Call::GetAffinity { out: args[2], size: args[1] as u32 as usize },
        SYS_sched_setaffinity => Call::SetAffinity,
        SYS_uname => Call::Uname { out: args[0] },
        SYS_sysinfo => Call::SystemInfo { out: args[0] },
        SYS_lseek => Call::Seek { fd: args[0] as i32 },
        SYS_read | SYS_readv => Call::ReadInput,
        SYS_write | SYS_pwrite64 => write(0, Bytes::Buffer(args[1], args[2])),
        SYS_writev | SYS_pwritev | SYS_pwritev2 => write(0, Bytes::Vector(args[1], args[2])),
        SYS_copy_file_range => write(2, copied(0, args[4], args[1] == 0 && args[3] == 0, EXDEV)),
        SYS_sendfile => write(0, copied(1, args[3], args[2] == 0, EINVAL)),
        SYS_splice => write(2, copied(0, args[4], false, EINVAL)),
        SYS_tee => write(1, copied(0, args[2], false, EINVAL)),
        SYS_vmsplice => write(0, copied(0, 0, false, ENOSYS)),
        SYS_ioctl => write(0, copied(2, 0, false, EOPNOTSUPP)),
        SYS_ftruncate | SYS_fallocate => write(0, Bytes::Unseen),
        SYS_mmap => write(4, Bytes::Unseen),
        _ => return None,
    })
}
