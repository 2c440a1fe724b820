//! Everything that a study is given.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::matrix::Cell;
use crate::recipe::Recipe;
use crate::{Digest, Setting};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Study {
    pub recipe: Recipe,
    pub source: Source,
    /// A tar of what `fetch` left in the folder of dependencies.
    pub dependencies: Option<Digest>,
    pub toolchains: Vec<Toolchain>,
    /// Files that someone released, to compare the artifacts with.
    pub against: Vec<Release>,
    /// Whether `cpu-model` emulates every program, and not only those likely to ask about the CPU.
    pub emulate_everything: bool,
    pub effort: Effort,
    pub limits: Limits,
    pub seed: u64,
    /// The Unix time at which the baseline's clock starts.
    pub epoch: i64,
    /// What exposed the findings of the package's earlier studies. These are tried first.
    pub earlier: Vec<Exposure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A tar of the source, with relative names.
    pub tree: Digest,
    /// Whether the files' times are no part of the source, and so vary with `clock`.
    #[serde(rename = "from_git")]
    pub is_checkout: bool,
    /// Whether a checkout's times stay later than its commit. Debian's tools clamp only such times, and what a
    /// maintainer uploads is a source package, not the working copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_recent_times: bool,
    /// Whether the files' modes are part of the source, as in a source RPM. Otherwise they vary with `umask`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_fixed_modes: bool,
}

impl Source {
    /// A source whose times are fixed.
    pub fn new(tree: Digest) -> Self {
        Self { tree, is_checkout: false, has_recent_times: false, has_fixed_modes: false }
    }
}

/// A toolchain outside the system's folders, shown read-only where it lies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Toolchain {
    pub name: String,
    pub version: String,
    pub folder: String,
    /// Goes to the front of `PATH`.
    pub bin: String,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    /// The file's name, without its folder.
    pub name: String,
    pub contents: Digest,
}

/// How hard to look for a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effort {
    Default,
    /// CPU time, beyond the first two trials.
    Budget(Duration),
    /// This many whole trials, and no replays.
    Trials(u32),
}

/// Limits on one run of the sandbox. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    pub memory: u64,
    pub disk: u64,
    pub log: u64,
    pub processes: u32,
}

impl Default for Limits {
    /// Enough for all but the largest packages of a distribution.
    fn default() -> Self {
        Self { time: Duration::from_hours(6), memory: 16 << 30, disk: 64 << 30, log: 256 << 20, processes: 4096 }
    }
}

/// A setting under which a fault showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exposure {
    pub cell: Cell,
    pub setting: Setting,
    /// The share of runs in which the fault showed.
    pub rate: f64,
    /// The identity of the step at fault, where one was found.
    pub step: Option<u64>,
}

/// The [`Study::epoch`] of a study that starts at the Unix time `now`: 12:34:56 UTC of the next day. That is later than
/// every file of the root, and a zone far from UTC has another date then.
pub fn epoch(now: i64) -> i64 {
    const DAY: i64 = 86_400;
    (now.div_euclid(DAY) + 1) * DAY + 12 * 3600 + 34 * 60 + 56
}

impl Study {
    /// The blobs that have to be stored before the study can start.
    pub fn blobs(&self) -> Vec<Digest> {
        let releases = self.against.iter().map(|release| release.contents);
        let downloaded = self.recipe.packed.as_ref().is_some_and(|packed| !packed.files.is_empty());
        let source = (!downloaded).then_some(self.source.tree);
        source.into_iter().chain(self.dependencies).chain(self.recipe.root.blob()).chain(releases).collect()
    }
}
