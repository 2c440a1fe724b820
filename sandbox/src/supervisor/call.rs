//! What a trapped system call asks for, whatever its number and the order of its arguments.

/// An address in a tracee.
pub type Address = u64;

/// A system call as the kernel reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Syscall {
    pub number: i64,
    pub args: [u64; 6],
    pub from: Address,
}

/// A path, and the descriptor of the folder that it is relative to. With no path it is the descriptor's own file.
#[derive(Clone, Copy, Debug)]
pub struct At {
    pub folder: i32,
    pub path: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    Seconds,
    Micros,
    Nanos,
}

#[derive(Clone, Copy, Debug)]
pub enum Timeout {
    Millis(i32),
    After(Address, TimeFormat),
    /// A deadline on the monotonic clock, which stays real.
    Until(Address),
}

#[derive(Clone, Copy, Debug)]
pub enum StatFormat {
    Stat,
    Statx { mask: u32 },
}

#[derive(Clone, Copy, Debug)]
pub enum Bytes {
    Buffer(Address, u64),
    Vector(Address, u64),
    /// Up to `length` bytes of another descriptor. `plain` says that both files' own offsets are used.
    Copied {
        source: i32,
        length: u64,
        plain: bool,
        refusal: i32,
    },
    /// Through a mapping, a reflink or a change of size.
    Unseen,
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Time {
        out: Address,
        format: TimeFormat,
        zone: Address,
    },
    /// Reads the monotonic clock, which stays real.
    Uptime {
        out: Address,
    },
    /// Reads another timer that stays real, such as the CPU time.
    ReadTimer,
    /// `idle` says that the task waits for nothing but the time.
    Wait {
        timeout: Timeout,
        idle: bool,
    },
    /// Argument `arg` points to a time on the wall clock.
    Deadline {
        arg: usize,
        idle: bool,
    },
    /// Likewise for a timer, whose clock the call does not name.
    Timer {
        arg: usize,
    },
    SetTimes {
        at: At,
        follow: bool,
        times: Address,
        format: TimeFormat,
    },
    Stat {
        at: At,
        flags: i32,
        out: Address,
        format: StatFormat,
    },
    List {
        fd: i32,
        out: Address,
        size: usize,
        legacy: bool,
    },
    Random {
        out: Address,
        size: usize,
    },
    GetAffinity {
        out: Address,
        size: usize,
    },
    SetAffinity,
    Uname {
        out: Address,
    },
    SystemInfo {
        out: Address,
    },
    StatFilesystem {
        at: At,
        out: Address,
    },
    Seek {
        fd: i32,
    },
    Open {
        at: At,
        flags: i32,
    },
    /// `how` begins with the flags.
    OpenHow {
        at: At,
        how: Address,
    },
    Look {
        at: At,
        follow: bool,
    },
    Truncate {
        at: At,
    },
    /// Makes a folder, a symbolic link or a special file.
    Make {
        at: At,
    },
    Link {
        from: At,
        to: At,
        follow: bool,
    },
    Rename {
        from: At,
        to: At,
    },
    Remove {
        at: At,
    },
    Write {
        fd: i32,
        bytes: Bytes,
    },
    ReadInput,
}
