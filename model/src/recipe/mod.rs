//! How to build something, and which of its files count.

mod factor_values;
mod origin;
mod prepared;
mod root;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::factor_values::{ClockAhead, Umask};
pub use self::origin::{Download, Format, Original, Packed};
pub use self::prepared::{Obstacle, Prepared, RootSurvey};
pub use self::root::{AptRoot, Mirror, Root};
use crate::FactorSet;
use crate::matrix::Matrix;

/// A recipe after its file, the command line and inference have been merged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub name: String,
    pub version: Option<String>,
    /// Run by `sh` at the top of the source.
    pub build: String,
    /// Globs, relative to the top of the source. One that starts with `../` matches beside it, as Debian's files do.
    pub artifacts: Vec<String>,
    /// Factors that the user does not care about.
    pub hold: FactorSet,
    /// How far ahead the second trial's clock is, if further than by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_ahead: Option<ClockAhead>,
    /// The only masks that `umask` takes in whole trials. Empty for the default ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub umasks: Vec<Umask>,
    /// Set for every build and check. A value may name the places that move, such as [`DEPENDENCIES`].
    pub env: BTreeMap<String, String>,
    /// Folders of the host to show read-only, in the same place. Only the caller or the agent's config grants one.
    pub mounts: Vec<String>,
    /// The value of `SOURCE_DATE_EPOCH`, unless the recipe withholds it.
    pub source_date_epoch: Option<i64>,
    pub matrix: Matrix,
    pub root: Root,
    /// Set while the source is a distribution's source package, which the study's first job unpacks.
    pub packed: Option<Packed>,
    /// The files that an archive published. They are compared with the artifacts, and no build sees them.
    pub published: Vec<Download>,
    /// The conditions of the build that made the published files, where they are known.
    pub original: Option<Original>,
    /// Where the archive may have a `.buildinfo` of the published files.
    pub buildinfo: Option<String>,
    /// Set by the study's first job, as is `survey`.
    pub is_prepared: bool,
    pub survey: Option<RootSurvey>,
}

/// In an environment value, stands for the folder of fetched dependencies, which moves with `build-path`.
pub const DEPENDENCIES: &str = "${SAMEBITS_DEPS}";
