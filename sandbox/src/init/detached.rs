//! Mounts that are attached nowhere yet, through the kernel's descriptor-based mount calls.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::Path;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_RECURSIVE, syscall};
use nix::NixPath;
use nix::errno::Errno;

pub(super) const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;
pub(super) const NO_DEVICES: u64 = libc::MOUNT_ATTR_NODEV;

// From linux/mount.h.
const FSOPEN_CLOEXEC: u32 = 1;
const FSMOUNT_CLOEXEC: u32 = 1;
const FSCONFIG_SET_FLAG: u32 = 0;
const FSCONFIG_SET_STRING: u32 = 1;
const FSCONFIG_CMD_CREATE: u32 = 6;

pub(super) struct Detached(File);

impl Detached {
    /// A copy of the mounts at and below `path`.
    pub fn copy_of(path: &Path, restrictions: u64) -> io::Result<Self> {
        let tree = Self::clone_tree(path, AT_RECURSIVE)?;
        tree.restrict(restrictions, AT_RECURSIVE)?;
        Ok(tree)
    }

    /// Mounts the symbolic link `link` at `mount_point`. Neither path's last component is followed.
    pub fn mount_link(link: &Path, mount_point: &Path) -> io::Result<()> {
        let tree = Self::clone_tree(link, libc::AT_SYMLINK_NOFOLLOW)?;
        tree.make_read_only()?;
        tree.move_to(mount_point, 0)
    }

    fn clone_tree(path: &Path, lookup_flags: i32) -> io::Result<Self> {
        let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | lookup_flags as u32;
        // SAFETY: the path is a C string.
        let tree =
            path.with_nix_path(|path| unsafe { syscall(libc::SYS_open_tree, AT_FDCWD, path.as_ptr(), flags) })?;
        adopt(tree).map(Self)
    }

    /// A new filesystem. Each option is `name` or `name=value`.
    pub fn new(kind: &CStr, options: &[&str], restrictions: u64) -> io::Result<Self> {
        // SAFETY: every pointer is a C string that outlives its call, or null where the command takes none.
        unsafe {
            let context = adopt(syscall(libc::SYS_fsopen, kind.as_ptr(), FSOPEN_CLOEXEC))?;
            let configure = |command: u32, name: Option<&str>, value: Option<&str>| {
                let (name, value) = (name.map(CString::new).transpose()?, value.map(CString::new).transpose()?);
                let [name, value] = [&name, &value].map(|text| text.as_deref().map_or(std::ptr::null(), CStr::as_ptr));
                io::Result::Ok(Errno::result(syscall(
                    libc::SYS_fsconfig,
                    context.as_raw_fd(),
                    command,
                    name,
                    value,
                    0,
                ))?)
            };
            for option in options {
                match option.split_once('=') {
                    Some((name, value)) => configure(FSCONFIG_SET_STRING, Some(name), Some(value))?,
                    None => configure(FSCONFIG_SET_FLAG, Some(option), None)?,
                };
            }
            configure(FSCONFIG_CMD_CREATE, None, None)?;
            let restrictions = restrictions | libc::MOUNT_ATTR_NOSUID;
            adopt(syscall(libc::SYS_fsmount, context.as_raw_fd(), FSMOUNT_CLOEXEC, restrictions)).map(Self)
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    pub fn attach(&self, at: &Path) -> io::Result<()> {
        self.move_to(at, libc::MOVE_MOUNT_T_SYMLINKS)
    }

    fn move_to(&self, at: &Path, lookup_flags: u32) -> io::Result<()> {
        let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | lookup_flags;
        // SAFETY: both paths are C strings.
        let moved = at.with_nix_path(|at| unsafe {
            syscall(libc::SYS_move_mount, self.0.as_raw_fd(), c"".as_ptr(), AT_FDCWD, at.as_ptr(), flags)
        })?;
        Ok(Errno::result(moved).map(drop)?)
    }

    /// Leaves the mounts below this one as they are.
    pub fn make_read_only(&self) -> io::Result<()> {
        self.restrict(READ_ONLY, 0)
    }

    fn restrict(&self, restrictions: u64, reach: i32) -> io::Result<()> {
        let attr_set = restrictions | libc::MOUNT_ATTR_NOSUID;
        let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
        let (tree, flags) = (self.0.as_raw_fd(), AT_EMPTY_PATH | reach);
        // SAFETY: the pointer and the size are those of one `mount_attr`.
        let set = unsafe {
            syscall(libc::SYS_mount_setattr, tree, c"".as_ptr(), flags, &raw const change, size_of_val(&change))
        };
        Ok(Errno::result(set).map(drop)?)
    }
}

/// Takes over the descriptor that a system call has just returned.
fn adopt(returned: libc::c_long) -> io::Result<File> {
    // SAFETY: a new descriptor has no other owner.
    Ok(unsafe { File::from_raw_fd(Errno::result(returned)? as i32) })
}
