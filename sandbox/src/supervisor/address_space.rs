//! The ranges in which a run's programs, libraries and stacks are placed.
//!
//! While `aslr` is held they are narrow. While it is varied they span the kernel's own, and are disjoint from the
//! held ones, so that the upper 32 bits of every pointer differ from the baseline's.

use std::ops::Range;

use nix::unistd::Pid;
use samebits_model::Setting;
use samebits_model::setting::mix;

use super::arch::{self, LOADER, PAGE, STACK};

/// The kernel's range for the gap before the heap: 32 MiB for many years, and 1 GiB since Linux 6.9.
const HELD_HEAP_GAP: u64 = 32 << 20;
const VARIED_HEAP_GAP: u64 = 1 << 30;

#[derive(Clone, Copy, Default)]
pub struct AddressSpace {
    /// How far below their fixed addresses the loader and all later mappings are. It is equal for all steps of a run,
    /// because the seccomp filter recognises the loader and the stack by address.
    mapping_shift: u64,
    stack_shift: u64,
}

impl AddressSpace {
    /// `seed` is the value of the factor `aslr`.
    pub fn new(seed: u32) -> Self {
        if seed == Setting::HELD {
            return Self::default();
        }
        let draw = |salt, range: Range<u64>, alignment: u64| {
            (range.start + mix(seed.into(), salt) % (range.end - range.start)) / alignment * alignment
        };
        let window_bytes = LOADER.end - LOADER.start;
        Self {
            // The second term leaves the loader inside its window.
            mapping_shift: draw(1, arch::MAPPING_SHIFTS, window_bytes) + draw(2, 0..window_bytes / 4, PAGE),
            stack_shift: draw(3, arch::STACK_SHIFTS, STACK.end - STACK.start),
        }
    }

    pub fn is_varied(&self) -> bool {
        self.mapping_shift != 0
    }

    /// The range that contains the dynamic loader and the vDSO. Its length is a power of two, to which it is aligned.
    pub fn get_loader_range(&self) -> Range<u64> {
        let shift = self.mapping_shift - self.mapping_shift % (LOADER.end - LOADER.start);
        LOADER.start - shift..LOADER.end - shift
    }

    /// Likewise for the main thread's stack.
    pub fn get_stack_range(&self) -> Range<u64> {
        STACK.start - self.stack_shift..STACK.end - self.stack_shift
    }

    pub fn stack_shift(&self) -> u64 {
        self.stack_shift
    }

    pub fn get_program_range(&self) -> Range<u64> {
        if self.is_varied() { arch::VARIED_PROGRAMS } else { arch::PROGRAMS }
    }

    pub fn get_max_heap_gap(&self) -> u64 {
        if self.is_varied() { VARIED_HEAP_GAP } else { HELD_HEAP_GAP }
    }

    /// Makes the next `exec` of `process` place its mappings lower, by raising its stack limit: the kernel leaves that
    /// much room above them. Unlike a reserved range, this costs nothing under `ulimit -v`. Returns the limit to
    /// restore, or None if nothing was changed.
    pub fn lower_mappings(&self, process: Pid) -> Option<libc::rlimit> {
        let saved = self.is_varied().then(|| get_stack_limit(process))??;
        set_stack_limit(process, libc::rlimit { rlim_cur: arch::DEFAULT_STACK_GAP + self.mapping_shift, ..saved })?;
        Some(saved)
    }
}

pub fn get_stack_limit(process: Pid) -> Option<libc::rlimit> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the kernel fills in `limit`.
    (unsafe { libc::prlimit(process.as_raw(), libc::RLIMIT_STACK, std::ptr::null(), &mut limit) } == 0).then_some(limit)
}

pub fn set_stack_limit(process: Pid, limit: libc::rlimit) -> Option<()> {
    // SAFETY: the kernel reads `limit`.
    (unsafe { libc::prlimit(process.as_raw(), libc::RLIMIT_STACK, &limit, std::ptr::null_mut()) } == 0).then_some(())
}
