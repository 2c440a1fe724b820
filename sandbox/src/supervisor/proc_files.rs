//! Opens the files of `/proc` that show host state, as [`crate::host_inputs`] classifies them.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;

use bstr::ByteSlice;
use nix::sys::memfd::{MFdFlags, memfd_create};
use samebits_model::outcome::UnseededInput;
use samebits_model::{Factor, FactorSet, Setting};

use super::Shown;
use super::places::Places;
use super::stat::Status;
use super::tracee::{Tracee, as_path, resolve_path};
use crate::factors::cpu_count::{format_cpu_list, format_cpu_mask};
use crate::host_inputs::{Class, Rewrite, classify_file};

const MAX_FILE_BYTES: u64 = 1 << 20;
const REWRITING_FACTORS: FactorSet =
    FactorSet::of(&[Factor::Kernel, Factor::Resources, Factor::Filesystem, Factor::CpuCount]);

pub enum ProcFile {
    Hidden,
    Rewritten(OwnedFd),
    /// The real file, which differs under equal settings.
    Unseeded(UnseededInput),
}

pub struct ProcFiles {
    mount: Option<u64>,
    /// Whether to look for relative paths and links that lead into `/proc`. That costs a `statx` for each open, and is
    /// needed only to keep a varied value from being bypassed.
    resolves_all_paths: bool,
}

impl ProcFiles {
    pub fn new(setting: &Setting) -> Self {
        Self {
            mount: Status::of_path(b"/proc", true).map(|status| status.0.stx_mnt_id),
            resolves_all_paths: !(setting.differences(&Setting::BASELINE) & REWRITING_FACTORS).is_empty(),
        }
    }

    /// None leaves the call to the kernel.
    pub fn open(
        &self,
        shown: &Shown,
        places: &Places,
        tracee: Tracee,
        directory: i32,
        path: &[u8],
    ) -> Option<ProcFile> {
        let is_named = path.starts_with(b"/proc/") || path == b"/etc/mtab";
        (is_named || (self.resolves_all_paths && !places.exclude(path))).then_some(())?;
        let reached = tracee.reach(directory, path);
        let status = Status::of_path(&reached, true)?;
        (Some(status.0.stx_mnt_id) == self.mount && status.kind() == libc::S_IFREG).then_some(())?;
        let resolved = resolve_path(&reached, true)?;
        let (factor, rewrite) = match classify_file(resolved.to_str().ok()?) {
            None | Some(Class::Absent) => return Some(ProcFile::Hidden),
            Some(Class::Unseeded(input)) => return Some(ProcFile::Unseeded(input)),
            Some(Class::Rewritten(factor, rewrite)) => (factor, rewrite),
            Some(Class::Recipe | Class::Varied(_) | Class::Sandbox) => return None,
        };
        let is_varied = shown.setting.get(factor) != Setting::HELD;
        if rewrite == Rewrite::Numbers && !is_varied {
            return None;
        }
        let mut bytes = Vec::new();
        File::open(as_path(&resolved)).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        let real = bytes.to_str_lossy();
        let text = match rewrite {
            Rewrite::Numbers => vary_numbers(&real),
            Rewrite::Counters => reset_counters(&real, shown.load_percent),
            Rewrite::MountTable => format_mount_table(&real, resolved.ends_with(b"mountinfo"), is_varied),
            Rewrite::CpuList => format_status(&real, shown.cpu_count),
        };
        create_memory_file(&text).ok().map(ProcFile::Rewritten)
    }
}

pub fn create_memory_file(contents: &str) -> io::Result<OwnedFd> {
    let mut file = File::from(memfd_create("proc", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(contents.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}

fn replace_numbers(text: &str, replace: impl Fn(u128) -> u128) -> String {
    let runs = text.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    let runs = runs.map(|run| run.to_str_lossy());
    runs.map(|run| run.parse().map_or_else(|_| run.to_string(), |number| replace(number).to_string())).collect()
}

/// Halves large numbers, since most are limits that a program may use in full, and increments small ones.
fn vary_numbers(text: &str) -> String {
    let varied = replace_numbers(text, |number| if number < 16 { number + 1 } else { number / 2 });
    // One more line changes the count of a list, and a file that has no numbers.
    if varied == text || text.lines().count() > 1 { varied + "varied\n" } else { varied }
}

/// The real column widths follow the real values, so spaces are collapsed too.
fn reset_counters(text: &str, value: u32) -> String {
    let text = replace_numbers(text, |_| value.into());
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

/// Keeps the mount points, and replaces the host's devices, filesystem types, options and mount ids.
fn format_mount_table(table: &str, is_mountinfo: bool, is_varied: bool) -> String {
    let format_line = |(index, line): (usize, &str)| {
        let fields: Vec<&str> = line.split(' ').collect();
        let type_index = if is_mountinfo { fields.iter().position(|field| *field == "-")? + 1 } else { 2 };
        let (mount_point, options) =
            if is_mountinfo { (fields.get(4)?, fields.get(5)?) } else { (fields.get(1)?, fields.get(3)?) };
        let access = options.split(',').next()?;
        let (source, kind, options, minor) = match *fields.get(type_index)? {
            kind @ ("proc" | "devpts" | "binfmt_misc") => (kind, kind, access.to_owned(), 0),
            _ if is_varied => ("/dev/varied-disk", "btrfs", format!("{access},noatime"), 101),
            _ => ("/dev/held-disk", "ext4", format!("{access},relatime"), 100),
        };
        Some(match is_mountinfo {
            true => format!("{} 1 259:{minor} / {mount_point} {options} - {kind} {source} {access}\n", index + 2),
            false => format!("{source} {mount_point} {kind} {options} 0 0\n"),
        })
    };
    table.lines().enumerate().filter_map(format_line).collect()
}

/// A process's `status`, with the CPUs that `sched_getaffinity` shows.
fn format_status(status: &str, cpu_count: u32) -> String {
    let format_line = |line: &str| match line.split_once(':') {
        Some(("Cpus_allowed", _)) => format!("Cpus_allowed:\t{}", format_cpu_mask(0..cpu_count, cpu_count)),
        Some(("Cpus_allowed_list", _)) => format!("Cpus_allowed_list:\t{}", format_cpu_list(cpu_count)),
        _ => format!("{line}\n"),
    };
    status.lines().map(format_line).collect()
}
