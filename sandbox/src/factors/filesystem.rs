//! `filesystem`: inode and device numbers, block counts, directory sizes and `statfs`. The supervisor applies it.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use nix::sys::statvfs::statvfs;

use super::{Definition, SUPERVISOR_REMEDY};

pub(super) struct Filesystem;

impl Definition for Filesystem {
    fn observe(&self) -> io::Result<Vec<String>> {
        fs::create_dir("/tmp/filesystem")?;
        fs::write("/tmp/filesystem/file", "contents")?;
        let (directory, file) = (fs::metadata("/tmp/filesystem")?, fs::metadata("/tmp/filesystem/file")?);
        let free_blocks = statvfs("/tmp")?.blocks_free();
        Ok([file.ino(), file.dev(), file.blocks(), directory.size(), free_blocks].map(|it| it.to_string()).into())
    }

    fn remedy(&self) -> &'static str {
        SUPERVISOR_REMEDY
    }
}
