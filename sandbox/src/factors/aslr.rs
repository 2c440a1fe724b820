//! `aslr`: where the code, the heap, the libraries and the stack lie.

use std::io;

use samebits_model::Setting;

use super::{Definition, SUPERVISOR_REMEDY, Stage};
use crate::error::Result;

pub(super) struct Aslr;

impl Definition for Aslr {
    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        // Without the supervisor a moved layout is the kernel's own, which cannot be had again.
        if !stage.supervised() && value == Setting::HELD {
            stage.world.persona |= libc::ADDR_NO_RANDOMIZE;
        }
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        let on_stack = 0u8;
        // SAFETY: with no increment this only asks where the heap ends.
        let heap = unsafe { libc::sbrk(0) };
        // SAFETY: the call takes a number.
        let loader = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
        let addresses = [&raw const on_stack as usize, heap as usize, libc::getpid as *const () as usize, loader];
        // A static executable has no loader.
        Ok(addresses.iter().filter(|address| **address != 0).map(|address| format!("{address:#x}")).collect())
    }

    fn remedy(&self) -> &'static str {
        SUPERVISOR_REMEDY
    }
}
