//! What a study's first job settles, so that every later one has the same source and root on whichever agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Format, Original, Root};
use crate::matrix::{Equipment, Tool};
use crate::platform::{self, Platform};
use crate::study::Study;
use crate::{Digest, Factor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prepared {
    /// The source, unpacked.
    pub tree: Digest,
    pub source_date_epoch: Option<i64>,
    pub root: Root,
    pub survey: Option<RootSurvey>,
    pub original: Option<Original>,
    /// The version of each package of the root, where that is known.
    pub packages: BTreeMap<String, String>,
    /// The blob of each published file, or why there is none, by the file's name.
    pub published: BTreeMap<String, Result<Digest, String>>,
    /// For each published or released rpm, its hash apart from the signature.
    pub unsigned: BTreeMap<Digest, Digest>,
    pub notes: Vec<String>,
}

/// Why a study cannot start. Another try would end the same, and it is no verdict on the package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    pub reason: String,
    pub unmet_dependencies: bool,
}

/// What was found in a root other than the host's. It takes the place of what the platform says of the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RootSurvey {
    pub system: platform::Root,
    pub unavailable: BTreeMap<Factor, String>,
    pub toolchain: Vec<Tool>,
    pub compilers: Vec<Tool>,
}

impl RootSurvey {
    pub fn applied_to(&self, host: &Platform) -> Platform {
        let (toolchain, compilers) = (self.toolchain.clone(), self.compilers.clone());
        let mut unavailable = host.unavailable.clone();
        unavailable.extend(self.unavailable.clone());
        let equipment = Equipment { toolchain, compilers, ..host.equipment.clone() };
        Platform { machine: host.machine.clone(), root: self.system.clone(), unavailable, equipment }
    }
}

impl Prepared {
    pub fn blobs(&self) -> Vec<Digest> {
        let published = self.published.values().flatten().copied();
        [self.tree].into_iter().chain(self.root.blob()).chain(published).collect()
    }

    /// The study to go on with, which needs no preparing.
    pub fn applied_to(&self, study: &Study) -> Study {
        let mut study = study.clone();
        study.source.tree = self.tree;
        let recipe = &mut study.recipe;
        study.source.has_fixed_modes |= recipe.packed.as_ref().is_some_and(|packed| packed.format == Format::Rpm);
        (recipe.root, recipe.survey) = (self.root.clone(), self.survey.clone());
        (recipe.original, recipe.source_date_epoch) = (self.original.clone(), self.source_date_epoch);
        (recipe.packed, recipe.buildinfo, recipe.published) = Default::default();
        recipe.is_prepared = true;
        study
    }
}

impl Study {
    pub fn needs_preparing(&self) -> bool {
        let recipe = &self.recipe;
        let has_rpm = self.against.iter().any(|release| release.name.ends_with(".rpm"));
        !recipe.is_prepared
            && (recipe.root != Root::Host || recipe.packed.is_some() || !recipe.published.is_empty() || has_rpm)
    }
}
