//! `clock`: the date and the time, files' times included.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;
use nix::sys::sysinfo::sysinfo;
use samebits_model::Setting;
use samebits_model::calendar::{DEFAULT_DAYS_AHEAD, MAX_SEEDED_EXTRA_DAYS, SECONDS_PER_DAY, find_distinct_day};

use super::{Definition, Stage, draw};
use crate::Conditions;
use crate::error::Result;

const HELD_UPTIME_SECONDS: u32 = 1000;
/// Bounds a parameter that comes from a bundle or an agent, so that times in nanoseconds fit in 64 bits.
const MAX_DAYS_AHEAD: u32 = 40_000;

pub(super) struct Clock;

/// A later time whose hour, minute and second differ from `epoch`'s. For a seed, so do all fields of the date.
fn compute_varied_time(epoch: i64, value: u32) -> i64 {
    let other = |unit: i64, count: u32| {
        // At least a sixth of the way round, so that a few seconds of building do not close the gap.
        let step = count / 6 + draw(value, unit as u64, count * 2 / 3);
        (epoch.div_euclid(unit) + i64::from(step)).rem_euclid(count.into()) * unit
    };
    let extra_days = if value == Setting::FIRST { 0 } else { draw(value, 0, MAX_SEEDED_EXTRA_DAYS) };
    let days_ahead = Setting::decode_parameter(value)
        .map_or_else(|| find_distinct_day(epoch, DEFAULT_DAYS_AHEAD + extra_days), |days| days.min(MAX_DAYS_AHEAD));
    let day = epoch.div_euclid(SECONDS_PER_DAY) + i64::from(days_ahead);
    day * SECONDS_PER_DAY + other(3600, 24) + other(60, 60) + other(1, 60)
}

impl Definition for Clock {
    fn describe(&self, value: u32, conditions: &mut Conditions) {
        if value != Setting::HELD {
            conditions.clock = compute_varied_time(conditions.clock, value);
        }
    }

    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        let is_varied = value != Setting::HELD;
        stage.world.shown.clock = stage.launch.conditions.clock;
        stage.world.shown.clock_fraction_nanos = is_varied.then(|| draw(value, 2, 1_000_000_000));
        // From 8 to 20 days: some programs keep the monotonic clock's milliseconds in 31 bits.
        stage.world.uptime_seconds = if is_varied { 700_000 + draw(value, 3, 1_000_000) } else { HELD_UPTIME_SECONDS };
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        let written = File::create("/tmp/clock")?.metadata()?.mtime();
        let times = [Timestamp::now().as_second(), written, sysinfo()?.uptime().as_secs() as i64];
        Ok(times.map(|seconds| format!("day {}", seconds / SECONDS_PER_DAY)).into())
    }

    fn remedy(&self) -> &'static str {
        "it needs a kernel with time namespaces (CONFIG_TIME_NS), and the supervisor: Linux 5.19 or later on x86-64, no \
         debugger, and kernel.yama.ptrace_scope below 3"
    }
}
