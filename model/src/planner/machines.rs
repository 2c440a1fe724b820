//! Tells the machine's doing from the package's: equal settings on other agents and other classes of machine.

use std::collections::BTreeSet;

use super::inquest::Inquest;
use super::lab::{Answer, all};
use super::site::Site;
use super::subject::both;
use crate::job::Task;
use crate::outcome::{JobResult, Manifest, Outcome, differing};
use crate::platform::Machine;
use crate::report::{Finding, FindingKind, Gap};
use crate::{Factor, FactorSet, Setting};

const MOST_OTHER_CLASSES: usize = 2;
/// Equal runs on each side before a difference is put down to the side, and not to chance.
const REPEATS: u32 = 3;

fn describe(machine: &Machine) -> String {
    format!("{} (Linux {})", machine.cpu_model, machine.kernel)
}

/// The artifacts on which each side always agrees with itself, and never with the other.
fn parted(left: &[&JobResult], right: &[&JobResult]) -> BTreeSet<String> {
    let manifests = |side: &[&JobResult]| side.iter().map(|it| it.manifest().cloned()).collect::<Option<Vec<_>>>();
    let (Some(left), Some(right)) = (manifests(left), manifests(right)) else { return BTreeSet::new() };
    let steady = |side: &[Manifest], path: &String| side.iter().all(|it| it.get(path) == side[0].get(path));
    differing(&left[0], &right[0]).into_iter().filter(|path| steady(&left, path) && steady(&right, path)).collect()
}

impl<'a> Inquest<'a> {
    /// Whether the agent of a differing trial gives other bytes than the baseline's agent even under equal settings.
    /// If so, the study keeps to the baseline's agent from here on.
    pub fn is_odd_agent(&mut self, result: &'a JobResult) -> Answer<bool> {
        let (home, other) = (self.baseline.agent.as_str(), result.agent.as_str());
        if home == other || self.odd_agents.contains(&other) {
            return Ok(home != other);
        }
        let on = |agent, repeat| self.site.ask(Task::Trial(self.site.trial(self.base, repeat)), Some(agent));
        if self.changed(on(other, 1)?).is_empty() {
            return Ok(false);
        }
        // A race comes out alike on one agent more often than chance would have it, so it is held here.
        let serial = self.movable.contains(Factor::Scheduling);
        let setting = if serial { self.base.with(Factor::Scheduling, Setting::SERIAL) } else { self.base };
        let runs = |agent| {
            all((1..=REPEATS).map(|repeat| self.site.ask(Task::Trial(self.site.trial(setting, repeat)), Some(agent))))
        };
        let (here, there) = both(runs(home), runs(other))?;
        let is_equal = |left: &JobResult, right: &JobResult| {
            left.as_built().zip(right.as_built()).is_some_and(|(left, right)| left.list_differences(right).is_empty())
        };
        let is_steady =
            |runs: &[&JobResult], agent| runs.iter().all(|run| run.agent == agent && is_equal(run, runs[0]));
        if !is_steady(&here, home) || there.iter().any(|run| run.agent != other || is_equal(run, here[0])) {
            return Ok(false);
        }
        // Two agents cannot show which of them is faulty, or whether the package reads something of its host.
        let on_platform = self.site.lab.records.iter().filter(|record| record.job.platform == self.site.platform);
        let third = on_platform.map(|record| record.result.agent.as_str()).find(|agent| ![home, other].contains(agent));
        if third.is_none() {
            // The planner knows an agent only by its records. Any agent may take these runs.
            let repeats = REPEATS + 1..=2 * REPEATS;
            all(repeats.map(|repeat| self.site.ask(Task::Trial(self.site.trial(setting, repeat)), None)))?;
        }
        let control =
            third.map(|agent| self.site.ask(Task::Trial(self.site.trial(setting, 1)), Some(agent))).transpose()?;
        let finding = match control.filter(|run| Some(run.agent.as_str()) == third) {
            Some(control) if is_equal(control, here[0]) => Some((FindingKind::Agent, [home, other])),
            Some(control) if is_equal(control, there[0]) => Some((FindingKind::Agent, [other, home])),
            _ => is_steady(&there, other).then_some((FindingKind::Machine, [home, other])),
        };
        if let Some((kind, agents)) = finding {
            self.study.findings.push(Finding {
                artifacts: self.changed(there[0]).into_iter().collect(),
                machines: agents.map(str::to_owned).into(),
                diff: self.compare_with(self.base, there[0])?.cloned(),
                ..self.finding(kind)
            });
        }
        self.odd_agents.push(other);
        self.site.only = Some(home);
        Ok(true)
    }

