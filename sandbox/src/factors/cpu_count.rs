//! `cpu-count`: how many CPUs there seem to be.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::{Pid, SysconfVar, sysconf};
use samebits_model::{Factor, Setting};

use super::{Definition, SUPERVISOR_REMEDY, Stage, cpu_model, draw, resources};
use crate::error::{Doing, Result};
use crate::root::Node;

const SYS: &str = "/sys/devices/system/cpu";

pub(super) struct CpuCount;

fn allowed() -> nix::Result<u32> {
    let set = sched_getaffinity(Pid::from_raw(0))?;
    Ok((0..CpuSet::count()).filter(|cpu| set.is_set(*cpu) == Ok(true)).count() as u32)
}

/// The first moved count is above the real one, so that a `-j` build stays parallel. None is far above, for memory's sake.
fn shown(value: u32, real: u32, supervised: bool) -> u32 {
    let most = real + (real / 4).max(3);
    match value {
        Setting::HELD => real,
        // Affinity can only take CPUs away.
        _ if !supervised => (real / 2).max(1),
        Setting::FIRST => most,
        _ => {
            let count = Setting::decode_parameter(value).unwrap_or_else(|| 1 + draw(value, 0, most)).clamp(1, most);
            if count == real { most } else { count }
        }
    }
}

/// The first CPU's lines. Reading the whole file makes the kernel visit every CPU.
pub(crate) fn first_processor() -> Result<String> {
    let lines = File::open("/proc/cpuinfo").and_then(|file| {
        let lines = BufReader::new(file).lines();
        lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect::<io::Result<Vec<_>>>()
    });
    Ok(lines.doing("read /proc/cpuinfo")?.join("\n"))
}

/// One socket with `count` cores. The figures that change from one moment to the next follow `load_percent`.
fn cpuinfo(processor: &str, count: u32, load_percent: u32, emulated: Option<&cpu_model::Cpu>) -> String {
    let mut text = String::new();
    for cpu in 0..count {
        for (label, real) in processor.lines().filter_map(|line| line.split_once(':')) {
            let value = match label.trim() {
                "processor" | "core id" | "apicid" | "initial apicid" => Some(cpu.to_string()),
                "siblings" | "cpu cores" => Some(count.to_string()),
                "cpu MHz" => Some(format!("{}.000", 2000 + 10 * load_percent)),
                "bogomips" => Some(format!("{}.00", 4000 + 20 * load_percent)),
                name => emulated.and_then(|emulated| emulated.cpuinfo_field(name)),
            };
            let _ = writeln!(text, "{label}: {}", value.as_deref().unwrap_or(real.trim()));
        }
        text.push('\n');
    }
    text
}

/// A set of CPUs as sysfs writes it: words of 32 bits, the highest first.
pub(crate) fn format_cpu_mask(cpus: std::ops::Range<u32>, count: u32) -> String {
    let bits = |word: u32| (0..32).filter(|bit| cpus.contains(&(word * 32 + bit))).map(|bit| 1 << bit).sum::<u32>();
    (0..count.div_ceil(32)).rev().map(|word| format!("{:08x}", bits(word))).collect::<Vec<_>>().join(",") + "\n"
}

pub(crate) fn format_cpu_list(count: u32) -> String {
    if count <= 1 { "0\n".to_owned() } else { format!("0-{}\n", count - 1) }
}

impl Definition for CpuCount {
    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        let real = allowed().doing("count the CPUs")?;
        let count = shown(value, real, stage.supervised());
        stage.world.shown.cpu_count = count;
        stage.world.affinity = (!stage.supervised() && count < real).then_some(count);

        let range = format_cpu_list(count);
        for list in ["online", "possible", "present"] {
            stage.root.file(format!("{SYS}/{list}"), range.as_str());
        }
        let load_percent = resources::get_load_percent(stage.launch.conditions.setting.get(Factor::Resources));
        let format_ticks = |ticks: u32| format!(" {ticks}").repeat(10);
        let mut stat = format!("cpu {}\n", format_ticks(load_percent * count));
        for cpu in 0..count {
            // Without a topology hwloc finds no memory either, and its users (PoCL, MPI) give up.
            for (name, cpus) in [("core_cpus", cpu..cpu + 1), ("package_cpus", 0..count)] {
                stage.root.file(format!("{SYS}/cpu{cpu}/topology/{name}"), format_cpu_mask(cpus, count));
            }
            let _ = writeln!(stat, "cpu{cpu}{}", format_ticks(load_percent));
        }
        let (boot_time, fork_count) = (stage.launch.conditions.clock, 1 + load_percent);
        let _ = writeln!(stat, "intr {load_percent}\nctxt {load_percent}\nbtime {boot_time}\nprocesses {fork_count}");
        stage.root.add("/proc/stat", Node::Cover(stat.into()));
        let cpuinfo = cpuinfo(&stage.sandbox.processor, count, load_percent, cpu_model::shown(stage)?.as_ref());
        stage.root.add("/proc/cpuinfo", Node::Cover(cpuinfo.into()));
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        let listed = fs::read_to_string("/proc/cpuinfo")?.lines().filter(|line| line.starts_with("processor")).count();
        let online = sysconf(SysconfVar::_NPROCESSORS_ONLN)?.unwrap_or(0);
        Ok(vec![allowed()?.to_string(), online.to_string(), listed.to_string()])
    }

    fn remedy(&self) -> &'static str {
        SUPERVISOR_REMEDY
    }
}
