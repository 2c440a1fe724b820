//! Spares the trap on calls about the read-only root, which are most of what a compiler or a linker makes.
//!
//! A filter cannot see paths. So once one place in a program has trapped a few times, it is patched to look first.

use std::ops::Range;

use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};

use super::arch::{DETOUR_SIZE, Detour, PAGE, ROOT};
use super::call::{Address, Syscall};
use super::places::Places;
use super::stat::Status;
use super::tracee::Tracee;

/// A patch costs about as much as this many traps.
const WORTHWHILE: u32 = 4;

/// The second before which nothing in the places was changed, or `None` if shortcuts would miss some of them.
pub fn age_of_root(places: &Places) -> Option<i64> {
    let born = |place: &[u8]| {
        let status = Status::query(libc::AT_FDCWD, place, 0, libc::STATX_BTIME).filter(|_| !place.starts_with(ROOT))?;
        // The files below an overlay are older than its top.
        let is_overlay = statfs(place).ok()?.filesystem_type() == OVERLAYFS_SUPER_MAGIC;
        Some(if is_overlay || status.0.stx_mask & libc::STATX_BTIME == 0 { 0 } else { status.0.stx_btime.tv_sec })
    };
    // `None` is the least.
    places.iter().map(born).min()?
}

/// Those of a process that has its memory to itself.
pub struct Shortcuts {
    /// The start of the detours, which grow downwards through a page that is free.
    lowest: Address,
    /// The addresses whose calls the filter ignores.
    loader: Range<Address>,
    sites: Vec<(Address, u32)>,
}

impl Shortcuts {
    /// The filter must ignore the page that ends at `end`.
    pub fn new(end: Address, loader: Range<Address>) -> Option<Self> {
        (loader.contains(&end) && loader.contains(&(end - PAGE))).then_some(Self {
            lowest: end,
            loader,
            sites: Vec::new(),
        })
    }

    /// Counts a trap. The task is inside the call, so it cannot be executing what is changed.
    /// `traps_stat_results` is as for [`Detour::new`].
    pub fn trapped(
        &mut self,
        tracee: Tracee,
        syscall: &Syscall,
        age_of_root: i64,
        traps_stat_results: bool,
    ) -> Option<()> {
        if !Detour::suits(syscall.number) || self.loader.contains(&syscall.from) {
            return None;
        }
        let Some((_, traps)) = self.sites.iter_mut().find(|(site, _)| *site == syscall.from) else {
            self.sites.push((syscall.from, 1));
            return None;
        };
        *traps = traps.saturating_add(1);
        let address = self.lowest - DETOUR_SIZE;
        if *traps != WORTHWHILE || address / PAGE != (self.lowest - 1) / PAGE || address.is_multiple_of(PAGE) {
            return None;
        }
        let detour =
            Detour::new(syscall, address, age_of_root, traps_stat_results, |site, length| tracee.read(site, length))?;
        self.lowest = address;
        tracee.patch(&[(address, &detour.code), (detour.site, &detour.jump)])
    }
}
