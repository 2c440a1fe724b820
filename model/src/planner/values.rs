//! Which values the factors take in an experiment.

use crate::calendar::find_distinct_day;
use crate::setting::mix;
use crate::study::Study;
use crate::{Factor, FactorSet, Setting};

/// The factors that the world draws anew for every build, so that their faults may show only sometimes.
pub const CHANCE: FactorSet =
    FactorSet::of(&[Factor::Aslr, Factor::Random, Factor::FileOrder, Factor::Scheduling, Factor::Pid, Factor::Clock]);

/// Keeps the draws for one purpose apart from those for another.
#[derive(Clone, Copy)]
pub enum Purpose {
    Trial,
    Stress,
    Sweep,
    Rate,
}

/// Differs from the baseline's 022 in both directions: it adds a permission for the group, and removes those of others.
const FIRST_UMASK: u32 = 0o007;

/// `base` with `factors` at the values most likely to expose a fault.
pub fn first(base: Setting, factors: FactorSet, study: &Study) -> Setting {
    // No layout or random seed exposes more than another, so those two follow the study's seed.
    let drawn = fresh(base, factors, study.seed, Purpose::Trial, 0);
    let get_value = |factor| match (factor, study.recipe.clock_ahead) {
        (Factor::Aslr | Factor::Random, _) => drawn.get(factor),
        (Factor::Umask, _) => get_umask(study, 0),
        (Factor::Clock, Some(ahead)) => Setting::encode_parameter(find_distinct_day(study.epoch, ahead.days)),
        _ => Setting::FIRST,
    };
    factors.iter().fold(base, |setting, factor| setting.with(factor, get_value(factor)))
}

/// The value of `umask` in the varied trial number `index`. The masks take turns, so no verdict depends on the seed.
pub fn get_umask(study: &Study, index: u32) -> u32 {
    match &study.recipe.umasks[..] {
        [] if index == 0 => Setting::encode_umask(FIRST_UMASK),
        [] => Setting::SECOND + index,
        masks => Setting::encode_umask(masks[index as usize % masks.len()].0),
    }
}

/// `base` with `factors` at the values of one draw.
pub fn fresh(base: Setting, factors: FactorSet, seed: u64, purpose: Purpose, draw: u32) -> Setting {
    let seed = mix(mix(seed, purpose as u64), draw.into());
    // The range leaves out the numbers that have a meaning of their own.
    let value = |factor| 2 + (mix(seed, factor as u64) % (1 << 31)) as u32;
    factors.iter().fold(base, |setting, factor| setting.with(factor, value(factor)))
}
