//! Explains a trial that fails although the baseline builds.

use super::inquest::Inquest;
use super::lab::Answer;
use super::search::{Found, search};
use super::site::{Trials, Watch};
use super::subject::{Allowance, Stop, Subject, attempt};
use crate::calendar::{DEFAULT_DAYS_AHEAD, MAX_SEEDED_EXTRA_DAYS, add_days, find_distinct_day};
use crate::outcome::{Failure, Outcome};
use crate::report::{Finding, FindingKind, Gap};
use crate::{Factor, Setting};

/// `find_distinct_day` adds fewer days than this.
const MAX_ADJUSTMENT_DAYS: u32 = 35;

impl Gap {
    pub(super) fn from_failure(failure: &Failure) -> Self {
        Self::IntermittentFailure {
            exit: failure.exit,
            last_log_line: failure.log_tail.last().cloned().unwrap_or_default(),
        }
    }
}

impl Inquest<'_> {
    pub fn explain_failure(&mut self, setting: Setting, failure: &Failure) -> Answer<()> {
        let (site, allowance) = (self.get_search_site(), Allowance::for_trials_costing(self.cost));
        let trials = Trials { site: &site, watch: Watch::Success, cost: self.cost, allowance: &allowance };
        let sets = match attempt(search(&trials, self.base, setting, &[Factor::Clock, Factor::Umask]))? {
            Some(Found::Causes(sets)) if !sets.is_empty() => sets,
            _ => {
                self.study.gaps.push(Gap::from_failure(failure));
                return Ok(());
            }
        };
        for factors in sets {
            let varied = self.base.taking(factors, &setting);
            let own = match &site.build(varied, 0)?.outcome {
                Outcome::BuildFailed(own) => own,
                _ => failure,
            };
            self.settled = self.settled | factors;
            // What fails on a modern emulated CPU as well as on an old one fails because of the emulator.
            if factors.contains(Factor::CpuModel)
                && site.build(varied.with(Factor::CpuModel, Setting::SECOND), 0)?.manifest().is_none()
            {
                let last = own.log_tail.last().map_or("", String::as_str);
                self.hindered.insert(Factor::CpuModel, format!("the build does not run under the emulator ({last})"));
                continue;
            }
            let first_failing_date = match factors.contains(Factor::Clock) {
                true => attempt(self.find_first_failing_date(&trials, varied))?.flatten(),
                false => None,
            };
            self.study.findings.push(Finding {
                factors,
                together: factors.len() > 1,
                setting: Some(varied),
                failure: Some(own.clone()),
                first_failing_date,
                ..self.finding(FindingKind::Fragile)
            });
        }
        Ok(())
    }

    /// Bisects the days between the study's date and that of `failing`. None if the date is not what breaks the build.
    fn find_first_failing_date(&self, trials: &Trials, failing: Setting) -> Result<Option<String>, Stop> {
        let epoch = self.site.lab.study.epoch;
        let success = trials.output(self.base, 0)?;
        let fails = |days| {
            Ok::<_, Stop>(trials.output(failing.with(Factor::Clock, Setting::encode_parameter(days)), 0)? != success)
        };
        let mut last_good = 0;
        let mut first_bad = match failing.get(Factor::Clock) {
            Setting::FIRST => find_distinct_day(epoch, DEFAULT_DAYS_AHEAD),
            value => Setting::decode_parameter(value)
                .unwrap_or(DEFAULT_DAYS_AHEAD + MAX_SEEDED_EXTRA_DAYS + MAX_ADJUSTMENT_DAYS),
        };
        if fails(last_good)? || !fails(first_bad)? {
            return Ok(None);
        }
        while first_bad - last_good > 1 {
            let middle = last_good.midpoint(first_bad);
            *(if fails(middle)? { &mut first_bad } else { &mut last_good }) = middle;
        }
        Ok(add_days(epoch, first_bad).map(|date| date.to_string()))
    }
}
