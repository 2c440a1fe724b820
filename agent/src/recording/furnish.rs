//! Lays out a recording's files in an empty sandbox.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use samebits_sandbox::{Conditions, Scratch};

use super::{Bytes, Entry, EntryKind, Mover, Recording};
use crate::Store;
use crate::checkout::Checkout;
use crate::unpack::{SECOND, apply_umask, is_fresh, set_mtime};

/// A recording under one setting.
pub struct Stage<'a> {
    pub recorded: &'a Conditions,
    pub conditions: &'a Conditions,
    pub scratch: &'a Scratch,
    pub mover: &'a Mover,
}

impl Stage<'_> {
    /// Where a recorded path lies on the host now. A bundle may come from anyone, so `..` leads nowhere.
    pub fn host_path(&self, path: &Bytes) -> Option<PathBuf> {
        let path = self.mover.text(&path.0);
        let path = path.to_path().ok().filter(|path| path.components().all(|part| part != Component::ParentDir))?;
        self.scratch.host_path(path)
    }

    pub fn furnish(&self, recording: &Recording, contents: &Store) -> io::Result<()> {
        let entries: Vec<(PathBuf, &Entry)> =
            recording.files.iter().filter_map(|(path, entry)| Some((self.host_path(path)?, entry))).collect();
        // Every folder is made before any link, so that nothing is ever written through a link.
        let mut implied = Vec::new();
        for (path, entry) in &entries {
            let folder = if entry.kind == EntryKind::Folder { path } else { path.parent().unwrap_or(path) };
            implied.extend(folder.ancestors().take_while(|folder| !folder.exists()));
            fs::create_dir_all(folder)?;
        }
        for (path, entry) in &entries {
            match &entry.kind {
                EntryKind::File(digest) => drop(fs::copy(contents.path(*digest), path)?),
                EntryKind::Unread(size) => File::create(path)?.set_len(*size)?,
                EntryKind::Folder | EntryKind::Link(_) => {}
            }
        }
        for (path, entry) in &entries {
            if let EntryKind::Link(target) = &entry.kind
                && path.symlink_metadata().is_err()
            {
                symlink(self.mover.text(&target.0).to_path_lossy(), path)?;
            }
        }
        for folder in implied {
            set_mtime(folder, 0)?;
        }
        // Children come before their folder, which may then lose its permissions.
        for (path, entry) in entries.iter().rev() {
            set_mtime(path, self.compute_mtime(path, entry, recording.checkout))?;
            if !matches!(entry.kind, EntryKind::Link(_)) {
                fs::set_permissions(path, Permissions::from_mode(self.mode(entry)))?;
            }
        }
        Ok(())
    }

    /// A file made by the build, or checked out for it, would have the new clock's time. `path` is on the host.
    fn compute_mtime(&self, path: &Path, entry: &Entry, checkout: Option<Checkout>) -> i64 {
        if let Some(checkout) = checkout
            && let Some(source) = self.scratch.host_path(&self.conditions.places.source)
            && let relative = path.strip_prefix(source).unwrap_or(Path::new(path.file_name().unwrap_or_default()))
            && entry.mtime == checkout.compute_mtime(relative, self.recorded)
        {
            return checkout.compute_mtime(relative, self.conditions);
        }
        let shift = if is_fresh(entry.mtime, self.recorded) { self.conditions.clock - self.recorded.clock } else { 0 };
        entry.mtime.saturating_add(shift.saturating_mul(SECOND))
    }

    fn mode(&self, entry: &Entry) -> u32 {
        let is_varied = entry.masked && self.conditions.umask != self.recorded.umask;
        (if is_varied { apply_umask(entry.mode, self.conditions.umask) } else { entry.mode }) & 0o777
    }
}
