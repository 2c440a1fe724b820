//! Why a subject's output changes, and how often.

use std::collections::BTreeMap;
use std::time::Duration;

use super::search::{Found, search};
use super::subject::{Output, Stop, Subject, both};
use super::values::{CHANCE, Purpose, fresh};
use crate::outcome::UnseededInput;
use crate::{Factor, FactorSet, Setting};

/// What may be spent on a question that only sharpens an answer.
pub const SPARE: Duration = Duration::from_millis(400);

pub struct Inquiry<'a> {
    pub subject: &'a dyn Subject,
    pub base: Setting,
    pub movable: FactorSet,
    pub seed: u64,
    /// Whether the subject runs code that few have run, which may well depend on its addresses.
    pub unusual: bool,
}

#[derive(Clone, Debug)]
pub struct Causes {
    /// Each is enough on its own.
    pub sets: Vec<FactorSet>,
    /// Factors that changed the output only by shifting addresses or hashes, which is another factor's fault.
    pub discounted: FactorSet,
    /// A setting under which the output is steady.
    pub base: Setting,
    /// `base` with the causes moved.
    pub moved: Setting,
    /// Set if no setting makes the output steady. The one cause is then this input's factor.
    pub unseeded_input: Option<UnseededInput>,
}

impl Causes {
    pub fn factors(&self) -> FactorSet {
        self.sets.iter().copied().collect()
    }

    pub fn together(&self) -> bool {
        matches!(self.sets[..], [only] if only.len() > 1)
    }
}

impl Inquiry<'_> {
    /// Gives up unless some factor is shown to be a cause.
    pub fn causes(&self, witness: Setting, hints: &[Factor]) -> Result<Causes, Stop> {
        let mut base = self.base;
        let mut found = search(self.subject, base, witness, hints)?;
        if matches!(found, Found::Noise) && self.movable.contains(Factor::Scheduling) {
            // What survives equal settings may be a race, which one task at a time would remove.
            base = base.with(Factor::Scheduling, Setting::SERIAL);
            found = search(self.subject, base, witness, &[&[Factor::Scheduling], hints].concat())?;
        }
        let Found::Causes(mut sets) = found else { return self.attribute_noise() };
        // The race has shown with all else held, so a factor that seems to be needed beside it had mere luck.
        if let Some(race) = sets.iter_mut().find(|set| base != self.base && set.contains(Factor::Scheduling)) {
            *race = Factor::Scheduling.into();
        }
        if sets.is_empty() {
            return Err(Stop::GaveUp);
        }
        let mut causes = Causes { sets, discounted: FactorSet::NONE, base, moved: witness, unseeded_input: None };
        self.drop_perturbations(&mut causes)?;
        causes.moved = base.taking(causes.factors(), &causes.moved);
        Ok(causes)
    }

    /// Attributes a difference that survives equal settings to what the subject read.
    fn attribute_noise(&self) -> Result<Causes, Stop> {
        let input = self.subject.find_unseeded_input(self.base)?.ok_or(Stop::GaveUp)?;
        let (base, factor) = (self.base, input.get_factor());
        let moved = if self.movable.contains(factor) { base.with(factor, Setting::FIRST) } else { base };
        Ok(Causes { sets: vec![factor.into()], discounted: FactorSet::NONE, base, moved, unseeded_input: Some(input) })
    }

    /// The share of runs that differ from the commonest output when the causes move, and the number of runs.
    pub fn rate(&self, causes: &Causes) -> Result<(f64, u32), Stop> {
        let by_chance = !(causes.factors() & CHANCE).is_empty();
        let draw = |draws| {
            let settings = self.draws(causes.moved, causes.factors() - Factor::CpuModel, Purpose::Rate, draws);
            self.subject.outputs(&settings, 0)
        };
        let few = if by_chance {
            self.subject.runs_in(SPARE, 8).max(self.subject.runs_in(SPARE * 10, 4))
        } else {
            self.subject.runs_in(SPARE / 4, 4)
        };
        if by_chance && few < 2 {
            return Err(Stop::GaveUp);
        }
        let known = both(self.subject.output(causes.base, 0), self.subject.output(causes.moved, 0));
        let ((reference, moved), mut outputs) = both(known, draw(0..few))?;
        if !by_chance {
            // Values such as a host name are chosen to be unlike the baseline's, whose output is the usual one.
            outputs.push(moved);
            let differing = outputs.iter().filter(|output| **output != reference).count().max(1);
            return Ok((differing as f64 / outputs.len() as f64, outputs.len() as u32));
        }
        if commonest(&outputs) > 1 {
            outputs.extend(draw(few..self.subject.runs_in(SPARE * 3, 98))?);
        }
        outputs.extend([reference, moved]);
        let agreeing = Some(commonest(&outputs)).filter(|count| *count > 1).unwrap_or(0);
        Ok(((outputs.len() - agreeing).max(1) as f64 / outputs.len() as f64, outputs.len() as u32))
    }

    pub fn draws(
        &self,
        base: Setting,
        factors: FactorSet,
        purpose: Purpose,
        draws: std::ops::Range<u32>,
    ) -> Vec<Setting> {
        draws.map(|draw| fresh(base, factors, self.seed, purpose, draw)).collect()
    }
}

fn commonest(outputs: &[Output]) -> usize {
    let mut counts = BTreeMap::new();
    outputs.iter().for_each(|output| *counts.entry(output).or_insert(0) += 1);
    counts.into_values().max().unwrap_or(0)
}
