//! What a study saw, and no more. This is the JSON that outside scripts read.

mod evidence;
mod gap;
pub mod histogram;
mod published;
mod wording;

use std::collections::BTreeMap;
use std::fmt;

pub use evidence::{Fact, Form};
use serde::{Deserialize, Serialize};

pub use self::gap::Gap;
pub use self::published::{Published, PublishedState};
use crate::difference::Comparison;
use crate::matrix::{Cell, CellReport, Divergence};
use crate::outcome::{Failure, Manifest, UnseededInput, Usage};
use crate::step::Step;
use crate::study::{Exposure, Toolchain};
use crate::{Digest, Factor, FactorSet, Setting};

/// In order of precedence: the first that applies is the verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    BuildFailed,
    Divergent,
    Unstable,
    Fragile,
    Mismatch,
    #[default]
    Inconclusive,
    Reproducible,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub name: String,
    pub version: Option<String>,
    pub verdict: Verdict,
    pub seed: u64,
    pub builds: u32,
    pub replays: u32,
    pub cpu_seconds: f64,
    /// A fault in any step that shows in a larger share of builds would have been seen, at 95%.
    pub rate_bound: Option<f64>,
    pub factors: BTreeMap<Factor, Coverage>,
    pub cells: Vec<CellReport>,
    pub artifacts: Vec<Artifact>,
    pub trials: Vec<TrialReport>,
    pub findings: Vec<Finding>,
    pub stressed: Vec<Stressed>,
    /// The text of each gap. Set by [`Self::with_gaps`].
    pub gaps: Vec<String>,
    /// Empty in reports that predate the field.
    pub gap_details: Vec<Gap>,
    /// What was built and compared.
    pub recipe: Option<RecipeSummary>,
    /// Things worth knowing that do not touch the verdict.
    pub notes: Vec<String>,
    /// Set when the recipe, not the package, is wrong: no artifact matched.
    pub recipe_error: Option<String>,
    /// How the baseline failed.
    pub failure: Option<Failure>,
    pub source_date_epoch: Option<i64>,
    pub toolchains: Vec<Toolchain>,
    /// The version of each package of the root. Empty for the host's.
    pub root: BTreeMap<String, String>,
    /// Set when nothing was built because the root cannot have the build dependencies.
    pub unmet_dependencies: bool,
    pub published: Vec<Published>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecipeSummary {
    pub build: String,
    pub artifacts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Coverage {
    Varied,
    /// Moved for `/proc/cpuinfo`, libc and these programs only.
    Partial {
        programs: Vec<String>,
    },
    Held,
    Unavailable {
        reason: String,
    },
}

/// One artifact in one cell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub path: String,
    pub cell: Cell,
    pub stable: bool,
    /// The commonest first.
    pub variants: Vec<Variant>,
    /// The axes that change its bytes.
    pub depends_on: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// None stands for builds that did not make the file.
    pub blake3: Option<Digest>,
    pub count: u32,
    /// Set only for an artifact whose executable bit differs between builds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executable: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialReport {
    pub agent: String,
    pub outcome: String,
    pub cell: Cell,
    pub setting: Setting,
    pub artifacts: Manifest,
    pub log: Option<Digest>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    /// Behaviour differs across cells, or bytes do where the recipe forbids it.
    Divergent,
    /// Bytes differ inside a cell.
    #[default]
    Unstable,
    /// Equal settings give other bytes on another class of machine, or on another agent.
    Machine,
    /// The build fails only when some factor moves.
    Fragile,
    /// The build is stable, but does not give the released file.
    Mismatch,
    /// A check passes only sometimes.
    Flaky,
    /// A check fails in every cell.
    Failing,
    /// One agent gives other bytes than two others. That says nothing about the package.
    Agent,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub kind: FindingKind,
    pub cell: Cell,
    pub artifacts: Vec<String>,
    /// Empty where no experiment named a cause.
    pub factors: FactorSet,
    /// Whether the factors matter only when they all move.
    pub together: bool,
    /// The share of runs that differ from the commonest output when the factors move.
    pub rate: Option<f64>,
    /// How many runs that rate comes from.
    pub runs: u32,
    pub step: Option<Step>,
    /// How many more steps of the same program differ in the same way.
    pub alike: u32,
    /// The digest of a blob, or a path where the bundle was saved.
    pub bundle: Option<String>,
    pub diff: Option<Comparison>,
    pub remedy: Option<String>,
    /// The setting under which the fault showed.
    pub setting: Option<Setting>,
    /// The machines or agents that disagree, the study's own first.
    pub machines: Vec<String>,
    /// How the build failed.
    pub failure: Option<Failure>,
    /// For a build that fails under `clock`: the first date on which it does, as `YYYY-MM-DD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failing_date: Option<String>,
    /// Set if the output differs under equal settings: the input to which that is attributed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseeded_input: Option<UnseededInput>,
    /// The name of the released file that the build does not give.
    pub release: Option<String>,
    #[serde(flatten)]
    pub divergence: Divergence,
}

