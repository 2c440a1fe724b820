//! The factor `filesystem`: what `stat`, `getdents` and `statfs` say about how files are stored.
//!
//! In the writable directories every such value is computed, so that it is equal on all hosts while the factor is
//! held. The root's files keep their real values while it is held, which spares a trap for most calls of a compiler.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::NixPath;
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};
use samebits_model::Setting;
use samebits_model::setting::mix;

use super::clock::Nanos;
use super::identity::{hash, replace_places};
use super::listing::Entry;
use super::places::Places;
use super::stat::{FileId, Status};
use super::tracee::read_link;
use crate::factors::draw;

/// Inode numbers stay below this, so that they fit the 32-bit fields of archive formats.
const INODE_COUNT: u64 = 1 << 31;
const SECTOR_BYTES: u64 = 512;
const HELD_BLOCK_BYTES: u32 = 4096;
const VARIED_BLOCK_BYTES: u32 = 16_384;
const DEVICE_MAJOR: u32 = 259;
const CAPACITY_BYTES: u64 = 1 << 40;

pub struct Filesystem {
    seed: u32,
    places: Places,
    proc_mount: Option<u64>,
    /// Whether a birth time tells a file from an earlier one with its inode. On an overlay, a copy-up changes it.
    has_stable_birth_times: bool,
    /// The number shown for each file, by its real identity and birth time.
    inodes: HashMap<(FileId, Nanos), u64>,
    /// How many numbers have been derived from each path's hash.
    path_counts: HashMap<u64, u64>,
    used_inodes: HashSet<u64>,
}

impl Filesystem {
    pub fn new(seed: u32, places: Places) -> Self {
        let is_overlay = |path: &[u8]| statfs(path).is_ok_and(|it| it.filesystem_type() == OVERLAYFS_SUPER_MAGIC);
        let has_stable_birth_times = !places.iter().any(is_overlay);
        let proc_mount = Status::of_path(b"/proc", true).map(|status| status.0.stx_mnt_id);
        let (inodes, path_counts, used_inodes) = Default::default();
        Self { seed, places, proc_mount, has_stable_birth_times, inodes, path_counts, used_inodes }
    }

    pub fn is_varied(&self) -> bool {
        self.seed != Setting::HELD
    }

    /// Replaces the storage properties in `status`, and returns whether it did. `get_path` gives the file's absolute
    /// path, and is called only for a file that has no number yet.
    pub fn virtualize(&mut self, status: &mut Status, get_path: impl FnOnce() -> Option<Vec<u8>>) -> bool {
        let is_stored = matches!(status.kind(), libc::S_IFREG | libc::S_IFDIR | libc::S_IFLNK);
        if self.places.hold(status) {
            status.0.stx_ino = self.get_inode(status, get_path);
            (status.0.stx_dev_major, status.0.stx_dev_minor) = (DEVICE_MAJOR, 100 + self.get_device_offset());
        } else if self.is_varied() && is_stored && Some(status.0.stx_mnt_id) != self.proc_mount {
            status.0.stx_ino = self.shift_root_inode(status.0.stx_ino);
            status.0.stx_dev_minor += self.get_device_offset();
        } else {
            return false;
        }
        let is_directory = status.kind() == libc::S_IFDIR;
        let fields = &mut status.0;
        // A file with holes keeps its real block count, from which `cp` and `tar` detect them.
        let is_sparse =
            !is_directory && fields.stx_blocks * SECTOR_BYTES + u64::from(HELD_BLOCK_BYTES) < fields.stx_size;
        fields.stx_blksize = self.get_block_bytes();
        if is_directory && self.is_varied() {
            // As on Btrfs, where subdirectories add no links.
            (fields.stx_size, fields.stx_nlink) = ((64 + 2 * draw(self.seed, 1, 512)).into(), fields.stx_nlink.min(1));
        } else if is_directory {
            fields.stx_size = HELD_BLOCK_BYTES.into();
        }
        if !is_sparse {
            let block_bytes = u64::from(fields.stx_blksize);
            // A varied filesystem charges a block for metadata, so that every size gives another count.
            let block_count = fields.stx_size.div_ceil(block_bytes) + u64::from(self.is_varied());
            fields.stx_blocks = block_count * block_bytes / SECTOR_BYTES;
        }
        true
    }

