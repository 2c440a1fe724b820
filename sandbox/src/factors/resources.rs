//! `resources`: memory size, load, resource limits and priority.

use std::fmt::Write;
use std::{fs, io};

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::sysinfo::sysinfo;
use samebits_model::Setting;

use super::{Definition, SUPERVISOR_REMEDY, Stage, draw};
use crate::error::{Doing, Result};
use crate::root::Node;

const MEMINFO: &str = "/proc/meminfo";
const LOADAVG: &str = "/proc/loadavg";

pub(super) struct Resources;

/// Always below 100, so that `make -l` and `ninja -l` start as many jobs as in the baseline.
pub(super) fn get_load_percent(value: u32) -> u32 {
    if value == Setting::HELD { 0 } else { 10 + draw(value, 0, 80) }
}

/// A varied size is 55% to 80% of the real one: a build that sizes itself by it never asks for more than there is.
fn compute_memory_bytes(value: u32, real_bytes: u64) -> u64 {
    let percent = if value == Setting::HELD { 100 } else { 55 + draw(value, 1, 26) };
    (real_bytes / 100 * u64::from(percent)) & !0xfff
}

/// The fields of `real`, each with a value that depends on `memory_bytes` alone.
fn format_meminfo(real: &str, memory_bytes: u64) -> String {
    let total = memory_bytes / 1024;
    let mut text = String::new();
    for (name, real_value) in real.lines().filter_map(|line| line.split_once(':')) {
        let value = match name {
            "MemTotal" => format!("{total} kB"),
            "MemFree" => format!("{} kB", total / 2),
            "MemAvailable" => format!("{} kB", total / 4 * 3),
            "Hugepagesize" => real_value.trim().to_owned(),
            _ if name.starts_with("HugePages_") => "0".to_owned(),
            _ => format!("{} kB", total / 64),
        };
        let _ = writeln!(text, "{:16}{value:>11}", format!("{name}:"));
    }
    text
}

impl Definition for Resources {
    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        let memory_bytes = compute_memory_bytes(value, sysinfo().doing("read the memory size")?.ram_total());
        let meminfo = format_meminfo(&fs::read_to_string(MEMINFO).doing("read /proc/meminfo")?, memory_bytes);
        stage.root.add(MEMINFO, Node::Cover(meminfo.into()));
        let load_percent = get_load_percent(value);
        let loadavg = format!("0.{load_percent:02} ").repeat(3) + &format!("1/{0} {0}\n", 100 + load_percent);
        stage.root.add(LOADAVG, Node::Cover(loadavg.into()));
        (stage.world.shown.memory_bytes, stage.world.shown.load_percent) = (memory_bytes, load_percent);
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        let stack_limit = getrlimit(Resource::RLIMIT_STACK)?.0;
        let files = [fs::read_to_string(MEMINFO)?, fs::read_to_string(LOADAVG)?];
        Ok([sysinfo()?.ram_total(), stack_limit].map(|it| it.to_string()).into_iter().chain(files).collect())
    }

    fn remedy(&self) -> &'static str {
        SUPERVISOR_REMEDY
    }
}
