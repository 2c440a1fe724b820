//! Machine code that makes a call without a trap when it concerns only the read-only root.
//!
//! It replaces the `mov` of a constant that stands before a `syscall`, and uses only `rcx`, which `syscall` destroys.

use std::mem::offset_of;

use crate::supervisor::call::{Address, Syscall};

/// A sixth argument that tells the filter that injected code has vetted the call.
pub const DETOUR_MARK: u32 = 0x5a3e_b175;
/// The room that one detour needs.
pub const DETOUR_SIZE: u64 = 192;
pub const ROOT: &[u8] = b"/usr/";

const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// The length of the instruction that is replaced.
const LOAD: usize = 5;
// Registers, as instructions number them.
const RDX: u8 = 2;
const RSI: u8 = 6;
const RDI: u8 = 7;

pub struct Detour {
    pub code: Vec<u8>,
    /// Where the jump to it goes, and the jump.
    pub site: Address,
    pub jump: Vec<u8>,
}

/// The registers that hold a call's path, and the `stat` that it fills in for a descriptor.
fn operands(number: i64) -> Option<(Option<u8>, Option<u8>)> {
    match number {
        libc::SYS_access | libc::SYS_readlink | libc::SYS_stat | libc::SYS_lstat => Some((Some(RDI), None)),
        libc::SYS_openat => Some((Some(RSI), None)),
        libc::SYS_newfstatat => Some((Some(RSI), Some(RDX))),
        libc::SYS_fstat => Some((None, Some(RSI))),
        _ => None,
    }
}

impl Detour {
    pub fn suits(number: i64) -> bool {
        operands(number).is_some()
    }

    /// Assembles a detour to lie at `address`. A file last changed before `old`, in seconds, belongs to the root.
    /// With `traps_stat_results`, a call of the `stat` family skips the trap only if it fails. `read` gives the program's code.
    pub fn new(
        syscall: &Syscall,
        address: Address,
        old: i64,
        traps_stat_results: bool,
        read: impl FnOnce(Address, usize) -> Option<Vec<u8>>,
    ) -> Option<Self> {
        let (path, stat) = operands(syscall.number)?;
        let is_stat = stat.is_some() || matches!(syscall.number, libc::SYS_stat | libc::SYS_lstat);
        let traps_result = traps_stat_results && is_stat;
        if traps_result && path.is_none() {
            return None;
        }
        let trap = syscall.from.checked_sub(SYSCALL.len() as u64)?;
        let site = trap.checked_sub(LOAD as u64)?;
        let load = read(site, LOAD + SYSCALL.len())?.strip_suffix(&SYSCALL)?.to_vec();
        let is_mov = |opcode, value: i32| load[0] == opcode && load[1..] == value.to_le_bytes();
        // `mov eax, NUMBER`, or `mov edi, AT_FDCWD` where libc opens its own files, such as a locale's.
        if !(is_mov(0xb8, syscall.number as i32) || syscall.number == libc::SYS_openat && is_mov(0xbf, libc::AT_FDCWD))
        {
            return None;
        }
        let call = [
            [0x48, 0x8d, 0x64, 0x24, 0x80].as_slice(), // lea rsp, [rsp - 128]
            &[0x41, 0x51, 0x41, 0xb9],                 // push r9; mov r9d, DETOUR_MARK
            &DETOUR_MARK.to_le_bytes(),
            &load,
            &SYSCALL,
            &[0x41, 0x59, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0], // pop r9; lea rsp, [rsp + 128]
        ]
        .concat();

        // The two ways out come first, so that every branch goes backwards to a known place.
        let mut code = Code { address, bytes: load.clone() };
        let slow = 0;
        code.jump(trap)?;
        let done = code.bytes.len();
        code.jump(syscall.from)?;
        let by_descriptor = if traps_result { slow } else { code.bytes.len() };
        if let Some(stat) = stat.filter(|_| !traps_result) {
            code.bytes.extend(&call);
            code.branch(&[0x85, 0xc0, 0x75], done)?; // test eax, eax; jnz
            // A socket may stand for a random device, and has no times.
            let kind = offset_of!(libc::stat, st_mode) as u8 + 1;
            code.branch(&[0xf6, 0x40 | stat, kind, (libc::S_IFREG >> 9) as u8, 0x75], slow)?; // test [stat + kind], 0x40; jnz
            code.bytes.extend([0x48, 0xb9].into_iter().chain(old.to_le_bytes())); // mov rcx, old
            code.branch(&[0x48, 0x39, 0x48 | stat, offset_of!(libc::stat, st_ctime) as u8, 0x7c], done)?; // cmp [..], rcx; jl
            code.branch(&[0xeb], slow)?;
        }
        let entry = if path.is_some() { code.bytes.len() } else { by_descriptor };
        if let Some(path) = path {
            code.branch(&[0x48, 0x89, 0xc1 | path << 3, 0xe3], slow)?; // mov rcx, path; jrcxz
            if stat.is_some() {
                code.branch(&[0x80, 0x39, 0, 0x74], by_descriptor)?; // cmp byte [rcx], 0; je
            }
            for (index, letter) in (0..).zip(ROOT) {
                // `realpath` asks about the folder itself on its way to each file in it.
                if stat.is_none() && usize::from(index) == ROOT.len() - 1 {
                    code.bytes.extend([0x80, 0x79, index, 0, 0x74, 6]); // cmp byte [rcx + index], 0; je past the next
                }
                code.branch(&[0x80, 0x79, index, *letter, 0x75], slow)?; // cmp byte [rcx + index], letter; jne
            }
            code.bytes.extend(&call);
            if traps_result {
                code.branch(&[0x85, 0xc0, 0x74], slow)?; // test eax, eax; jz
            }
            code.jump(syscall.from)?;
        }

        let mut jump = Code { address: site, bytes: Vec::new() };
        jump.jump(address + entry as u64)?;
        Some(Self { code: code.bytes, site, jump: jump.bytes })
    }
}

struct Code {
    address: Address,
    bytes: Vec<u8>,
}

impl Code {
    /// Fails if the target is out of reach.
    fn jump(&mut self, target: Address) -> Option<()> {
        let distance = i32::try_from(target.wrapping_sub(self.address + self.bytes.len() as u64 + 5) as i64).ok()?;
        self.bytes.extend([0xe9].into_iter().chain(distance.to_le_bytes()));
        Some(())
    }

    /// `instructions` end with a short branch that lacks its distance.
    fn branch(&mut self, instructions: &[u8], target: usize) -> Option<()> {
        self.bytes.extend(instructions);
        self.bytes.push(i8::try_from(target as isize - self.bytes.len() as isize - 1).ok()? as u8);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_detour_fits_its_room() {
        for number in (0..500).filter(|number| Detour::suits(*number)) {
            let read = |_, _| Some([[0xb8].as_slice(), &(number as u32).to_le_bytes(), &SYSCALL].concat());
            for traps_stat_results in [false, number != libc::SYS_fstat] {
                let syscall = Syscall { number, args: [0; 6], from: 0x1000 };
                let detour = Detour::new(&syscall, 0x9000, 0, traps_stat_results, read).unwrap();
                assert!(detour.code.len() as u64 <= DETOUR_SIZE);
            }
        }
    }
}