    /// Gives the `entries` of `directory` the inode numbers that `stat` shows for them.
    pub fn renumber_entries(&mut self, directory: &OwnedFd, entries: &mut [Entry]) {
        if !Status::of_file(directory).is_some_and(|status| self.places.hold(&status)) {
            if self.is_varied() {
                entries.iter_mut().for_each(|entry| entry.inode = self.shift_root_inode(entry.inode));
            }
            return;
        }
        let path = read_link(format!("/proc/self/fd/{}", directory.as_raw_fd()).as_bytes()).unwrap_or_default();
        for entry in entries {
            let get_path = || match &entry.name[..] {
                b"." => Some(path.clone()),
                b".." => Some(path[..path.iter().rposition(|byte| *byte == b'/')?].to_vec()),
                name => Some([&path, b"/".as_slice(), name].concat()),
            };
            if let Some(mut status) = Status::query(directory.as_raw_fd(), &entry.name, libc::AT_SYMLINK_NOFOLLOW, 0) {
                self.virtualize(&mut status, get_path);
                entry.inode = status.0.stx_ino;
            }
        }
    }

    /// The result of `statfs`. None for a kernel filesystem such as `/proc`, and for an error.
    pub fn query_statistics(&self, path: &[u8]) -> Option<libc::statfs> {
        // SAFETY: the structure is plain data, which the kernel fills in.
        let mut statistics: libc::statfs = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are valid for the call.
        let result = path.with_nix_path(|path| unsafe { libc::statfs(path.as_ptr(), &mut statistics) });
        if result != Ok(0) || statistics.f_blocks == 0 {
            return None;
        }
        let block_bytes = self.get_block_bytes();
        let capacity_bytes = CAPACITY_BYTES + (u64::from(self.get_device_offset()) << 35);
        let block_count = capacity_bytes / u64::from(block_bytes);
        statistics.f_type = if self.is_varied() { libc::BTRFS_SUPER_MAGIC } else { libc::EXT4_SUPER_MAGIC };
        (statistics.f_bsize, statistics.f_frsize) = (block_bytes.into(), block_bytes.into());
        let free_count = block_count / if self.is_varied() { 3 } else { 2 };
        (statistics.f_blocks, statistics.f_bfree, statistics.f_bavail) = (block_count, free_count, free_count);
        (statistics.f_files, statistics.f_ffree) = (block_count / 4, free_count / 4);
        // SAFETY: the id is two integers, in fields that `libc` keeps private.
        statistics.f_fsid = unsafe { std::mem::transmute::<u64, libc::fsid_t>(mix(self.seed.into(), 0)) };
        Some(statistics)
    }

    /// The number follows from the path at which the file is first seen, and so not from the order of parallel jobs.
    fn get_inode(&mut self, status: &Status, get_path: impl FnOnce() -> Option<Vec<u8>>) -> u64 {
        let birth_time = if self.has_stable_birth_times { status.birth_time() } else { 0 };
        *self.inodes.entry((status.id(), birth_time)).or_insert_with(|| {
            let path_hash = hash(self.seed.into(), &replace_places(&self.places, &get_path().unwrap_or_default()));
            let count = self.path_counts.entry(path_hash).or_default();
            loop {
                *count += 1;
                let inode = 2 + mix(path_hash, *count) % (INODE_COUNT - 2);
                if self.used_inodes.insert(inode) {
                    return inode;
                }
            }
        })
    }

    fn shift_root_inode(&self, inode: u64) -> u64 {
        inode.wrapping_add((1000 + draw(self.seed, 2, 1_000_000)).into())
    }

    fn get_device_offset(&self) -> u32 {
        if self.is_varied() { 1 + draw(self.seed, 0, 100) } else { 0 }
    }

    fn get_block_bytes(&self) -> u32 {
        if self.is_varied() { VARIED_BLOCK_BYTES } else { HELD_BLOCK_BYTES }
    }
}
