//! Spends the budget on finding the faults that two trials can miss.

use std::time::Duration;

use super::inquest::Inquest;
use super::lab::{Answer, all};
use super::odds::runs_to_see;
use super::values::{CHANCE, Purpose, first, fresh, get_umask};
use crate::report::FindingKind;
use crate::step::{StepKind, Suspect};
use crate::study::Effort;
use crate::{Factor, Setting};

const LEAST_BUDGET: Duration = Duration::from_secs(5);
/// At the default budget, runs stop here: they catch a one-in-twenty fault 99 times in 100.
pub const ENOUGH_RUNS: u32 = 90;
/// However large the budget, so that a report stays readable.
pub const MOST_RUNS: u32 = 1000;

impl Inquest<'_> {
    pub fn look(&mut self, second: Setting, second_was_clean: bool, share: usize) -> Answer<()> {
        let uncleared = self.uncleared(second_was_clean);
        let (budget, most_runs) = match self.site.lab.study.effort {
            Effort::Trials(trials) => {
                self.clear_by_trials(uncleared)?;
                return self.further_trials(trials.saturating_sub(2 + u32::from(!uncleared.is_empty())));
            }
            Effort::Default => (self.cost.max(LEAST_BUDGET / share.max(1) as u32), ENOUGH_RUNS),
            Effort::Budget(budget) => (budget / share.max(1) as u32, MOST_RUNS),
        };
        // A whole trial is the surer way to clear factors, and is taken where it leaves most of the budget.
        let by_trial = self.cost * 3 <= budget;
        if by_trial {
            self.request_clearing(uncleared);
        }
        let analysed = self.analyse(second, self.site.build(second, u32::from(second == self.site.base()))?)?;
        let mut spent = Duration::ZERO;
        let mut cleared = uncleared.is_empty();
        if !cleared
            && !by_trial
            && let Some(steps) = analysed.and_then(|analysed| self.stand_ins(analysed))
        {
            (cleared, spent) = self.clear_by_replays(&steps, &[first(self.base, uncleared, self.site.lab.study)])?;
        }
        if !cleared && by_trial {
            spent += self.cost;
        }

        // Once the verdict is in, the default budget goes only where a second fault is likely: the package's own code.
        let frugal = self.site.lab.study.effort == Effort::Default;
        let mut candidates: Vec<&Suspect> = analysed.iter().flat_map(|analysed| &analysed.candidates).collect();
        candidates.retain(|suspect| !(frugal && self.has_findings() && suspect.kind == StepKind::Unusual));
        let stressed = self.stress(&candidates, budget.saturating_sub(spent), most_runs);
        if !cleared {
            self.clear_by_trials(uncleared)?;
        }
        let stressed = stressed?;
        spent += stressed.iter().map(|series| series.cpu).sum();
        self.follow_up(stressed)?;
        if frugal && self.has_findings() {
            return Ok(());
        }
        let trial_count = (budget.saturating_sub(spent).div_duration_f64(self.cost) as u32).min(most_runs - 1);
        let trial_count = self.cover_alternates(analysed, trial_count)?;
        self.further_trials(trial_count)
    }

    fn has_findings(&self) -> bool {
        !self.claims.is_empty() || self.study.findings.iter().any(|finding| finding.kind == FindingKind::Unstable)
    }

    fn request_clearing(&self, factors: crate::FactorSet) {
        if !factors.is_empty() && !self.site.lab.study.emulate_everything {
            let _ = self.site.build(self.clearing(factors), 0);
        }
    }

    /// Runs `count` trials under fresh values, or as many as an earlier finding needs before it counts as fixed.
    fn further_trials(&mut self, count: u32) -> Answer<()> {
        let count = count.max(self.trials_owed());
        let factors = self.movable - self.settled - Factor::CpuModel;
        let (site, base) = (self.site.clone(), self.base);
        let trial = |draw| {
            let setting = fresh(base, factors, site.lab.study.seed, Purpose::Trial, draw);
            let umask = setting.with(Factor::Umask, get_umask(site.lab.study, draw));
            let setting = self.add_alternate(setting.taking(factors & Factor::Umask, &umask), draw as usize - 1);
            (setting, if factors.is_empty() { draw + 1 } else { 0 })
        };
        let trials: Vec<(Setting, u32)> = (1..=count).map(trial).collect();
        let results = all(trials.iter().map(|(setting, repeat)| site.build(*setting, *repeat)))?;
        for ((setting, repeat), result) in trials.into_iter().zip(results) {
            let moves_a_cause = !(factors & self.settled).is_empty();
            let known =
                |path: &String| self.claims.iter().chain(&self.study.findings).any(|it| it.artifacts.contains(path));
            if moves_a_cause && self.changed(result).iter().all(known) || self.study.gaps.len() > 2 {
                continue;
            }
            self.study.clean_trials += u32::from(self.examine(setting, repeat)?);
        }
        Ok(())
    }

    /// The runs that it takes to say that an earlier fault of this rate is gone, by the step at fault.
    pub fn runs_owed(&self) -> impl Iterator<Item = (Option<u64>, u32)> {
        let by_chance = |setting: &Setting| !(setting.differences(&Setting::BASELINE) & CHANCE).is_empty();
        (self.site.lab.study.earlier.iter())
            .filter(move |exposure| exposure.cell == *self.site.cell && by_chance(&exposure.setting))
            .map(|exposure| (exposure.step, runs_to_see(exposure.rate.max(0.01), 0.05)))
    }

    fn trials_owed(&self) -> u32 {
        if self.has_findings() {
            return 0;
        }
        let paid = |step, runs| self.study.stressed.iter().any(|it| Some(it.step.identity) == step && it.runs >= runs);
        let owed = self.runs_owed().filter(|(step, runs)| !paid(*step, *runs)).map(|(_, runs)| runs).max();
        owed.unwrap_or(0).saturating_sub(self.study.clean_trials)
    }
}
