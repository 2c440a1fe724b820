//! Shows that nothing but the known causes changes the bytes, and moves the CPU model on the way.

use std::time::Duration;

use super::inquest::Inquest;
use super::lab::{Answer, all};
use super::values::first;
use crate::job::{Aim, Replay};
use crate::outcome::Replayed;
use crate::report::{Finding, FindingKind};
use crate::step::{Analysed, Suspect};
use crate::{Factor, FactorSet, Setting};

impl<'a> Inquest<'a> {
    /// The factors that no clean trial has moved yet.
    pub fn uncleared(&self, second_was_clean: bool) -> FactorSet {
        (if second_was_clean { self.movable & Factor::CpuModel } else { self.movable }) - self.settled
    }

    /// The trial that clears `factors`. Where only the CPU model is left, it takes alternate values along.
    pub fn clearing(&self, factors: FactorSet) -> Setting {
        let setting = first(self.base, factors, self.site.lab.study);
        if factors == Factor::CpuModel.into() { self.add_alternate(setting, 0) } else { setting }
    }

    /// Moves `factors` in whole trials, less those found to be causes, until one gives the baseline's bytes.
    pub fn clear_by_trials(&mut self, factors: FactorSet) -> Answer<()> {
        // Emulating every program would hide the faults of the layout, so then the CPU model moves by itself.
        let alone = if self.site.lab.study.emulate_everything { factors & Factor::CpuModel } else { FactorSet::NONE };
        for group in [factors - alone, alone] {
            while !(group - self.settled).is_empty() {
                let progress = |inquest: &Self| (inquest.settled, inquest.unexplained.len(), inquest.site.only);
                let before = progress(self);
                if self.examine(self.clearing(group - self.settled), 0)? || progress(self) == before {
                    break;
                }
            }
        }
        Ok(())
    }

    /// A race can pass for any factor. So once one is known, whatever was blamed for the same artifacts while it was
    /// running free is tried again with one task at a time.
    pub fn retry_without_races(&mut self) -> Answer<()> {
        let is_race = |finding: &Finding| finding.factors.contains(Factor::Scheduling);
        let races = self.claims.iter().chain(&self.study.findings).filter(|finding| is_race(finding));
        let racy: Vec<String> = races.flat_map(|finding| finding.artifacts.clone()).collect();
        let doubtful = |finding: &mut Finding| {
            let ran_free = finding.setting.is_some_and(|setting| setting.get(Factor::Scheduling) != Setting::SERIAL);
            ran_free && !is_race(finding) && finding.artifacts.iter().all(|path| racy.contains(path))
        };
        let unstable = |finding: &mut Finding| finding.kind == FindingKind::Unstable && doubtful(finding);
        let withdrawn = self.claims.extract_if(.., doubtful).chain(self.study.findings.extract_if(.., unstable));
        let factors: FactorSet = withdrawn.map(|finding| finding.factors).collect();
        self.settled = self.settled - factors;
        self.clear_by_trials(factors)
    }

    /// The steps whose replays can stand in for a whole trial, if they cost well under one.
    pub fn stand_ins<'s>(&self, analysed: &'s Analysed) -> Option<Vec<&'s Suspect>> {
        let mut steps: Vec<&Suspect> = analysed.followers.iter().collect();
        if self.movable.contains(Factor::CpuModel) {
            steps.extend(&analysed.cpu_readers);
        }
        let cost: Duration = steps.iter().map(|step| step.cost() * 2).sum();
        let usable = analysed.complete
            && self.origins_explained
            && self.study.findings.is_empty()
            && !self.site.lab.study.emulate_everything
            && steps.iter().all(|step| step.recording.is_some());
        // Scripts meet the CPU in libc's mathematics.
        steps.extend(analysed.candidates.iter().filter(|step| step.cost() * 200 < self.cost));
        (usable && cost * 2 < self.cost).then_some(steps)
    }

    /// Whether each of `steps` gives the base's output under all `varied` settings. Also returns the CPU time taken.
    pub fn clear_by_replays(&mut self, steps: &[&Suspect], varied: &[Setting]) -> Answer<(bool, Duration)> {
        let (mut is_stable, mut spent) = (true, Duration::ZERO);
        for comparison in all(steps.iter().map(|step| self.compare_replays(step, varied)))? {
            let Some((is_step_stable, replayed, cpu)) = comparison else { return Ok((false, spent)) };
            is_stable &= is_step_stable;
            spent += cpu;
            self.emulated.extend(replayed.emulated.iter().cloned());
        }
        Ok((is_stable, spent))
    }

    /// Whether `step` gives the base's output under all `varied` settings, with the replays and their CPU time.
    /// None if it cannot be replayed.
    pub fn compare_replays(
        &self,
        step: &Suspect,
        varied: &[Setting],
    ) -> Answer<Option<(bool, &'a Replayed, Duration)>> {
        let Some(recording) = step.recording else { return Ok(None) };
        let settings = [&[self.base], varied].concat();
        let replays = self.site.replay(Replay { recording, settings, repeat: 0, aim: Aim::Hashes })?;
        Ok(replays.map(|(it, cpu)| (it.runs.len() == varied.len() + 1 && it.is_stable(step.exit), it, cpu)))
    }
}
