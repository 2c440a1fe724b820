//! What came of a job. Outcomes are data, so that a broken agent can never look like a broken package.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::difference::Comparison;
use crate::matrix::CheckOutcome;
use crate::recipe::{Obstacle, Prepared};
use crate::step::Analysed;
use crate::{Digest, Factor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobResult {
    pub agent: String,
    pub outcome: Outcome,
    pub usage: Usage,
    /// The blob of what the build or the check printed.
    pub log: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Prepared(Box<Prepared>),
    Unprepared(Obstacle),
    Built(Built),
    BuildFailed(Failure),
    /// The build succeeded, but a glob matched nothing that it wrote. The message says what it did write.
    NoArtifacts(String),
    LimitHit(Limit),
    Analysed(Analysed),
    Replayed(Replayed),
    Compared(Comparison),
    Checked(CheckOutcome),
    /// Says nothing about the package, so it never counts towards a verdict.
    AgentFault(String),
}

/// The hash of each file, by its path.
pub type Manifest = BTreeMap<String, Digest>;

/// The paths that have other bytes in the two, or that only one has.
pub fn differing(left: &Manifest, right: &Manifest) -> BTreeSet<String> {
    left.keys().chain(right.keys()).filter(|path| left.get(*path) != right.get(*path)).cloned().collect()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Built {
    pub artifacts: Manifest,
    /// The artifacts that their owner may execute. None in records that predate the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executables: Option<BTreeSet<String>>,
    /// The directories of the caller's toolchains that occur in the baseline's artifacts, by artifact.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub toolchain_paths: BTreeMap<String, String>,
    /// Files that match a glob, were in the source, and were not written by the build.
    pub untouched: Vec<String>,
    /// For each artifact that is an rpm, its hash apart from the signature.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unsigned: BTreeMap<Digest, Digest>,
    pub trace: Option<Digest>,
    /// The programs that ran under emulation.
    pub emulated: Vec<String>,
    /// The 32-bit programs that ran, whose calls the supervisor does not see.
    pub escaped: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub exit: Exit,
    pub log_tail: Vec<String>,
    /// What the build looked for that exists only outside the sandbox, each with the flag that lets it in.
    pub hidden: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replayed {
    /// One for each setting, in order.
    pub runs: Vec<Run>,
    /// The programs that ran under emulation.
    pub emulated: Vec<String>,
    pub diff: Option<Comparison>,
    pub bundle: Option<Digest>,
    /// For `Aim::UnseededInputs`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unseeded: BTreeSet<UnseededInput>,
    /// For `Aim::Overlap`: whether the last run changed only bytes that the runs before it changed too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_overlapping: Option<bool>,
}

impl Replayed {
    /// Whether every run ended with `exit`, and gave the same outputs.
    pub fn is_stable(&self, exit: Exit) -> bool {
        self.runs.iter().all(|run| run.exit == exit && *run == self.runs[0])
    }
}

/// An input that differs between runs under equal settings. The likeliest to reach an output comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UnseededInput {
    /// The monotonic clock, the uptime, or a process's CPU time.
    Timer,
    /// The instructions `rdrand` and `rdseed`.
    CpuEntropy,
    /// The instruction `rdtsc`.
    CycleCounter,
    /// A process's own memory and I/O statistics in `/proc`.
    ProcessStatistics,
}

impl UnseededInput {
    pub fn get_factor(self) -> Factor {
        match self {
            Self::Timer | Self::CycleCounter => Factor::Clock,
            Self::CpuEntropy => Factor::Random,
            Self::ProcessStatistics => Factor::Resources,
        }
    }
}

/// One replay of a step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub exit: Exit,
    pub outputs: Manifest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Time,
    Memory,
    Disk,
    Log,
    Processes,
}

/// What a job cost. Sizes are peaks, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: Duration,
    pub wall: Duration,
    pub memory: u64,
    pub disk: u64,
}

impl Built {
    pub fn is_executable(&self, path: &str) -> bool {
        self.executables.as_ref().is_some_and(|paths| paths.contains(path))
    }

    /// The artifacts whose bytes, presence or executable bit differ from `other`'s.
    pub fn list_differences(&self, other: &Self) -> BTreeSet<String> {
        let mut paths = differing(&self.artifacts, &other.artifacts);
        if let Some((own, other)) = self.executables.as_ref().zip(other.executables.as_ref()) {
            paths.extend(own.symmetric_difference(other).cloned());
        }
        paths
    }
}

impl JobResult {
    pub fn as_built(&self) -> Option<&Built> {
        match &self.outcome {
            Outcome::Built(built) => Some(built),
            _ => None,
        }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.as_built().map(|built| &built.artifacts)
    }

    /// The blobs that the job made, which have to be stored before the result is.
    pub fn blobs(&self) -> Vec<Digest> {
        let mut blobs: Vec<Digest> = match &self.outcome {
            Outcome::Built(built) => built.artifacts.values().copied().chain(built.trace).collect(),
            Outcome::Prepared(prepared) => prepared.blobs(),
            Outcome::Analysed(analysed) => analysed.recordings().collect(),
            Outcome::Replayed(replayed) => replayed.bundle.into_iter().collect(),
            Outcome::Checked(checked) => checked.blobs(),
            _ => Vec::new(),
        };
        blobs.extend(self.log);
        blobs.sort_unstable();
        blobs.dedup();
        blobs
    }
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Prepared(_) => "prepared",
            Self::Unprepared(_) => "unprepared",
            Self::Built(_) => "built",
            Self::BuildFailed(_) => "build-failed",
            Self::NoArtifacts(_) => "no-artifacts",
            Self::LimitHit(_) => "limit-hit",
            Self::Analysed(_) => "analysed",
            Self::Replayed(_) => "replayed",
            Self::Compared(_) => "compared",
            Self::Checked(_) => "checked",
            Self::AgentFault(_) => "agent-fault",
        }
    }
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit status {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Time => "time limit (--timeout)",
            Self::Memory => "memory limit (--memory)",
            Self::Disk => "disk limit (--disk)",
            Self::Log => "log size limit (--log-size)",
            Self::Processes => "process limit (--processes)",
        })
    }
}
