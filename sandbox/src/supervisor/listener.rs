//! Seccomp user notification: receives trapped calls and answers them.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::unistd::Pid;

use super::call::Syscall;

nix::ioctl_readwrite!(receive, b'!', 0, libc::seccomp_notif);
nix::ioctl_readwrite!(send, b'!', 1, libc::seccomp_notif_resp);
nix::ioctl_write_ptr!(add_fd, b'!', 3, libc::seccomp_notif_addfd);
const SET_FLAGS: nix::sys::ioctl::ioctl_num_type = nix::request_code_write!(b'!', 4, size_of::<u64>());
/// Hands the CPU straight from the task to the listener and back, where waking another would cost several times more.
const SYNC_WAKE_UP: u64 = 1;

pub enum Reply {
    /// Lets the kernel make the call.
    Proceed,
    Return(i64),
    Fail(i32),
    /// Returns a new descriptor for this file.
    Give {
        file: OwnedFd,
        close_on_exec: bool,
        /// A free number to use, if the task's limit allows it. The default is the lowest.
        fd: Option<i32>,
    },
}

pub struct Listener(OwnedFd);

/// Puts the calling process under a filter, and returns the descriptor for its listener.
pub fn install(code: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    nix::sys::prctl::set_no_new_privs()?;
    let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
    // Once a call is received only a fatal signal ends it, so the supervisor never acts on one that is made again.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` points to `code`, and the kernel returns a new descriptor.
    unsafe {
        let fd = Errno::result(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program))?;
        Ok(OwnedFd::from_raw_fd(fd as i32))
    }
}

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        // SAFETY: takes no pointer. Kernels before 6.6 refuse it, and are only slower.
        unsafe { libc::ioctl(fd.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        Self(fd)
    }

    /// Gives nothing if a signal has withdrawn the call.
    pub fn receive(&self) -> Option<(u64, Pid, Syscall)> {
        // SAFETY: the structure is plain data, which the kernel wants zeroed.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request matches the structure.
        unsafe { receive(self.0.as_raw_fd(), &mut notice) }.ok()?;
        let data = notice.data;
        let call = Syscall { number: data.nr.into(), args: data.args, from: data.instruction_pointer };
        Some((notice.id, Pid::from_raw(notice.pid as i32), call))
    }

    pub fn reply(&self, id: u64, reply: Reply) {
        let (val, error, flags) = match reply {
            Reply::Proceed => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Return(value) => (value, 0, 0),
            Reply::Fail(errno) => (0, -errno, 0),
            Reply::Give { file, close_on_exec, fd } => {
                let request = libc::seccomp_notif_addfd {
                    id,
                    flags: (libc::SECCOMP_ADDFD_FLAG_SEND | fd.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD)) as u32,
                    srcfd: file.as_raw_fd() as u32,
                    newfd: fd.unwrap_or(0) as u32,
                    newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
                };
                // SAFETY: the request matches the structure.
                match unsafe { add_fd(self.0.as_raw_fd(), &request) } {
                    Ok(_) => return,
                    Err(_) if fd.is_some() => return self.reply(id, Reply::Give { file, close_on_exec, fd: None }),
                    Err(errno) => (0, -(errno as i32), 0),
                }
            }
        };
        // SAFETY: the request matches the structure. It fails only if the task has been killed.
        let _ = unsafe { send(self.0.as_raw_fd(), &mut libc::seccomp_notif_resp { id, val, error, flags }) };
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
