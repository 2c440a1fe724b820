//! How an archive's packages are studied.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use samebits_distro::archive::Entry;
use samebits_distro::debian::buildinfo;
use samebits_model::FactorSet;
use samebits_model::matrix::{Axes, AxisOptions, Check, Matrix, MatrixError, Overrides, Tables};
use samebits_model::recipe::{ClockAhead, Umask};
use samebits_model::study::{Effort, Study};
use serde::Deserialize;

/// What it leaves out stays as the profile before it had it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    hold: Option<FactorSet>,
    clock_ahead: Option<ClockAhead>,
    umasks: Option<Vec<Umask>>,
    budget: Option<Time>,
    trials: Option<NonZeroU32>,
    timeout: Option<Time>,
    memory: Option<Size>,
    disk: Option<Size>,
    log_size: Option<Size>,
    processes: Option<NonZeroU32>,
    /// `DEB_BUILD_OPTIONS`.
    build_options: Option<String>,
    env: BTreeMap<String, String>,
    /// The address of each package's `.buildinfo`, with `{prefix}`, `{name}`, `{version}` and `{architecture}`.
    buildinfo: Option<String>,
    pub retest_after: Option<Time>,
    matrix: Option<Axes>,
    axis: BTreeMap<String, AxisOptions>,
    check: Vec<Check>,
    identical_across: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Time(pub Duration);

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Size(u64);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let length = length.ok().and_then(|length| length.try_into().ok());
        length.map(Self).ok_or_else(|| format!("{text:?} is no duration; write one like \"90s\", \"6h\" or \"30d\""))
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bytes = parse_size::Config::new().with_binary().parse_size(&text);
        bytes.map(Self).map_err(|_| format!("{text:?} is no size; write one like \"512M\" or \"4G\""))
    }
}

impl Profile {
    pub fn parse(toml: &str) -> Result<Self, String> {
        let profile: Self = toml::from_str(toml).map_err(|error| error.message().to_owned())?;
        profile.check().map(|()| profile)
    }

    pub fn check(&self) -> Result<(), String> {
        if self.budget.is_some() && self.trials.is_some() {
            return Err("a profile has a budget or a number of trials, not both".to_owned());
        }
        self.matrix().map(drop).map_err(|error| error.to_string())
    }

    pub fn apply(&self, study: &mut Study, entry: &Entry, architecture: &str) {
        let Study { recipe, limits, effort, .. } = study;
        recipe.hold = self.hold.unwrap_or(recipe.hold);
        recipe.clock_ahead = self.clock_ahead.or(recipe.clock_ahead);
        if let Some(umasks) = &self.umasks {
            recipe.umasks.clone_from(umasks);
        }
        let trials = self.trials.map(|trials| Effort::Trials(trials.get()));
        *effort = trials.or(self.budget.map(|budget| Effort::Budget(budget.0))).unwrap_or(*effort);
        limits.time = self.timeout.map_or(limits.time, |time| time.0);
        limits.processes = self.processes.map_or(limits.processes, NonZeroU32::get);
        for (limit, size) in
            [(&mut limits.memory, self.memory), (&mut limits.disk, self.disk), (&mut limits.log, self.log_size)]
        {
            *limit = size.map_or(*limit, |size| size.0);
        }
        recipe.env.extend(self.env.clone());
        recipe.env.extend(self.build_options.clone().map(|options| ("DEB_BUILD_OPTIONS".to_owned(), options)));
        if let Some(pattern) = &self.buildinfo {
            recipe.buildinfo = (!pattern.is_empty()).then(|| buildinfo::address(pattern, entry, architecture));
        }
        if let Ok(Some(matrix)) = self.matrix() {
            recipe.matrix = matrix;
        }
    }

    fn matrix(&self) -> Result<Option<Matrix>, MatrixError> {
        if self.matrix.is_none() && self.check.is_empty() && self.axis.is_empty() && self.identical_across.is_empty() {
            return Ok(None);
        }
        let Self { matrix, axis, check, identical_across, .. } = self.clone();
        let tables = Tables { matrix: matrix.unwrap_or_default(), axis, check, identical_across, ..Tables::default() };
        Matrix::new(tables, Overrides::default()).map(Some)
    }
}
