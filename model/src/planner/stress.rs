//! Replays cheap and unusual steps under fresh seeds, to catch the faults that show once in many builds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::inquest::Inquest;
use super::lab::{Answer, all};
use super::looking::ENOUGH_RUNS;
use super::odds::rate_bound;
use super::site::Replays;
use super::subject::{Allowance, Output, attempt};
use super::values::{CHANCE, Purpose, fresh};
use crate::report::{Finding, Gap, Stressed};
use crate::step::Suspect;
use crate::{Factor, Setting};

/// Fewer runs than this are not worth a step's start.
const FEWEST_RUNS: u32 = 4;
/// A step's first run is a poor guide to its cost, so what a round leaves of the budget goes to another.
const ROUNDS: usize = 3;
/// How many differing replays of one step are tried as whole trials.
const CONFIRMATIONS: usize = 3;

/// The replays of one step.
pub struct Series<'a> {
    suspect: &'a Suspect,
    reference: Output,
    runs: u32,
    /// The settings under which its output was not the baseline's.
    witnesses: Vec<Setting>,
    pub cpu: Duration,
}

/// Gives each next run to the step where it is likeliest, for its cost, to be the first to show a fault.
/// `steps` are odds and costs. `runs` are those that each step has had, and come back with the new ones added.
fn allot(steps: &[(u32, Duration)], mut runs: Vec<u32>, mut budget: Duration, most_runs: u32) -> Vec<u32> {
    let offer = |index: usize, runs: u32| {
        let (odds, cost) = steps[index];
        // A one-in-twenty fault may still be hidden. Past the runs that it takes, ever rarer ones may be.
        let hidden = 0.95_f64.powi(runs.min(ENOUGH_RUNS) as i32) / (f64::from(runs) / f64::from(ENOUGH_RUNS)).max(1.0);
        // Positive numbers are in the order of their bits.
        ((f64::from(odds) * hidden / cost.as_secs_f64()).to_bits(), Reverse(index))
    };
    let mut offers: BinaryHeap<_> = (0..steps.len()).map(|index| offer(index, runs[index])).collect();
    while let Some((_, Reverse(index))) = offers.pop() {
        let more = if runs[index] == 0 { FEWEST_RUNS } else { 1 };
        if let Some(left) = budget.checked_sub(steps[index].1 * more).filter(|_| runs[index] + more <= most_runs) {
            (budget, runs[index]) = (left, runs[index] + more);
            offers.push(offer(index, runs[index]));
        }
    }
    runs
}

