//! Examines files on the build's behalf, and shows it their times on its own clock.

use std::os::fd::{AsFd, AsRawFd};

use nix::NixPath;

use super::call::{Address, StatFormat};
use super::clock::{Clock, Nanos, nanos, split};
use super::tracee::Tracee;

/// A device and an inode.
pub type FileId = (u64, u64);

const WANTED: u32 = libc::STATX_BASIC_STATS | libc::STATX_BTIME | libc::STATX_MNT_ID;

#[derive(Clone, Copy)]
pub struct Status(pub libc::statx);

impl Status {
    pub fn of_path(path: &[u8], follow: bool) -> Option<Self> {
        Self::query(libc::AT_FDCWD, path, if follow { 0 } else { libc::AT_SYMLINK_NOFOLLOW }, 0)
    }

    pub fn of_file(file: impl AsFd) -> Option<Self> {
        Self::query(file.as_fd().as_raw_fd(), b"", libc::AT_EMPTY_PATH, 0)
    }

    /// `mask` asks for more than the basic fields and the mount.
    pub fn query(folder: i32, path: &[u8], flags: i32, mask: u32) -> Option<Self> {
        // SAFETY: the structure is plain data, which the kernel fills in.
        let mut status: libc::statx = unsafe { std::mem::zeroed() };
        let mask = WANTED | mask & !libc::STATX_MNT_ID_UNIQUE;
        // SAFETY: both pointers are valid for the call.
        let result = path.with_nix_path(|path| unsafe { libc::statx(folder, path.as_ptr(), flags, mask, &mut status) });
        (result == Ok(0)).then_some(Self(status))
    }

    /// One of the `S_IF` constants.
    pub fn kind(&self) -> u32 {
        u32::from(self.0.stx_mode) & libc::S_IFMT
    }

    pub fn id(&self) -> FileId {
        (libc::makedev(self.0.stx_dev_major, self.0.stx_dev_minor), self.0.stx_ino)
    }

    pub fn mtime(&self) -> Nanos {
        time(self.0.stx_mtime)
    }

    pub fn ctime(&self) -> Nanos {
        time(self.0.stx_ctime)
    }

    /// Zero where the filesystem does not record it.
    pub fn birth_time(&self) -> Nanos {
        time(self.0.stx_btime)
    }

    /// Puts the build's times for the real ones. Reading a file leaves no mark, as under `noatime`.
    pub fn disguise(&mut self, clock: &Clock) {
        let modified = clock.modified(self.mtime(), self.ctime());
        let accessed = time(self.0.stx_atime);
        let accessed = if clock.was_chosen(accessed) { accessed } else { modified };
        let (changed, born) = (clock.translate(self.ctime()), clock.translate(self.birth_time()));
        let status = &mut self.0;
        for (field, value) in [
            (&mut status.stx_mtime, modified),
            (&mut status.stx_atime, accessed),
            (&mut status.stx_ctime, changed),
            (&mut status.stx_btime, born),
        ] {
            let (seconds, fraction) = split(value);
            (field.tv_sec, field.tv_nsec) = (seconds, fraction as u32);
        }
    }

    pub fn deliver(&self, tracee: Tracee, out: Address, format: StatFormat) -> Option<()> {
        let status = &self.0;
        if let StatFormat::Statx { .. } = format {
            return tracee.write_struct(out, status);
        }
        // SAFETY: the structure is plain data.
        let mut stat: libc::stat = unsafe { std::mem::zeroed() };
        (stat.st_dev, stat.st_ino) = self.id();
        (stat.st_nlink, stat.st_mode) = (status.stx_nlink.into(), status.stx_mode.into());
        (stat.st_uid, stat.st_gid) = (status.stx_uid, status.stx_gid);
        stat.st_rdev = libc::makedev(status.stx_rdev_major, status.stx_rdev_minor);
        (stat.st_size, stat.st_blocks) = (status.stx_size as i64, status.stx_blocks as i64);
        stat.st_blksize = status.stx_blksize.into();
        (stat.st_atime, stat.st_atime_nsec) = split(time(status.stx_atime));
        (stat.st_mtime, stat.st_mtime_nsec) = split(self.mtime());
        (stat.st_ctime, stat.st_ctime_nsec) = split(self.ctime());
        tracee.write_struct(out, &stat)
    }
}

fn time(stamp: libc::statx_timestamp) -> Nanos {
    nanos(stamp.tv_sec, stamp.tv_nsec.into())
}
