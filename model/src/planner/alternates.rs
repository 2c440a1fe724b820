//! The classes of value that the second trial cannot take, because a factor has one value at a time or because the
//! value breaks many builds. A pass tries them all, however long the build is: by replays, or else by whole trials.

use std::time::Duration;

use super::inquest::Inquest;
use super::lab::Answer;
use crate::step::{Analysed, Suspect};
use crate::{Factor, Setting};

/// Each row is varied together. The zones are -12:00, where the date is earlier than in UTC, and -09:30.
const ALTERNATES: [&[(Factor, u32)]; 2] = [
    &[
        (Factor::Locale, Setting::LATIN1_LOCALE),
        (Factor::Timezone, Setting::SECOND),
        (Factor::CpuCount, Setting::encode_parameter(1)),
        (Factor::Shell, Setting::SECOND),
    ],
    &[(Factor::Locale, Setting::NO_LOCALE), (Factor::Timezone, 3)],
];

impl Inquest<'_> {
    /// The base setting with each row of alternate values that no trial has cleared.
    pub fn list_alternates(&self) -> Vec<Setting> {
        let open = self.movable - self.settled;
        let apply = |row: &[(Factor, u32)]| {
            let values = row.iter().filter(|(factor, _)| open.contains(*factor));
            values.fold(self.base, |setting, (factor, value)| setting.with(*factor, *value))
        };
        let is_pending = |setting: &Setting| *setting != self.base && !self.cleared_alternates.contains(setting);
        ALTERNATES.into_iter().map(apply).filter(is_pending).collect()
    }

    /// `setting`, with the values of the pending alternate number `index` if there is one.
    pub fn add_alternate(&self, setting: Setting, index: usize) -> Setting {
        let alternates = self.list_alternates();
        alternates.get(index).map_or(setting, |values| setting.taking(values.differences(&self.base), values))
    }

    /// A trial under `setting` gave the baseline's bytes.
    pub fn note_cleared_alternates(&mut self, setting: &Setting) {
        let mut alternates = self.list_alternates();
        alternates.retain(|values| self.base.taking(values.differences(&self.base), setting) == *values);
        self.cleared_alternates.extend(alternates);
    }

    /// How many further trials it takes to cover every value, given that the budget pays for `trial_count`.
    pub fn cover_alternates(&mut self, analysed: Option<&Analysed>, trial_count: u32) -> Answer<u32> {
        let umask_count = match (self.movable - self.settled).contains(Factor::Umask) {
            true => self.site.lab.study.recipe.umasks.len().saturating_sub(1) as u32,
            false => 0,
        };
        let (trial_count, alternates) = (trial_count.max(umask_count), self.list_alternates());
        let alternate_count = alternates.len() as u32;
        if trial_count >= alternate_count {
            return Ok(trial_count);
        }
        if let Some(readers) = analysed.and_then(|analysed| analysed.value_readers.as_ref()) {
            let steps: Vec<&Suspect> = readers.iter().collect();
            let replay_cost = steps.iter().map(|step| step.cost()).sum::<Duration>() * (alternate_count + 1);
            if replay_cost < self.cost * (alternate_count - trial_count)
                && self.clear_by_replays(&steps, &alternates)?.0
            {
                return Ok(trial_count);
            }
        }
        Ok(alternate_count)
    }
}
