//! Everything that a build can observe about its host, and what keeps each from being a constant that a study misses.
//!
//! The supervisor hides a file of `/proc` that [`FILES`] lacks. A test fails on such a file, and another keeps
//! `docs/host-inputs.md` equal to these tables.

use samebits_model::Factor::{self, *};
use samebits_model::outcome::UnseededInput;

use self::Class::{Absent, Recipe, Rewritten, Sandbox, Unseeded, Varied};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The source, the root or the recipe's variables and mounts decide it.
    Recipe,
    /// A factor decides it, through a namespace, a generated file or the supervisor.
    Varied(Factor),
    /// The supervisor rewrites the kernel's text when the file is opened.
    Rewritten(Factor, Rewrite),
    /// It stays real, and so differs between any two runs.
    Unseeded(UnseededInput),
    /// It describes only the sandbox's own objects, and is equal on every host.
    Sandbox,
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// The real text while the factor is held, and other numbers while it is varied.
    Numbers,
    /// Every number is replaced, also while the factor is held.
    Counters,
    MountTable,
    CpuList,
}

/// Names separated by white space, and their class.
pub type Row = (&'static str, Class);

#[rustfmt::skip]
pub const SYSTEM_CALLS: &[Row] = &[
    ("time gettimeofday clock_gettime(wall) stat(times) sysinfo(uptime)", Varied(Clock)),
    ("clock_gettime(monotonic,CPU) times getrusage", Unseeded(UnseededInput::Timer)),
    ("stat(inode,device,blocks,directory) getdents(inode) statfs", Varied(Filesystem)),
    ("getdents(order)", Varied(FileOrder)),
    ("stat(mode) umask", Varied(Umask)),
    ("stat(owner) getuid geteuid getresuid getgid getegid getresgid getgroups", Varied(User)),
    ("getcwd", Varied(BuildPath)),
    ("uname(release,version)", Varied(Kernel)),
    ("uname(nodename,domainname)", Varied(Hostname)),
    ("uname(sysname,machine)", Recipe),
    ("sched_getaffinity", Varied(CpuCount)),
    ("getcpu wait4(order)", Varied(Scheduling)),
    ("getrandom", Varied(Random)),
    ("getpid getppid gettid getpgid getsid", Varied(Pid)),
    ("mmap brk", Varied(Aslr)),
    ("sysinfo(memory,load) getrlimit prlimit64 getpriority ioprio_get", Varied(Resources)),
    ("capget keyctl(session) getsockname ioctl(interfaces) msgctl semctl shmctl", Sandbox),
    ("connect(other-hosts) ioctl(terminal) io_uring_setup", Absent),
];

/// What a process inherits, or reads from the CPU.
#[rustfmt::skip]
pub const PROCESS_ATTRIBUTES: &[Row] = &[
    ("HOME PATH TERM COLUMNS LINES GIT_CONFIG_* SAMEBITS_EXTRA_VARIABLE", Varied(Env)),
    ("LANG LANGUAGE LC_ALL", Varied(Locale)),
    ("TZ", Varied(Timezone)),
    ("USER LOGNAME", Varied(User)),
    ("SHELL", Varied(Shell)),
    ("PWD SAMEBITS_DEPS", Varied(BuildPath)),
    ("GLIBC_TUNABLES cpuid AT_HWCAP", Varied(CpuModel)),
    ("AT_RANDOM", Varied(Random)),
    ("SOURCE_DATE_EPOCH FAKEROOTDONTTRYCHOWN", Recipe),
    ("rdrand rdseed", Unseeded(UnseededInput::CpuEntropy)),
    ("rdtsc", Unseeded(UnseededInput::CycleCounter)),
    ("descriptors signal-mask capabilities personality", Sandbox),
];

/// The first row that matches decides. A name covers all below it, and a final `*` stands for any ending.
#[rustfmt::skip]
pub const FILES: &[(&str, &[Row])] = &[
    ("/proc/self", &[
        ("mounts mountinfo", Rewritten(Filesystem, Rewrite::MountTable)),
        ("status", Rewritten(CpuCount, Rewrite::CpuList)),
        ("stat statm io sched schedstat smaps smaps_rollup numa_maps oom_score", Unseeded(UnseededInput::ProcessStatistics)),
        ("maps map_files auxv syscall", Varied(Aslr)),
        ("limits", Varied(Resources)),
        ("environ", Varied(Env)),
        ("uid_map gid_map", Varied(User)),
        ("cmdline comm cwd exe root fd fdinfo ns net task children cgroup cpuset setgroups projid_map personality \
          oom_adj oom_score_adj coredump_filter timers timerslack_ns wchan mem pagemap", Sandbox),
        ("attr autogroup arch_status loginuid sessionid mountstats timens_offsets stack clear_refs ksm_* latency \
          patch_state seccomp_cache cpu_resctrl_groups stack_depth", Absent),
    ]),
    ("/proc/sys", &[
        ("kernel/osrelease kernel/version kernel/random/boot_id", Varied(Kernel)),
        ("kernel/hostname kernel/domainname", Varied(Hostname)),
        ("kernel/random/uuid", Varied(Random)),
        ("kernel/ns_last_pid", Varied(Pid)),
        ("kernel/ostype kernel/arch", Recipe),
        ("kernel/pty/nr fs/file-nr fs/inode-* fs/dentry-state fs/aio-nr", Rewritten(Resources, Rewrite::Counters)),
        ("user fs/binfmt_misc", Sandbox),
        ("crypto", Absent),
        ("abi debug dev fs kernel net vm sunrpc", Rewritten(Kernel, Rewrite::Numbers)),
    ]),
    ("/proc", &[
        ("version cmdline", Varied(Kernel)),
        ("cpuinfo", Varied(CpuModel)),
        ("meminfo loadavg stat", Varied(Resources)),
        ("uptime", Unseeded(UnseededInput::Timer)),
        ("vmstat zoneinfo buddyinfo interrupts softirqs diskstats schedstat pressure", Rewritten(Resources, Rewrite::Counters)),
        ("swaps partitions mdstat", Rewritten(Resources, Rewrite::Numbers)),
        ("filesystems modules devices misc consoles crypto execdomains dma iomem ioports fb", Rewritten(Kernel, Rewrite::Numbers)),
        ("locks sysvipc keys", Sandbox),
        ("acpi allocinfo asound bootconfig bus cgroups config.gz driver dynamic_debug fs irq kallsyms kcore key-users \
          kmsg kpage* latency_stats mtrr pagetypeinfo program_cpu sched_debug scsi slabinfo spl sysrq-trigger timer_list tty \
          version_signature vmallocinfo", Absent),
    ]),
    ("/sys", &[("devices/system/cpu", Varied(CpuCount))]),
    ("/dev", &[
        ("random urandom", Varied(Random)),
        ("null zero full tty ptmx pts shm fd stdin stdout stderr", Sandbox),
    ]),
    ("/etc", &[
        ("passwd group", Varied(User)),
        ("hostname hosts", Varied(Hostname)),
        ("localtime timezone", Varied(Timezone)),
        ("mtab", Rewritten(Filesystem, Rewrite::MountTable)),
        ("nsswitch.conf maven/settings.xml", Sandbox),
    ]),
];

fn matches_name(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name.strip_prefix(pattern).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
    }
}

pub fn classify(rows: &[Row], name: &str) -> Option<Class> {
    let has_name = |(names, _): &&Row| names.split_whitespace().any(|pattern| matches_name(pattern, name));
    rows.iter().find(has_name).map(|(_, class)| *class)
}

/// `path` is absolute, and has no links. The files of any process or thread count as those of `/proc/self`.
pub fn classify_file(path: &str) -> Option<Class> {
    fn strip_id<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
        let (id, rest) = path.strip_prefix(prefix)?.split_once('/')?;
        id.parse::<u32>().is_ok().then_some(rest)
    }
    let own_path =
        strip_id(path, "/proc/").map(|rest| format!("/proc/self/{}", strip_id(rest, "task/").unwrap_or(rest)));
    let path = own_path.as_deref().unwrap_or(path);
    let (rows, name) =
        FILES.iter().find_map(|(directory, rows)| Some((rows, path.strip_prefix(directory)?.strip_prefix('/')?)))?;
    classify(rows, name)
}
