//! One cell on one platform: where a study's experiments take place.

use std::collections::BTreeSet;
use std::time::Duration;

use super::lab::{Answer, Lab, all};
use super::subject::{Allowance, Output, Stop, Subject, both};
use crate::difference::Comparison;
use crate::job::{Aim, Diff, Job, Mode, Replay, Task, Trial};
use crate::matrix::Cell;
use crate::outcome::{JobResult, Manifest, Outcome, Replayed, UnseededInput};
use crate::step::Suspect;
use crate::{Digest, Factor, FactorSet, Setting};

/// What a sandbox costs beyond the step that it runs.
const START_UP: Duration = Duration::from_millis(6);
/// The most runs in one replay job, so that a long series spreads over the slots.
const BATCH: usize = 16;

#[derive(Clone)]
pub struct Site<'a> {
    pub lab: &'a Lab<'a>,
    pub platform: Digest,
    pub cell: &'a Cell,
    pub supervised: bool,
    /// The only agent to use: in a search for a cause, and once another agent has proved unlike it.
    pub only: Option<&'a str>,
}

impl<'a> Site<'a> {
    pub fn new(lab: &'a Lab<'a>, platform: Digest, cell: &'a Cell) -> Self {
        Self { lab, platform, cell, supervised: true, only: None }
    }

    /// The factors that the user, or an axis, holds.
    pub fn held(&self) -> FactorSet {
        self.lab.study.recipe.hold | self.lab.study.recipe.matrix.holds()
    }

    /// A race can be held only by running one task at a time.
    pub fn base(&self) -> Setting {
        let serial = self.supervised && self.held().contains(Factor::Scheduling);
        Setting::BASELINE.with(Factor::Scheduling, if serial { Setting::SERIAL } else { Setting::HELD })
    }

    pub fn trial(&self, setting: Setting, repeat: u32) -> Trial {
        let mode = match repeat {
            _ if !self.supervised => Mode::Unsupervised,
            0 if setting.is_base() => Mode::Kept,
            0 => Mode::Traced,
            _ => Mode::Supervised,
        };
        Trial { cell: self.cell.clone(), setting, repeat, mode }
    }

    pub fn build(&self, setting: Setting, repeat: u32) -> Answer<&'a JobResult> {
        let trial = self.trial(setting, repeat);
        // The baseline was built before any agent was singled out.
        let near = self.only.filter(|_| trial != self.trial(self.base(), 0));
        self.ask(Task::Trial(trial), near)
    }

    pub fn ask(&self, task: Task, near: Option<&str>) -> Answer<&'a JobResult> {
        self.lab.ask(Job { platform: self.platform, near: near.map(str::to_owned), task })
    }

    /// Looks inside the artifacts that two trials disagree on.
    pub fn compare(&self, sides: [(Setting, &Manifest); 2]) -> Answer<Option<&'a Comparison>> {
        Ok(match &self.ask(Task::Diff(Diff::between(sides)), self.only)?.outcome {
            Outcome::Compared(comparison) => Some(comparison),
            _ => None,
        })
    }

    /// The replays and their CPU time, or None where the agent could not do them.
    pub fn replay(&self, replay: Replay) -> Answer<Option<(&'a Replayed, Duration)>> {
        let result = self.ask(Task::Replay(replay), self.only)?;
        Ok(match &result.outcome {
            Outcome::Replayed(replayed) => Some((replayed, result.usage.cpu)),
            _ => None,
        })
    }
}

/// Whole trials, as a subject.
pub struct Trials<'a> {
    pub site: &'a Site<'a>,
    pub watch: Watch<'a>,
    pub cost: Duration,
    pub allowance: &'a Allowance,
}

#[derive(Clone, Copy)]
pub enum Watch<'a> {
    Artifacts(&'a BTreeSet<String>),
    /// Only whether the build succeeds.
    Success,
}

