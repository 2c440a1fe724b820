//! Process 1 of a supervised run: holds or moves what namespaces cannot, and traces the build.

cfg_select! {
    target_arch = "x86_64" => {
        mod address_space;
        mod arch;
        mod call;
        mod clock;

        mod emulation;
        mod events;
        mod execution;
        mod family;
        mod filesystem;
        mod filter;
        mod host_state;
        mod go;
        mod identity;
        mod image;
        mod layout;
        mod lifecycle;
        mod listener;
        mod listing;
        mod places;
        mod proc_files;
        mod random;
        mod recorder;
        mod schedule;
        mod shortcuts;
        mod spawn;
        mod stat;
        mod stopped_calls;
        mod syscalls;
        mod templates;
        mod tracee;
        mod unseeded;
        mod waits;
    }
    _ => {}
}

use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use samebits_model::Setting;
use samebits_model::outcome::{Exit, UnseededInput};
use serde::{Deserialize, Serialize};

/// What the supervisor shows a build.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shown {
    pub setting: Setting,
    /// The Unix time at which the clock starts.
    pub clock: i64,
    /// Set if the clock runs in real time: the fraction of a second at which it starts.
    pub clock_fraction_nanos: Option<u32>,
    pub memory_bytes: u64,
    pub load_percent: u32,
    /// How many CPUs `sched_getaffinity` shows.
    pub cpu_count: u32,
    /// The release and the version that `uname` gives.
    pub kernel: (String, String),
    /// The emulator's command line, in the sandbox, for the programs likely to ask about the CPU.
    pub emulator: Option<Vec<String>>,
}

#[derive(Debug)]
pub struct Config {
    pub shown: Shown,
    /// Whether every program runs under an emulator that the kernel starts.
    pub all_emulated: bool,
    /// The writable places. Their names are normalised in identities, by position, and only they are traced.
    pub places: Vec<PathBuf>,
    /// The first step's identity, when it is a replay.
    pub identity: Option<u64>,
    /// Whether to fill in [`Summary::unseeded`].
    pub watches_unseeded: bool,
    pub trace: Option<File>,
    /// A folder for the contents that steps read.
    pub contents: Option<OwnedFd>,
}

#[derive(Debug)]
pub struct Summary {
    pub exit: Exit,
    pub emulated: Vec<String>,
    /// The 32-bit programs that ran, whose calls the supervisor does not see.
    pub escaped: Vec<String>,
    pub unseeded: BTreeSet<UnseededInput>,
}

/// Why the supervisor cannot run on this architecture, if it cannot.
pub const UNSUPPORTED: Option<&str> =
    if cfg!(target_arch = "x86_64") { None } else { Some("the supervisor runs only on x86-64") };

/// Forks, and has the child call `start`, which executes the command and returns only an error.
/// Returns when the command has ended. The caller is single-threaded, and its exit ends all other processes.
pub fn supervise(config: Config, start: impl FnOnce() -> std::io::Error) -> std::io::Result<Summary> {
    cfg_select! {
        target_arch = "x86_64" => events::Supervisor::run(config, start),
        _ => {
            drop((config, start));
            Err(std::io::Error::other(UNSUPPORTED.unwrap_or_default()))
        }
    }
}
