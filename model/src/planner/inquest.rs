//! The study of one cell's bytes: its course, and what is known at each point of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::causes::Inquiry;
use super::lab::{Answer, Lab};
use super::site::Site;
use super::values::first;
use crate::job::Trial;
use crate::matrix::Cell;
use crate::outcome::{Failure, JobResult, Manifest, Outcome};
use crate::report::{Artifact, Coverage, Finding, FindingKind, Gap, Stressed};
use crate::{Digest, Factor, FactorSet, Setting};

/// All that was learned about the bytes of one cell.
#[derive(Clone, Debug, Default)]
pub struct CellStudy {
    pub built: bool,
    pub failure: Option<Failure>,
    pub recipe_error: Option<String>,
    pub factors: BTreeMap<Factor, Coverage>,
    pub artifacts: Vec<Artifact>,
    pub findings: Vec<Finding>,
    pub stressed: Vec<Stressed>,
    /// Trials under new values of chance that showed nothing new.
    pub clean_trials: u32,
    pub gaps: Vec<Gap>,
    /// Whether the verifier found that the records support a pass.
    pub is_verified: bool,
    pub notes: Vec<String>,
}

pub struct Inquest<'a> {
    pub site: Site<'a>,
    /// The setting that others are compared with, its result and its artifacts.
    pub base: Setting,
    pub baseline: &'a JobResult,
    pub reference: &'a Manifest,
    /// The CPU time of one trial.
    pub cost: Duration,
    pub movable: FactorSet,
    /// Factors already known to change the bytes or to break the build. Later trials hold them.
    pub settled: FactorSet,
    /// Factors that this build keeps from moving, each with the reason.
    pub hindered: BTreeMap<Factor, String>,
    /// Artifacts that differ for no known reason, and so can teach nothing more.
    pub unexplained: BTreeSet<String>,
    /// Findings that rest on replays, until whole trials bear them out.
    pub claims: Vec<Finding>,
    /// The last trial that differed, with the identities of the steps first claimed for it.
    pub last_witness: Option<(&'a Manifest, Vec<u64>)>,
    /// Whether every origin so far had its causes found by replay.
    pub origins_explained: bool,
    /// Agents whose results say nothing about the package.
    pub odd_agents: Vec<&'a str>,
    /// The alternate values that a trial has varied, with the baseline's bytes as its result.
    pub cleared_alternates: Vec<Setting>,
    /// The programs that were emulated in replays.
    pub emulated: BTreeSet<String>,
    pub study: CellStudy,
}

/// The cell's baseline. One that fails under the supervisor is tried without it before it counts as failed.
pub fn baseline<'a>(lab: &Lab<'a>, platform: Digest, cell: &Cell) -> Answer<(Trial, &'a JobResult)> {
    let mut site = Site::new(lab, platform, cell);
    let ask = |site: &Site| {
        let trial = site.trial(site.base(), 0);
        let job = crate::job::Job { platform, near: None, task: crate::job::Task::Trial(trial.clone()) };
        Ok((trial, lab.ask(job)?))
    };
    site.supervised = lab.platform(platform).can_supervise();
    let first = ask(&site)?;
    if !site.supervised || !matches!(first.1.outcome, Outcome::BuildFailed(_)) {
        return Ok(first);
    }
    site.supervised = false;
    let plain = ask(&site)?;
    Ok(if matches!(plain.1.outcome, Outcome::BuildFailed(_)) { first } else { plain })
}

/// Studies the bytes of one cell. `share` is the number of cells that split the budget.
pub fn bytes(lab: &Lab, platform: Digest, cell: &Cell, share: usize) -> Answer<CellStudy> {
    let mut site = Site::new(lab, platform, cell);
    site.supervised = lab.platform(platform).can_supervise();
    let (trial, result) = baseline(lab, platform, cell).inspect_err(|_| {
        let _ = site.build(second_setting(&site), 0);
    })?;
    site.supervised = trial.mode != crate::job::Mode::Unsupervised;
    let Some(reference) = result.manifest() else { return Ok(CellStudy::unbuilt(&result.outcome)) };
    let mut inquest = Inquest {
        base: site.base(),
        baseline: result,
        reference,
        cost: result.usage.cpu.max(Duration::from_millis(1)),
        movable: movable(&site),
        settled: FactorSet::NONE,
        hindered: BTreeMap::new(),
        unexplained: BTreeSet::new(),
        claims: Vec::new(),
        last_witness: None,
        origins_explained: true,
        odd_agents: Vec::new(),
        cleared_alternates: Vec::new(),
        emulated: BTreeSet::new(),
        study: CellStudy { built: true, ..CellStudy::default() },
        site,
    };
    inquest.run(share)?;
    Ok(inquest.conclude())
}