impl Subject for Trials<'_> {
    fn outputs(&self, settings: &[Setting], repeat: u32) -> Result<Vec<Output>, Stop> {
        self.allowance.spend(self.cost, settings.len())?;
        let output = |result: &JobResult| match (self.watch, &result.outcome) {
            (Watch::Artifacts(paths), Outcome::Built(built)) => {
                Ok(Output::of(paths.iter().map(|path| (built.artifacts.get(path), built.is_executable(path)))))
            }
            (Watch::Success, Outcome::Built(_) | Outcome::BuildFailed(_)) => Ok(Output::of([result.outcome.name()])),
            _ => Err(Stop::GaveUp),
        };
        all(settings.iter().map(|setting| self.site.build(*setting, repeat)))?.into_iter().map(output).collect()
    }

    fn diff(&self, settings: [Setting; 2]) -> Result<&Comparison, Stop> {
        let Watch::Artifacts(paths) = self.watch else { return Err(Stop::GaveUp) };
        let watched = |setting| -> Result<Manifest, Stop> {
            let mut manifest = self.site.build(setting, 0)?.manifest().ok_or(Stop::GaveUp)?.clone();
            manifest.retain(|path, _| paths.contains(path));
            Ok(manifest)
        };
        let (left, right) = both(watched(settings[0]), watched(settings[1]))?;
        self.site.compare([(settings[0], &left), (settings[1], &right)])?.ok_or(Stop::GaveUp)
    }

    fn cost(&self) -> Duration {
        self.cost
    }

    fn patience(&self) -> u32 {
        40
    }
}

/// Replays of one step, as a subject.
pub struct Replays<'a> {
    pub site: &'a Site<'a>,
    pub suspect: &'a Suspect,
    pub allowance: &'a Allowance,
}

impl Suspect {
    pub fn cost(&self) -> Duration {
        self.cpu + START_UP
    }
}

impl Replays<'_> {
    fn request(&self, settings: Vec<Setting>, aim: Aim) -> Result<&Replayed, Stop> {
        let recording = self.suspect.recording.ok_or(Stop::GaveUp)?;
        Ok(self.site.replay(Replay { recording, settings, repeat: 0, aim })?.ok_or(Stop::GaveUp)?.0)
    }

    /// The output of each run that ended as the recorded one did, and the CPU time of them all.
    pub fn runs(&self, settings: &[Setting], repeat: u32) -> Result<(Vec<Option<Output>>, Duration), Stop> {
        let recording = self.suspect.recording.ok_or(Stop::GaveUp)?;
        let batches = settings
            .chunks(BATCH)
            .map(|batch| self.site.replay(Replay { recording, settings: batch.to_vec(), repeat, aim: Aim::Hashes }));
        let batches = all(batches)?.into_iter().collect::<Option<Vec<_>>>().ok_or(Stop::GaveUp)?;
        let runs = batches.iter().flat_map(|(replayed, _)| &replayed.runs);
        let outputs = runs.map(|run| (run.exit == self.suspect.exit).then(|| Output::of(&run.outputs)));
        Ok((outputs.collect(), batches.iter().map(|(_, cpu)| *cpu).sum()))
    }
}

impl Subject for Replays<'_> {
    fn outputs(&self, settings: &[Setting], repeat: u32) -> Result<Vec<Output>, Stop> {
        self.allowance.spend(self.cost(), settings.len())?;
        self.runs(settings, repeat)?.0.into_iter().collect::<Option<_>>().ok_or(Stop::GaveUp)
    }

    fn diff(&self, settings: [Setting; 2]) -> Result<&Comparison, Stop> {
        self.request(settings.to_vec(), Aim::Diff)?.diff.as_ref().ok_or(Stop::GaveUp)
    }

    fn find_unseeded_input(&self, setting: Setting) -> Result<Option<UnseededInput>, Stop> {
        Ok(self.request(vec![setting], Aim::UnseededInputs)?.unseeded.first().copied())
    }

    fn is_overlapping(&self, settings: Vec<Setting>) -> Result<bool, Stop> {
        self.allowance.spend(self.cost(), settings.len())?;
        Ok(self.request(settings, Aim::Overlap)?.is_overlapping == Some(true))
    }

    fn cost(&self) -> Duration {
        self.suspect.cost()
    }

    /// Seeded replays repeat, and whole trials are there to fall back on.
    fn patience(&self) -> u32 {
        3
    }
}
