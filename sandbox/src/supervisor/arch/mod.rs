//! Everything that is particular to x86-64.

mod detour;
mod registers;
mod table;
mod vdso;

pub use detour::{DETOUR_SIZE, Detour, ROOT};
pub use registers::{RED_ZONE, Registers, STUB};
pub use table::{FilterOptions, decode, is_exec, rules};
pub use vdso::{VDSO_STATE, vdso};

/// `AUDIT_ARCH_X86_64`. The calls of 32-bit programs are not trapped.
pub const AUDIT_ARCH: u32 = 0xc000_003e;
pub const PAGE: u64 = 4096;

/// The end of the stack without ASLR.
pub const STACK_TOP: u64 = 0x7fff_ffff_f000;
/// The main thread's stack lies in this range.
pub const STACK: std::ops::Range<u64> = 0x7fff_ff00_0000..0x8000_0000_0000;
/// The kernel maps nothing below this.
pub const LOWEST_ADDRESS: u64 = 0x1_0000;
/// An image below this was linked for its address.
pub const FIXED_BELOW: u64 = 0x5000_0000_0000;
/// Where relocatable programs go: below the kernel's own choice, in the range that the sanitizers expect.
pub const PROGRAMS: std::ops::Range<u64> = 0x5500_0000_0000..0x5550_0000_0000;
/// Likewise while `aslr` is varied: the kernel's own range, above the address at which it loads a program without ASLR.
pub const VARIED_PROGRAMS: std::ops::Range<u64> = 0x5556_0000_0000..0x5655_0000_0000;
/// How far a varied layout lowers the stack, and the mappings below it. The kernel's ranges are 16 GiB and 1 TiB.
pub const STACK_SHIFTS: std::ops::Range<u64> = 4 << 30..16 << 30;
pub const MAPPING_SHIFTS: std::ops::Range<u64> = 32 << 30..1020 << 30;
/// The stack limit up to which the kernel starts mappings at their default address: 128 MiB, less its guard gap.
pub const DEFAULT_STACK_GAP: u64 = 127 << 20;
/// Where a loader that is also the C library goes, likewise.
pub const LIBRARIES: std::ops::Range<u64> = 0x7f00_0000_0000..0x7f80_0000_0000;
/// Without ASLR the kernel puts the dynamic loader here. Its calls are many, and show the build nothing.
pub const LOADER: std::ops::Range<u64> = 0x7fff_f7f8_0000..0x7fff_f800_0000;
pub const LOADER_NAME: &[u8] = b"/ld-linux-x86-64.so.2";

/// Whether `code` starts with `rdrand` or `rdseed`.
pub fn is_entropy_instruction(code: &[u8]) -> bool {
    matches!(code, [0x0f, 0xc7, 0xf0..=0xff, ..])
}

/// `rdtsc` as compilers emit it, before `shl rdx, 32`.
pub const READ_CYCLE_COUNTER: &[u8] = &[0x0f, 0x31, 0x48, 0xc1, 0xe2, 0x20];
