//! Something that can be run under any setting: a whole build, or one recorded step.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::lab::Pending;
use crate::Setting;
use crate::difference::Comparison;
use crate::outcome::UnseededInput;

/// Stands for all that one run made. It only steers the search: verdicts come from the hashes themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Output(u64);

impl Output {
    pub fn of(parts: impl IntoIterator<Item: Hash>) -> Self {
        let mut hasher = DefaultHasher::new();
        parts.into_iter().for_each(|part| part.hash(&mut hasher));
        Self(hasher.finish())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Pending,
    /// A run could not be used, or the allowance is spent.
    GaveUp,
}

impl From<Pending> for Stop {
    fn from(_: Pending) -> Self {
        Self::Pending
    }
}

/// Turns giving up into having no answer, and goes on waiting for what is pending.
pub fn attempt<T>(result: Result<T, Stop>) -> Result<Option<T>, Pending> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Stop::GaveUp) => Ok(None),
        Err(Stop::Pending) => Err(Pending),
    }
}

/// Both answers have been asked for before either is waited on.
pub fn both<A, B, E>(first: Result<A, E>, second: Result<B, E>) -> Result<(A, B), E> {
    Ok((first?, second?))
}

pub trait Subject {
    /// One run for each setting.
    fn outputs(&self, settings: &[Setting], repeat: u32) -> Result<Vec<Output>, Stop>;

    /// What differs inside the outputs of two settings.
    fn diff(&self, settings: [Setting; 2]) -> Result<&Comparison, Stop>;

    /// The likeliest input that a run under `setting` reads although no seed controls it.
    fn find_unseeded_input(&self, _setting: Setting) -> Result<Option<UnseededInput>, Stop> {
        Ok(None)
    }

    /// Whether the last of `settings` changes only bytes of the first one's output that the others change too.
    fn is_overlapping(&self, _settings: Vec<Setting>) -> Result<bool, Stop> {
        Ok(false)
    }

    /// The CPU time of one run.
    fn cost(&self) -> Duration;

    /// How many runs to wait for a difference to come again.
    fn patience(&self) -> u32;

    fn output(&self, setting: Setting, repeat: u32) -> Result<Output, Stop> {
        self.outputs(&[setting], repeat)?.pop().ok_or(Stop::GaveUp)
    }

    /// How many runs fit in `time`, up to `most`.
    fn runs_in(&self, time: Duration, most: u32) -> u32 {
        (time.div_duration_f64(self.cost()) as u32).min(most)
    }
}

/// The CPU time left for explaining one difference.
pub struct Allowance(Cell<Duration>);

impl Allowance {
    /// Enough for a few causes by whole trials, and for intermittent ones where trials are cheap.
    pub fn for_trials_costing(trial: Duration) -> Self {
        Self(Cell::new((trial * 48).max(Duration::from_secs(120))))
    }

    pub fn spend(&self, cost: Duration, runs: usize) -> Result<(), Stop> {
        self.0.set(self.0.get().checked_sub(cost.mul_f64(runs as f64)).ok_or(Stop::GaveUp)?);
        Ok(())
    }
}