impl<'a> Inquest<'a> {
    pub fn stress(&self, candidates: &[&'a Suspect], budget: Duration, most_runs: u32) -> Answer<Vec<Series<'a>>> {
        let factors = self.movable & CHANCE;
        if factors.is_empty() {
            return Ok(Vec::new());
        }
        let allowance = Allowance::for_trials_costing(self.cost);
        let run = |suspect, settings: &[Setting]| {
            attempt(Replays { site: &self.site, suspect, allowance: &allowance }.runs(settings, 0))
        };
        let owed = |suspect: &Suspect| {
            let earlier = self.runs_owed().filter(|(step, _)| *step == Some(suspect.step.identity));
            earlier.map(|(_, runs)| runs).max().unwrap_or(0)
        };

        // One run of each step gives the output to compare with, and what a run really costs.
        let guesses: Vec<_> = candidates.iter().map(|suspect| (suspect.odds, suspect.cost())).collect();
        let chosen = candidates.iter().copied().zip(allot(&guesses, vec![0; guesses.len()], budget, most_runs));
        let chosen: Vec<&Suspect> = chosen.filter(|(it, runs)| *runs > 0 || owed(it) > 0).map(|(it, _)| it).collect();
        let firsts = all(chosen.iter().map(|suspect| run(suspect, &[self.base])))?;
        let begin = |(suspect, first): (_, Option<(Vec<Option<Output>>, _)>)| {
            let (outputs, cpu) = first?;
            Some(Series { suspect, reference: (*outputs.first()?)?, runs: 0, witnesses: Vec::new(), cpu })
        };
        let mut stressed: Vec<Series> = chosen.into_iter().zip(firsts).filter_map(begin).collect();
        let mut drawn = vec![0; stressed.len()];
        for _ in 0..ROUNDS {
            let cost =
                |(it, drawn): (&Series, &u32)| (it.suspect.odds, (it.cpu / (drawn + 1)).max(Duration::from_millis(1)));
            let costs: Vec<_> = stressed.iter().zip(&drawn).map(cost).collect();
            let left = budget.saturating_sub(stressed.iter().map(|series| series.cpu).sum());
            let allotted = allot(&costs, drawn.clone(), left, most_runs);
            all(stressed.iter_mut().zip(&mut drawn).zip(allotted).map(|((series, drawn), allotted)| {
                let draw = |draw| fresh(self.base, factors, self.site.lab.study.seed, Purpose::Stress, draw);
                let settings: Vec<Setting> = (*drawn..allotted.max(owed(series.suspect))).map(draw).collect();
                let (outputs, cpu) = run(series.suspect, &settings)?.unwrap_or_default();
                (*drawn, series.cpu) = (*drawn + settings.len() as u32, series.cpu + cpu);
                for (setting, output) in settings.into_iter().zip(outputs).filter(|(_, output)| output.is_some()) {
                    series.runs += 1;
                    series.witnesses.extend((output != Some(series.reference)).then_some(setting));
                }
                Ok(())
            }))?;
        }
        Ok(stressed)
    }

    pub fn follow_up(&mut self, stressed: Vec<Series<'a>>) -> Answer<()> {
        for series in stressed.into_iter().filter(|series| series.runs > 0) {
            let step = &series.suspect.step;
            if series.witnesses.is_empty() {
                let (runs, rate_bound) = (series.runs, rate_bound(series.runs));
                self.study.stressed.push(Stressed { step: step.clone(), runs, rate_bound });
            } else if !self.claims.iter().any(|claim| claim.step.as_ref() == Some(step)) && !self.confirm(&series)? {
                self.study.gaps.push(Gap::UnconfirmedReplays {
                    program: step.program.clone(),
                    differing_count: series.witnesses.len() as u32,
                    run_count: series.runs,
                });
            }
        }
        Ok(())
    }

    /// Whether a whole trial showed what the step's other output does to the artifacts.
    fn confirm(&mut self, series: &Series<'a>) -> Answer<bool> {
        let suspect = series.suspect;
        for witness in series.witnesses.iter().take(CONFIRMATIONS) {
            let witness = self.base.taking(self.movable & CHANCE, witness);
            let found = self.replay_origin(suspect, witness, &[Factor::Aslr, Factor::Random])?;
            let setting =
                found.as_ref().map_or(witness, |(_, causes)| self.base.taking(causes.factors(), &causes.moved));
            let result = self.site.build(setting, 0)?;
            let Some(analysed) = self.analyse(setting, result)? else {
                self.examine(setting, 0)?;
                return Ok(true);
            };
            // If the cause changes the output of every replay, it changed it in the whole trial too.
            let is_certain = found.is_some() && series.witnesses.len() == series.runs as usize;
            let mut involved = analysed.origins.iter().chain(&analysed.followers);
            match (found, involved.find(|other| other.step.identity == suspect.step.identity)) {
                (Some((finding, causes)), Some(reaching)) => {
                    let artifacts = reaching.artifacts.clone();
                    let diff = self.compare_with(setting, result)?.map(|comparison| comparison.about(&artifacts));
                    self.claim(Finding { artifacts, diff, ..finding });
                    self.settle(causes.factors())?;
                    return Ok(true);
                }
                _ if !self.examine(setting, 0)? => return Ok(true),
                _ if is_certain || analysed.diverged.contains(&suspect.step.identity) => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dear_step_does_not_starve_the_cheap_ones() {
        let ms = Duration::from_millis;
        let steps = [(12, ms(500)), (4, ms(5)), (1, ms(900))];
        assert_eq!(allot(&steps, vec![0; 3], ms(5000), 90), [9, 90, 0]);
    }

    #[test]
    fn a_script_that_costs_three_times_as_much_gets_nearly_as_many_runs() {
        let steps = [5, 15].map(|cost| (4, Duration::from_millis(cost)));
        assert_eq!(allot(&steps, vec![0; 2], Duration::from_millis(1400), 90), [88, 64]);
    }
}