/// A step that was replayed under fresh seeds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stressed {
    pub step: Step,
    pub runs: u32,
    /// As the report's `rate_bound`, for this step.
    pub rate_bound: f64,
}

impl Variant {
    /// Counts the hashes that were seen, the commonest first.
    pub fn tally(seen: impl Iterator<Item = Option<Digest>>) -> Vec<Self> {
        Self::count_versions(seen.map(|hash| (hash, None)))
    }

    /// Counts each pair of a hash and an executable bit, the commonest first.
    pub fn count_versions(seen: impl Iterator<Item = (Option<Digest>, Option<bool>)>) -> Vec<Self> {
        let mut counts = BTreeMap::new();
        seen.for_each(|version| *counts.entry(version).or_insert(0) += 1);
        let to_variant = |((blake3, executable), count)| Self { blake3, count, executable };
        let mut variants: Vec<Self> = counts.into_iter().map(to_variant).collect();
        variants.sort_by_key(|variant| std::cmp::Reverse(variant.count));
        variants
    }
}

impl Verdict {
    /// The good one first, as lists show them.
    pub const ALL: [Self; 7] = [
        Self::Reproducible,
        Self::Unstable,
        Self::Divergent,
        Self::Fragile,
        Self::Mismatch,
        Self::BuildFailed,
        Self::Inconclusive,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|verdict| verdict.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::BuildFailed => "build-failed",
            Self::Divergent => "divergent",
            Self::Unstable => "unstable",
            Self::Fragile => "fragile",
            Self::Mismatch => "mismatch",
            Self::Inconclusive => "inconclusive",
            Self::Reproducible => "reproducible",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FindingKind {
    /// The verdict that a finding of this kind calls for.
    pub fn verdict(self) -> Option<Verdict> {
        match self {
            Self::Divergent => Some(Verdict::Divergent),
            Self::Unstable | Self::Machine => Some(Verdict::Unstable),
            Self::Fragile => Some(Verdict::Fragile),
            Self::Mismatch => Some(Verdict::Mismatch),
            Self::Flaky | Self::Failing | Self::Agent => None,
        }
    }
}

impl Finding {
    /// What a later study has to pass before this finding counts as fixed.
    pub fn exposure(&self) -> Option<Exposure> {
        Some(Exposure {
            cell: self.cell.clone(),
            setting: self.setting?,
            rate: self.rate.unwrap_or(1.0),
            step: self.step.as_ref().map(|step| step.identity),
        })
    }
}

impl Report {
    pub fn exit_code(&self) -> u8 {
        match self.verdict {
            _ if self.recipe_error.is_some() => 2,
            Verdict::Reproducible => 0,
            Verdict::Divergent | Verdict::Unstable | Verdict::Fragile | Verdict::Mismatch => 1,
            Verdict::BuildFailed => 3,
            Verdict::Inconclusive => 4,
        }
    }

    /// The blobs worth keeping once the study has ended: logs, bundles and the versions of unstable artifacts.
    pub fn blobs(&self) -> Vec<Digest> {
        let unstable = self.artifacts.iter().filter(|artifact| !artifact.stable);
        let versions = unstable.flat_map(|artifact| &artifact.variants).filter_map(|variant| variant.blake3);
        let bundles = self.findings.iter().filter_map(|finding| finding.bundle.as_ref()?.parse().ok());
        let checks = self.cells.iter().flat_map(|cell| cell.logs.values().copied());
        self.trials.iter().filter_map(|trial| trial.log).chain(checks).chain(versions).chain(bundles).collect()
    }
}