    /// The same cell on other classes of machine with the same root.
    fn other_sites(&self) -> Vec<Site<'a>> {
        let lab = self.site.lab;
        let home = lab.platform(self.site.platform);
        if self.site.held().contains(Factor::CpuModel) {
            return Vec::new();
        }
        let mut classes = vec![&home.machine];
        let mut sites = Vec::new();
        for (id, platform) in &lab.platforms {
            let alike = platform.root == home.root
                && platform.machine.architecture == home.machine.architecture
                && platform.can_supervise() == home.can_supervise()
                && (self.site.cell.0.is_empty() || platform.equipment == home.equipment);
            if alike && !classes.contains(&&platform.machine) && sites.len() < MOST_OTHER_CLASSES {
                classes.push(&platform.machine);
                sites.push(Site { platform: *id, only: None, ..self.site.clone() });
            }
        }
        sites
    }

    pub fn request_other_machines(&self) -> Answer<Vec<&'a JobResult>> {
        all(self.other_sites().iter().map(|site| site.build(self.base, 1)))
    }

    pub fn compare_machines(&mut self) -> Answer<()> {
        for (site, result) in self.other_sites().into_iter().zip(self.request_other_machines()?) {
            let name = describe(&site.lab.platform(site.platform).machine);
            let machines = vec![describe(&site.lab.platform(self.site.platform).machine), name.clone()];
            match &result.outcome {
                Outcome::Built(_) if self.changed(result).is_empty() => {
                    self.study.notes.push(format!("equal settings gave the same bytes on {name}"));
                }
                Outcome::Built(_) => {
                    let finding = Finding { machines, ..self.narrow(&site, result)? };
                    self.study.findings.push(finding);
                }
                Outcome::BuildFailed(failure) => {
                    let failure = Some(failure.clone());
                    self.study.findings.push(Finding { machines, failure, ..self.finding(FindingKind::Fragile) });
                }
                other => self.study.gaps.push(Gap::from_outcome(format!("the trial on {name}"), other)),
            }
        }
        Ok(())
    }

    /// The CPU model is the cause if the two machines agree once both emulate the same one.
    fn narrow(&self, site: &Site<'a>, result: &JobResult) -> Answer<Finding> {
        let runs = |site: &Site<'a>| all((1..=REPEATS).map(|repeat| site.build(self.base, repeat)));
        let (here, there) = both(runs(&self.site), runs(site))?;
        let artifacts = parted(&here, &there);
        let finding = Finding {
            diff: self.compare_with(self.base, result)?.cloned(),
            setting: Some(self.base),
            ..self.finding(FindingKind::Machine)
        };
        if artifacts.is_empty() {
            return Ok(Finding {
                kind: FindingKind::Unstable,
                artifacts: self.changed(result).into_iter().collect(),
                ..finding
            });
        }
        let mut factors = FactorSet::NONE;
        if self.movable.contains(Factor::CpuModel)
            && !site.lab.platform(site.platform).unavailable.contains_key(&Factor::CpuModel)
        {
            let emulated = self.base.with(Factor::CpuModel, Setting::FIRST);
            let (here, there) = both(self.site.build(emulated, 0), site.build(emulated, 1))?;
            if here
                .manifest()
                .zip(there.manifest())
                .is_some_and(|(here, there)| differing(here, there).is_disjoint(&artifacts))
            {
                factors = Factor::CpuModel.into();
            }
        }
        Ok(Finding { artifacts: artifacts.into_iter().collect(), factors, ..finding })
    }
}
