//! The units of a study's work.

use serde::{Deserialize, Serialize};

use crate::matrix::{Cell, CheckTask};
use crate::outcome::{Manifest, differing};
use crate::study::Study;
use crate::{Digest, Setting};

/// A job is its own identity: the planner asks for an equal job until it has the result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Job {
    /// Only an agent whose platform has this id may run the job.
    pub platform: Digest,
    /// The agent that must run it, for as long as that agent is there.
    pub near: Option<String>,
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    /// Gets the source and the published files, and settles the root.
    Prepare,
    Trial(Trial),
    Analysis(Analysis),
    Replay(Replay),
    Diff(Diff),
    Check(CheckTask),
}

/// One whole build.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trial {
    pub cell: Cell,
    pub setting: Setting,
    /// Tells apart runs that are otherwise equal.
    pub repeat: u32,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Traced, with the tree and the steps' inputs kept for later jobs.
    Kept,
    Traced,
    Supervised,
    /// In namespaces alone, for builds that cannot run under the supervisor.
    Unsupervised,
}

/// Finds the steps at which another trial parts from a kept one, and those worth replaying.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Analysis {
    pub baseline: Trial,
    pub other: Compared,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Compared {
    pub setting: Setting,
    pub trace: Digest,
    /// The artifacts that differ from the baseline's.
    pub artifacts: Vec<String>,
}

/// Runs a recorded step once under each setting.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Replay {
    pub recording: Digest,
    pub settings: Vec<Setting>,
    pub repeat: u32,
    pub aim: Aim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aim {
    /// The hashes of each run's outputs.
    Hashes,
    /// Those, and what differs inside the outputs of the two runs.
    Diff,
    /// No runs: the recording and the two settings, packed as a bundle.
    Bundle,
    /// The inputs that the step read although no seed controls them.
    UnseededInputs,
    /// Whether the last run differs from the first only in bytes in which the runs between them do.
    Overlap,
}

/// Looks inside two versions of some artifacts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diff {
    /// Each path with its two versions. None stands for a build that did not make the file.
    pub files: Vec<(String, [Option<Digest>; 2])>,
    /// The settings that gave them, whose values may be recognised in the bytes.
    pub settings: [Setting; 2],
}

impl Job {
    pub fn id(&self) -> Digest {
        Digest::of_value(self)
    }
}

impl Trial {
    /// Whether other trials are compared with this one, and checks are run in its tree.
    pub fn is_baseline(&self) -> bool {
        self.setting.is_base() && self.repeat == 0
    }
}

impl Diff {
    /// More differing files than this are listed in a report, but not looked into.
    const MOST_FILES: usize = 256;

    /// Compares the files that two runs disagree on.
    pub fn between(sides: [(Setting, &Manifest); 2]) -> Self {
        let versions = |path: String| (path.clone(), sides.map(|(_, manifest)| manifest.get(&path).copied()));
        let files = differing(sides[0].1, sides[1].1).into_iter().take(Self::MOST_FILES).map(versions).collect();
        Self { files, settings: sides.map(|(setting, _)| setting) }
    }
}

impl Task {
    /// The blobs that an agent needs before it starts.
    pub fn needs(&self, study: &Study) -> Vec<Digest> {
        let inputs = [study.source.tree].into_iter().chain(study.dependencies).chain(study.recipe.root.blob());
        match self {
            Self::Prepare => study.blobs(),
            Self::Trial(_) => inputs.collect(),
            Self::Analysis(analysis) => inputs.chain([analysis.other.trace]).collect(),
            Self::Replay(replay) => [replay.recording].into_iter().chain(study.recipe.root.blob()).collect(),
            Self::Diff(diff) => diff.files.iter().flat_map(|(_, versions)| *versions).flatten().collect(),
            Self::Check(check) => inputs.chain(check.needs()).collect(),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Trial(_) => "trial",
            Self::Analysis(_) => "analysis",
            Self::Replay(_) => "replay",
            Self::Diff(_) => "diff",
            Self::Check(_) => "check",
        }
    }
}
