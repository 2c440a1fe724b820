//! Decides from the records alone whether a cell may pass. It knows nothing of the search that produced them.
//!
//! A pass needs all of these: every built trial agrees, on every agent and platform; no trial failed; a recorded run
//! varied each factor that is not held; and the build wrote every file that matches an artifact pattern.

use std::collections::{BTreeMap, BTreeSet};

use super::lab::Record;
use crate::job::{Mode, Task, Trial};
use crate::matrix::Cell;
use crate::outcome::{Built, Outcome};
use crate::report::{Artifact, Gap, Variant};
use crate::step::Suspect;
use crate::{Digest, Factor, FactorSet, Setting};

pub const NOT_RECORDED: &str = "no recorded build varied it";

pub struct Scope<'a> {
    pub cell: &'a Cell,
    /// The platforms known to have another root, which is another input. One that has left counts as the same root.
    pub foreign_platforms: Vec<Digest>,
    /// False for a build that works only without the supervisor. Its failures under the supervisor are expected.
    pub is_supervised: bool,
    pub held: FactorSet,
    /// Whether `cpu-model` must be varied for every program, which replays cannot do.
    pub emulates_everything: bool,
}

pub struct Verification<'a> {
    pub builds: Vec<&'a Built>,
    pub artifacts: Vec<Artifact>,
    /// The artifacts that differ between two builds of one agent.
    pub unstable_paths: BTreeSet<String>,
    pub varied: FactorSet,
    /// Why the cell may not pass, besides `unstable_paths`.
    pub gaps: Vec<Gap>,
}

impl Verification<'_> {
    pub fn is_pass(&self) -> bool {
        self.gaps.is_empty() && self.unstable_paths.is_empty()
    }
}

pub fn verify_cell<'a>(scope: &Scope, records: &'a [Record]) -> Verification<'a> {
    let trials: Vec<(&Record, &Trial)> = (records.iter())
        .filter(|record| !scope.foreign_platforms.contains(&record.job.platform))
        .filter_map(|record| match &record.job.task {
            Task::Trial(trial) if trial.cell == *scope.cell => Some((record, trial)),
            _ => None,
        })
        .collect();
    let builds: Vec<&Built> = trials.iter().filter_map(|(record, _)| record.result.as_built()).collect();
    let (unstable_paths, mut gaps) = compare_builds(trials.iter().map(|(record, _)| *record));

    let mut varied = FactorSet::NONE;
    for (record, trial) in &trials {
        match &record.result.outcome {
            Outcome::Built(_) => {}
            Outcome::BuildFailed(failure) if scope.is_supervised || trial.mode == Mode::Unsupervised => {
                gaps.push(Gap::from_failure(failure));
            }
            _ => continue,
        }
        varied = varied | list_varied_factors(&trial.setting);
    }
    if !scope.emulates_everything && is_cpu_model_replayed(scope.cell, records) {
        varied = varied | Factor::CpuModel;
    }
    let missing = FactorSet::ALL - scope.held - varied;
    gaps.extend(
        (!missing.is_empty()).then(|| Gap::FactorsNotVaried { factors: missing, reason: NOT_RECORDED.to_owned() }),
    );

    let stale: BTreeSet<&String> = builds.iter().flat_map(|built| &built.untouched).collect();
    if !stale.is_empty() {
        gaps.push(Gap::ArtifactsNotRebuilt { paths: stale.into_iter().cloned().collect() });
    }
    if builds.iter().filter(|built| !built.artifacts.is_empty()).count() < 2 {
        gaps.push(Gap::NoArtifactCompared);
    }
    Verification { artifacts: count_variants(scope.cell, &builds), builds, unstable_paths, varied, gaps }
}

/// Running one task at a time holds `scheduling`.
fn list_varied_factors(setting: &Setting) -> FactorSet {
    let factors = setting.differences(&Setting::BASELINE);
    if setting.get(Factor::Scheduling) == Setting::SERIAL { factors - Factor::Scheduling } else { factors }
}

/// The artifacts that differ on one agent, and a gap for each agent that differs from the one before it in any other.
fn compare_builds<'a>(records: impl Iterator<Item = &'a Record>) -> (BTreeSet<String>, Vec<Gap>) {
    let mut first_builds: Vec<((Digest, &String), &Built)> = Vec::new();
    let mut latest_builds = BTreeMap::new();
    let mut unstable_paths = BTreeSet::new();
    for record in records {
        let (Some(built), builder) = (record.result.as_built(), (record.job.platform, &record.result.agent)) else {
            continue;
        };
        match latest_builds.insert(builder, built) {
            Some(previous) => unstable_paths.extend(built.list_differences(previous)),
            None => first_builds.push((builder, built)),
        }
    }
    let compare_agents = |pair: &[((Digest, &String), &Built)]| {
        let (((_, left_agent), left), ((_, right_agent), right)) = (pair[0], pair[1]);
        let paths: Vec<String> = left.list_differences(right).difference(&unstable_paths).cloned().collect();
        (!paths.is_empty()).then(|| Gap::AgentsDisagree { agents: [left_agent.clone(), right_agent.clone()], paths })
    };
    let gaps = first_builds.windows(2).filter_map(compare_agents).collect();
    (unstable_paths, gaps)
}

/// Whether a complete analysis lists the steps that may ask about the CPU, and each was stable under another model.
fn is_cpu_model_replayed(cell: &Cell, records: &[Record]) -> bool {
    let is_replayed = |step: &Suspect| {
        records.iter().any(|record| match (&record.job.task, &record.result.outcome) {
            (Task::Replay(replay), Outcome::Replayed(replayed)) if Some(replay.recording) == step.recording => {
                let is_varied = |setting: &Setting| setting.get(Factor::CpuModel) != Setting::HELD;
                let has_both = replay.settings.iter().any(is_varied) && !replay.settings.iter().all(is_varied);
                has_both && replayed.runs.len() == replay.settings.len() && replayed.is_stable(step.exit)
            }
            _ => false,
        })
    };
    records.iter().any(|record| match (&record.job.task, &record.result.outcome) {
        (Task::Analysis(analysis), Outcome::Analysed(analysed)) => {
            analysis.baseline.cell == *cell && analysed.complete && analysed.cpu_readers.iter().all(is_replayed)
        }
        _ => false,
    })
}

fn count_variants(cell: &Cell, builds: &[&Built]) -> Vec<Artifact> {
    let paths: BTreeSet<&String> = builds.iter().flat_map(|built| built.artifacts.keys()).collect();
    let count = |path: &String| {
        let get_bit = |built: &Built| {
            Some(built.executables.as_ref().filter(|_| built.artifacts.contains_key(path))?.contains(path))
        };
        let bits_differ = builds.iter().filter_map(|built| get_bit(built)).collect::<BTreeSet<_>>().len() > 1;
        let versions =
            builds.iter().map(|built| (built.artifacts.get(path).copied(), get_bit(built).filter(|_| bits_differ)));
        let variants = Variant::count_versions(versions);
        Artifact {
            path: path.clone(),
            cell: cell.clone(),
            stable: variants.len() == 1,
            variants,
            depends_on: Vec::new(),
        }
    };
    paths.into_iter().map(count).collect()
}