fn movable(site: &Site) -> FactorSet {
    let unavailable: FactorSet = site.lab.platform(site.platform).unavailable.keys().copied().collect();
    FactorSet::ALL - site.held() - unavailable - if site.supervised { FactorSet::NONE } else { FactorSet::SUPERVISED }
}

/// Everything moves at once but the CPU model, since emulation is slow and hides faults of the layout.
fn second_setting(site: &Site) -> Setting {
    first(site.base(), movable(site) - Factor::CpuModel, site.lab.study)
}

impl CellStudy {
    fn unbuilt(outcome: &Outcome) -> Self {
        let mut study = Self::default();
        match outcome {
            Outcome::BuildFailed(failure) => {
                study.gaps.extend(failure.hidden.iter().map(|text| Gap::HiddenInput { description: text.clone() }));
                study.failure = Some(failure.clone());
            }
            Outcome::NoArtifacts(message) => study.recipe_error = Some(message.clone()),
            other => study.gaps.push(Gap::from_outcome("the baseline", other)),
        }
        study
    }
}

impl<'a> Inquest<'a> {
    fn run(&mut self, share: usize) -> Answer<()> {
        let second = second_setting(&self.site);
        let earlier = self.earlier_settings();
        let _ = self.request_other_machines();
        let _ = super::all(earlier.iter().map(|setting| self.site.build(*setting, 0)));

        // With nothing to move, the second trial is the baseline again.
        let clean = self.examine(second, u32::from(second == self.base))?;
        self.study.clean_trials += u32::from(clean);
        for setting in earlier {
            self.examine(setting.taking(self.settled, &self.base), 0)?;
        }
        self.look(second, clean, share)?;
        self.retry_without_races()?;
        self.bear_out_claims()?;
        self.compare_machines()
    }

    fn earlier_settings(&self) -> Vec<Setting> {
        let exposures = self.site.lab.study.earlier.iter().filter(|exposure| exposure.cell == *self.site.cell);
        let settings = exposures.map(|exposure| self.base.taking(self.movable, &exposure.setting));
        settings.filter(|setting| *setting != self.base).collect()
    }

    /// Runs a trial, and follows up whatever it shows. Returns whether it gave the baseline's bytes.
    pub fn examine(&mut self, setting: Setting, repeat: u32) -> Answer<bool> {
        let result = self.site.build(setting, repeat)?;
        match &result.outcome {
            Outcome::Built(_) if self.changed(result).is_empty() => {
                self.note_cleared_alternates(&setting);
                return Ok(true);
            }
            Outcome::Built(_) => self.explain(setting, result)?,
            Outcome::BuildFailed(failure) => self.explain_failure(setting, failure)?,
            other => {
                let moved = setting.differences(&self.base);
                self.study.gaps.push(Gap::from_outcome(format!("the trial that moved {moved}"), other));
            }
        }
        Ok(false)
    }

    /// The artifacts in which a trial differs from the baseline, and that may still teach something.
    pub fn changed(&self, result: &JobResult) -> BTreeSet<String> {
        let builds = self.baseline.as_built().zip(result.as_built());
        let mut paths = builds.map(|(baseline, built)| baseline.list_differences(built)).unwrap_or_default();
        paths.retain(|path| !self.unexplained.contains(path));
        paths
    }

    /// The site of every search for a cause. All its runs are on the baseline's agent, so that a difference between
    /// agents cannot pass for a factor's.
    pub fn get_search_site(&self) -> Site<'a> {
        Site { only: Some(&self.baseline.agent), ..self.site.clone() }
    }

    /// Holds `factors` from now on. Holding `scheduling` takes a new baseline, which runs one task at a time.
    pub fn settle(&mut self, factors: FactorSet) -> Answer<()> {
        self.settled = self.settled | factors;
        if factors.contains(Factor::Scheduling) {
            let serial = self.base.with(Factor::Scheduling, Setting::SERIAL);
            let result = self.site.build(serial, 0)?;
            if let Some(reference) = result.manifest() {
                (self.base, self.baseline, self.reference) = (serial, result, reference);
            }
        }
        Ok(())
    }

    pub fn finding(&self, kind: FindingKind) -> Finding {
        Finding { kind, cell: self.site.cell.clone(), ..Finding::default() }
    }

    pub fn inquiry<'s>(&self, subject: &'s dyn super::subject::Subject, unusual: bool) -> Inquiry<'s> {
        Inquiry { subject, base: self.base, movable: self.movable, seed: self.site.lab.study.seed, unusual }
    }
}
