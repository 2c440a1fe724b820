//! Responses to the system calls that describe the machine.

use super::Shown;
use super::call::Address;
use super::listener::Reply;
use super::tracee::Tracee;

/// `sysinfo` gives load averages in units of 1 / 65536.
const LOAD_SCALE: u64 = 1 << 16;

pub fn write_affinity(shown: &Shown, tracee: Tracee, out: Address, size: usize) -> Option<Reply> {
    let count = shown.cpu_count.max(1) as usize;
    let mut mask = vec![0_u8; count.div_ceil(64) * 8];
    if size < mask.len() || !size.is_multiple_of(8) {
        return Some(Reply::Fail(libc::EINVAL));
    }
    (0..count).for_each(|cpu| mask[cpu / 8] |= 1 << (cpu % 8));
    tracee.write(out, &mask)?;
    Some(Reply::Return(mask.len() as i64))
}

pub fn write_uname(shown: &Shown, tracee: Tracee, out: Address) -> Option<Reply> {
    // SAFETY: the structure is plain data, which the kernel fills in.
    let mut names: libc::utsname = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is valid.
    unsafe { libc::uname(&mut names) };
    let (release, version) = &shown.kernel;
    for (field, text) in [(&mut names.release, release), (&mut names.version, version)] {
        let mut bytes = text.bytes().take(field.len() - 1);
        field.fill_with(|| bytes.next().unwrap_or(0) as libc::c_char);
    }
    tracee.write_struct(out, &names)?;
    Some(Reply::Return(0))
}

/// The figures agree with the generated `/proc/meminfo` and `/proc/loadavg`. The uptime is the time namespace's.
pub fn write_sysinfo(shown: &Shown, tracee: Tracee, out: Address) -> Option<Reply> {
    // SAFETY: the structure is plain data, which the kernel fills in.
    let mut info: libc::sysinfo = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is valid.
    unsafe { libc::sysinfo(&mut info) };
    (info.totalram, info.freeram, info.mem_unit) = (shown.memory_bytes, shown.memory_bytes / 2, 1);
    [info.sharedram, info.bufferram, info.totalswap, info.freeswap] = [shown.memory_bytes / 64; 4];
    info.loads = [u64::from(shown.load_percent) * LOAD_SCALE / 100; 3];
    info.procs = 100 + shown.load_percent as u16;
    tracee.write_struct(out, &info)?;
    Some(Reply::Return(0))
}
