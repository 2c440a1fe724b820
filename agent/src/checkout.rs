//! The modification times of a checkout's files, which vary with `clock`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use samebits_model::calendar::SECONDS_PER_DAY;
use samebits_model::setting::mix;
use samebits_model::{Digest, Factor, Setting};
use samebits_sandbox::Conditions;
use serde::{Deserialize, Serialize};

use crate::unpack::SECOND;

/// How long before the build the checkout is made while `clock` is held.
pub const HELD_AGE_SECONDS: i64 = 60;
/// The range over which the varied times of the files are spread.
const SPREAD_SECONDS: i64 = 1800;
/// The start of 1981. The zip format has no date before 1980.
const MIN_TIME: i64 = 347_155_200;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Checkout {
    /// If set, varied times are earlier, as in a working copy whose files the last commit did not change.
    commit_time: Option<i64>,
    is_order_varied: bool,
}

impl Checkout {
    /// `source_directory` holds the unpacked source.
    pub fn new(source_directory: &Path, commit_time: Option<i64>) -> Self {
        let has_file = |name| source_directory.join(name).symlink_metadata().is_ok();
        // An unpacked `make dist` tarball: its generated files are never older than their inputs.
        let is_distribution = !has_file(".git") && has_file("configure") && has_file("Makefile.in");
        Self { commit_time, is_order_varied: !is_distribution }
    }

    /// In nanoseconds. `path` is relative to the top of the source.
    pub fn compute_mtime(&self, path: &Path, conditions: &Conditions) -> i64 {
        let seed = u64::from(conditions.setting.get(Factor::Clock));
        if seed == u64::from(Setting::HELD) {
            return (conditions.clock - HELD_AGE_SECONDS) * SECOND;
        }
        let age_seconds = 30 * SECONDS_PER_DAY + (mix(seed, 0) % (400 * SECONDS_PER_DAY as u64)) as i64;
        let before_commit = self.commit_time.map(|time| time.min(conditions.clock).saturating_sub(age_seconds));
        let start = before_commit.filter(|time| *time >= MIN_TIME).unwrap_or(conditions.clock - 2 * SPREAD_SECONDS);
        let name = if self.is_order_varied { path.as_os_str().as_bytes() } else { b"" };
        let name_hash = Digest::of(name).0.first_chunk().copied().map_or(0, u64::from_le_bytes);
        start * SECOND + (mix(seed, name_hash) % (SPREAD_SECONDS * SECOND) as u64) as i64
    }
}
