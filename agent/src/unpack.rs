//! Lays out a source for one trial.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::{TimeSpec, TimeValLike};
use samebits_model::study::Source;
use samebits_model::{Factor, Setting};
use samebits_sandbox::Conditions;
use tar::EntryType;
use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;

use crate::checkout::{Checkout, HELD_AGE_SECONDS};

pub const SECOND: i64 = 1_000_000_000;

/// Whether a file of this time, in nanoseconds, was made by a build or checked out for it.
pub fn is_fresh(mtime: i64, build: &Conditions) -> bool {
    mtime / SECOND >= build.clock - HELD_AGE_SECONDS
}

/// Sets the time of the path itself, even where it is a link.
pub fn set_mtime(path: &Path, nanoseconds: i64) -> io::Result<()> {
    let time = TimeSpec::nanoseconds(nanoseconds);
    Ok(utimensat(AT_FDCWD, path, &time, &time, UtimensatFlags::NoFollowSymlink)?)
}

/// `mode` as a file created under `umask` would have it. Only its executable bit is kept.
pub fn apply_umask(mode: u32, umask: u32) -> u32 {
    (if mode & 0o100 == 0 { 0o666 } else { 0o777 }) & !umask
}

/// Unpacks a tar with its stored times and modes.
pub fn unpack(archive: &Path, directory: &Path) -> io::Result<()> {
    let times = extract(archive, directory)?;
    set_metadata(directory, &times, None, None)
}

/// Unpacks `source`'s tar with the times and modes that `conditions` give it. Returns the rule for its times, unless
/// they are fixed.
pub fn unpack_source(
    archive: &Path,
    directory: &Path,
    source: &Source,
    conditions: &Conditions,
) -> io::Result<Option<Checkout>> {
    let times = extract(archive, directory)?;
    // Every file of a checkout is stored with the time of its commit.
    let commit_time = times.values().copied().max().filter(|_| !source.has_recent_times);
    let checkout = source.is_checkout.then(|| Checkout::new(directory, commit_time));
    let is_umask_varied = !source.has_fixed_modes && conditions.setting.get(Factor::Umask) != Setting::HELD;
    set_metadata(directory, &times, checkout.zip(Some(conditions)), is_umask_varied.then_some(conditions.umask))?;
    Ok(checkout)
}

/// Returns the stored time of each path, in seconds.
fn extract(archive: &Path, directory: &Path) -> io::Result<HashMap<PathBuf, i64>> {
    let mut archive = tar::Archive::new(BufReader::with_capacity(1 << 16, File::open(archive)?));
    archive.set_preserve_mtime(false);
    let mut times = HashMap::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        if !matches!(entry.header().entry_type(), EntryType::Regular | EntryType::Directory | EntryType::Symlink) {
            let name = entry.path()?.display().to_string();
            return Err(io::Error::other(format!("{name} in the source is not a file, a directory or a link")));
        }
        times.insert(directory.join(entry.path()?), entry.header().mtime()?.min(u64::from(u32::MAX) * 2) as i64);
        entry.unpack_in(directory)?;
    }
    Ok(times)
}

/// A directory's time is set after its contents are made. The walk follows no link, so it stays in the tree.
fn set_metadata(
    directory: &Path,
    stored_times: &HashMap<PathBuf, i64>,
    checkout: Option<(Checkout, &Conditions)>,
    umask: Option<u32>,
) -> io::Result<()> {
    let oldest = stored_times.values().copied().min().unwrap_or(1);
    for entry in WalkDir::new(directory) {
        let entry = entry?;
        let path = entry.path();
        let mtime = match checkout {
            Some((checkout, conditions)) => {
                checkout.compute_mtime(path.strip_prefix(directory).unwrap_or(path), conditions)
            }
            None => stored_times.get(path).copied().unwrap_or(oldest) * SECOND,
        };
        set_mtime(path, mtime)?;
        if let Some(umask) = umask.filter(|_| !entry.path_is_symlink()) {
            fs::set_permissions(path, Permissions::from_mode(apply_umask(entry.metadata()?.mode(), umask)))?;
        }
    }
    Ok(())
}
