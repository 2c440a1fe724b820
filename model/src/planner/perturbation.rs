//! Drops the factors that change an output only by perturbing a random stream, a layout, a clock or a race.

use super::causes::{Causes, Inquiry, SPARE};
use super::lab::all;
use super::search::{Found, search};
use super::subject::{Stop, attempt, both};
use super::values::Purpose;
use crate::difference::{Class, Difference};
use crate::{Factor, FactorSet, Setting};

/// After this many draws, a hexadecimal digit that the draws reach has changed with a probability above 0.9999.
const OVERLAP_DRAW_COUNT: u32 = 4;

/// These change how many processes, threads, system calls and allocations a step has.
const EXECUTION_FACTORS: FactorSet = FactorSet::of(&[
    Factor::CpuModel,
    Factor::CpuCount,
    Factor::Scheduling,
    Factor::Shell,
    Factor::Filesystem,
    Factor::Resources,
]);
/// Generators such as libuuid's and OpenSSL's mix these into their seed.
const SEED_FACTORS: FactorSet =
    FactorSet::of(&[Factor::Aslr, Factor::Clock, Factor::Pid, Factor::User, Factor::Hostname]);

impl Inquiry<'_> {
    pub fn drop_perturbations(&self, causes: &mut Causes) -> Result<(), Stop> {
        for chance in [Factor::Aslr, Factor::Random] {
            attempt(self.sweep(chance, causes))?;
            self.discount(chance, FactorSet::ALL, causes, |set, causes| self.echoes(set, chance, causes))?;
        }
        for chance in [Factor::Random, Factor::Aslr, Factor::Clock, Factor::Pid] {
            if chance == Factor::Clock {
                attempt(self.sweep(chance, causes))?;
            }
            let suspects = if chance == Factor::Random { EXECUTION_FACTORS | SEED_FACTORS } else { EXECUTION_FACTORS };
            self.discount(chance, suspects, causes, |set, causes| self.overlaps(set, chance, causes))?;
        }
        attempt(self.sweep(Factor::Scheduling, causes))?;
        // Beside a race, any factor can seem to be a cause. The others stay open, for a trial that holds the race.
        let race = FactorSet::from(Factor::Scheduling);
        if causes.base.get(Factor::Scheduling) != Setting::SERIAL && causes.sets.contains(&race) {
            causes.sets = vec![race];
        }
        Ok(())
    }

    /// Whether `set` changes only bytes that draws of `chance` change too.
    fn overlaps(&self, set: FactorSet, chance: Factor, causes: &Causes) -> Result<bool, Stop> {
        let draws = self.draws(causes.base, chance.into(), Purpose::Sweep, 0..OVERLAP_DRAW_COUNT);
        let varied = [chance.into(), set].map(|factors| causes.base.taking(factors, &causes.moved));
        self.subject.is_overlapping([&[causes.base], &draws[..], &varied].concat())
    }

    /// A longer path or an emulator moves addresses too, and an emulator takes some of a program's random numbers. So
    /// before they are blamed, `chance` is tried by itself.
    fn sweep(&self, chance: Factor, causes: &mut Causes) -> Result<(), Stop> {
        let alone = FactorSet::from(chance);
        let doubtful = !(causes.factors() & (alone | Factor::CpuModel)).is_empty();
        let is_due = self.unusual && (chance == Factor::Aslr || causes.factors().contains(Factor::CpuModel));
        if !is_due || !self.movable.contains(chance) || causes.sets.contains(&alone) {
            return Ok(());
        }
        let runs = if doubtful { self.subject.runs_in(SPARE * 5, 60).max(3) } else { self.subject.runs_in(SPARE, 8) };
        let settings = self.draws(causes.base, alone, Purpose::Sweep, 0..runs);
        let reference = self.subject.output(causes.base, 0)?;
        let outputs = self.subject.outputs(&settings, 0)?;
        if let Some(index) = outputs.iter().position(|output| *output != reference)
            && match search(self.subject, causes.base, settings[index], &[])? {
                Found::Causes(sets) => !sets.is_empty(),
                // A race also shows while nothing is varied.
                Found::Noise => chance == Factor::Scheduling,
            }
        {
            let joint: FactorSet = causes.sets.extract_if(.., |set| set.contains(chance)).collect();
            causes.discounted = causes.discounted | (joint - alone);
            causes.sets.insert(0, alone);
            causes.moved = causes.moved.taking(alone, &settings[index]);
        }
        Ok(())
    }

    /// Where `chance` is a cause, drops the other causes among `suspects` for which `is_perturbation` holds.
    fn discount(
        &self,
        chance: Factor,
        suspects: FactorSet,
        causes: &mut Causes,
        is_perturbation: impl Fn(FactorSet, &Causes) -> Result<bool, Stop>,
    ) -> Result<(), Stop> {
        if !causes.sets.contains(&chance.into()) {
            return Ok(());
        }
        let is_suspect = |set: &FactorSet| *set != chance.into() && (*set - suspects).is_empty();
        let others: Vec<FactorSet> = causes.sets.iter().copied().filter(is_suspect).collect();
        let echoes = all(others.iter().map(|set| attempt(is_perturbation(*set, causes))))?;
        for (set, _) in others.into_iter().zip(echoes).filter(|(_, echoes)| *echoes == Some(true)) {
            causes.sets.retain(|other| *other != set);
            causes.discounted = causes.discounted | set;
        }
        Ok(())
    }

    /// Whether `set` changes the output only as another draw of `chance` would, by shifting addresses or hashes.
    fn echoes(&self, set: FactorSet, chance: Factor, causes: &Causes) -> Result<bool, Stop> {
        let (left, right): (Vec<_>, Vec<_>) = if set == Factor::CpuModel.into() {
            // The emulator has its own layout and its own share of random numbers,
            // so emulated is compared with emulated.
            let emulated = |model| vec![causes.base.with(Factor::CpuModel, model)];
            (emulated(Setting::FIRST), emulated(Setting::SECOND))
        } else {
            let held = self.draws(causes.base, chance.into(), Purpose::Sweep, 0..self.subject.runs_in(SPARE, 8).max(3));
            held.into_iter().map(|setting| (setting, setting.taking(set, &causes.moved))).unzip()
        };
        // Where it changes nothing but addresses, or an order that it has no say in, it has no fault of its own.
        let echo = |it: &Difference| match it.class {
            Class::Address => !set.contains(Factor::Aslr),
            class => class == Class::Order && (FactorSet::of(it.suspects()) & set).is_empty(),
        };
        let diff = attempt(self.subject.diff([left[0], right[0]]))?;
        if diff
            .is_some_and(|diff| diff.omitted == 0 && !diff.differences.is_empty() && diff.differences.iter().all(echo))
        {
            return Ok(true);
        }
        // A fault of its own shows whatever `chance` drew.
        let (left, right) = both(self.subject.outputs(&left, 0), self.subject.outputs(&right, 0))?;
        Ok(left.iter().zip(&right).any(|(left, right)| left == right))
    }
}
