//! Reaches into a task: its memory, its descriptors and its folder in `/proc`.
//!
//! A task can be killed at any moment, so everything here can fail, and callers then let the kernel have its way.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::arch::PAGE;
use super::call::Address;

#[derive(Clone, Copy)]
pub struct Tracee(pub Pid);

impl Tracee {
    /// Reads as far as the memory goes.
    pub fn read_some(self, address: Address, buffer: &mut [u8]) -> usize {
        let remote = RemoteIoVec { base: address as usize, len: buffer.len() };
        process_vm_readv(self.0, &mut [IoSliceMut::new(buffer)], &[remote]).unwrap_or(0)
    }

    pub fn read(self, address: Address, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        (self.read_some(address, &mut bytes) == length).then_some(bytes)
    }

    pub fn read_words<const N: usize>(self, address: Address) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        (self.read_some(address, words.as_flattened_mut()) == N * 8).then(|| words.map(u64::from_ne_bytes))
    }

    /// A null pointer gives an empty path.
    pub fn read_path(self, address: Address) -> Option<Vec<u8>> {
        let mut path = Vec::new();
        let mut piece = [0; 256];
        while address != 0 && path.len() < libc::PATH_MAX as usize {
            let next = address.checked_add(path.len() as u64)?;
            let room = piece.len().min((PAGE - next % PAGE) as usize);
            let length = self.read_some(next, &mut piece[..room]);
            if let Some(end) = piece[..length].find_byte(0) {
                path.extend_from_slice(&piece[..end]);
                return Some(path);
            }
            path.extend_from_slice(piece.get(..length).filter(|piece| !piece.is_empty())?);
        }
        path.is_empty().then_some(path)
    }

    pub fn write(self, address: Address, bytes: &[u8]) -> Option<()> {
        let remote = RemoteIoVec { base: address as usize, len: bytes.len() };
        (process_vm_writev(self.0, &[IoSlice::new(bytes)], &[remote]) == Ok(bytes.len())).then_some(())
    }

    /// Writes to code, piece after piece.
    pub fn patch(self, pieces: &[(Address, &[u8])]) -> Option<()> {
        let memory = File::options().write(true).open(self.proc_path("mem")).ok()?;
        pieces.iter().try_for_each(|(address, bytes)| memory.write_all_at(bytes, *address)).ok()
    }

    pub fn write_words(self, address: Address, words: &[u64]) -> Option<()> {
        self.write(address, &bytes_of_words(words))
    }

    /// Writes a kernel structure, which must have no padding that is uninitialised.
    pub fn write_struct<T: Copy>(self, address: Address, value: &T) -> Option<()> {
        // SAFETY: callers pass C structures that began as zeroes.
        self.write(address, unsafe { std::slice::from_raw_parts(std::ptr::from_ref(value).cast(), size_of::<T>()) })
    }

    pub fn proc_path(self, name: &str) -> String {
        format!("/proc/{}/{name}", self.0)
    }

    /// The link in `/proc` that stands for a descriptor, or for the working folder.
    pub fn fd_path(self, fd: i32) -> String {
        if fd == libc::AT_FDCWD { self.proc_path("cwd") } else { format!("/proc/{}/fd/{fd}", self.0) }
    }

    pub fn fd_target(self, fd: i32) -> Option<Vec<u8>> {
        read_link(self.fd_path(fd).as_bytes())
    }

    pub fn proc_file(self, name: &str) -> Option<Vec<u8>> {
        let mut text = Vec::with_capacity(4096);
        // `take` keeps the library from asking for a size that `/proc` does not know.
        File::open(self.proc_path(name)).ok()?.take(u64::MAX).read_to_end(&mut text).ok()?;
        Some(text)
    }

    /// A line of `/proc/PID/status`.
    pub fn status(self, field: &str) -> Option<String> {
        let text = self.proc_file("status")?;
        let value = text.lines().find_map(|line| line.strip_prefix(field.as_bytes())?.strip_prefix(b":"))?;
        Some(value.trim().to_str_lossy().into_owned())
    }

    /// The CPU time of its process so far.
    pub fn cpu(self) -> Duration {
        let mut clock = 0;
        // SAFETY: the library fills in `clock`.
        let found = unsafe { libc::clock_getcpuclockid(self.0.as_raw(), &mut clock) } == 0;
        Duration::from_nanos(if found { super::clock::real(clock) as u64 } else { 0 })
    }

    /// The letter for its state, as `ps` shows it.
    pub fn state(self) -> Option<u8> {
        let text = self.proc_file("stat")?;
        text.get(text.rfind_byte(b')')? + 2).copied()
    }

    /// A path that leads the supervisor where `path` leads the task.
    pub fn reach(self, folder: i32, path: &[u8]) -> Vec<u8> {
        const OWN: [(&[u8], &str); 6] = [
            (b"/proc/self/", ""),
            (b"/proc/thread-self/", ""),
            (b"/dev/fd/", "fd/"),
            (b"/dev/stdin", "fd/0"),
            (b"/dev/stdout", "fd/1"),
            (b"/dev/stderr", "fd/2"),
        ];
        match path.first() {
            None => self.fd_path(folder).into_bytes(),
            Some(b'/') => OWN
                .iter()
                .find_map(|(alias, name)| Some([self.proc_path(name).as_bytes(), path.strip_prefix(*alias)?].concat()))
                .unwrap_or_else(|| path.to_vec()),
            Some(_) => [self.fd_path(folder).as_bytes(), b"/", path].concat(),
        }
    }
}

pub fn bytes_of_words(words: &[u64]) -> Vec<u8> {
    words.iter().map(|word| word.to_ne_bytes()).collect::<Vec<_>>().into_flattened()
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn read_link(path: &[u8]) -> Option<Vec<u8>> {
    std::fs::read_link(as_path(path)).ok().map(|target| target.into_os_string().into_vec())
}

pub fn open_process(pid: Pid) -> io::Result<OwnedFd> {
    // SAFETY: takes no pointer, and returns a new descriptor.
    unsafe { Ok(OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0))? as i32)) }
}

/// Duplicates a descriptor of another process. The two share their offset.
pub fn take_fd(process: &OwnedFd, fd: i32) -> io::Result<OwnedFd> {
    // SAFETY: takes no pointer, and returns a new descriptor.
    unsafe {
        let copy = Errno::result(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), fd, 0))?;
        Ok(OwnedFd::from_raw_fd(copy as i32))
    }
}

/// The absolute path, without links or `..`, of the file that `path` names.
pub fn resolve_path(path: &[u8], follows_link: bool) -> Option<Vec<u8>> {
    let flags = libc::O_PATH | if follows_link { 0 } else { libc::O_NOFOLLOW };
    let file = File::options().read(true).custom_flags(flags).open(as_path(path)).ok()?;
    read_link(format!("/proc/self/fd/{}", file.as_raw_fd()).as_bytes())
}
