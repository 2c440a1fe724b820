//! The last steps before the command's `exec`.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use bstr::{BStr, BString, ByteSlice};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, FcntlArg, OFlag, OpenHow, ResolveFlag, fcntl, openat2};
use nix::sys::signal::SigSet;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{execve, fchdir, setsid};

use super::{Report, privileges, resources};
use crate::error::{Doing, Error, Result};
use crate::keeper::Source;
use crate::plan::Command;
use crate::role;

/// How many scripts the kernel lets name another as their interpreter.
const MOST_INTERPRETERS: usize = 5;

/// The keeper starts with every signal at its default, but for the two that glibc's `posix_spawn` ignores. Then it
/// ignores `SIGPIPE`.
const IGNORED: [i32; 3] = [libc::SIGPIPE, 32, 33];

/// A command with everything open that it needs.
pub(super) struct Ready {
    path: CString,
    argv: Vec<CString>,
    env: Vec<CString>,
    /// Each source is numbered above every target, so no `dup2` overwrites one.
    descriptors: BTreeMap<i32, OwnedFd>,
    terminal: Option<i32>,
    capabilities: u32,
    /// The value of the factor `resources`.
    resources: u32,
    line: UnixStream,
}

impl Ready {
    pub fn new(command: &Command, channels: Vec<(i32, Source)>, line: &UnixStream) -> Result<Self> {
        umask(Mode::from_bits_truncate(command.umask));
        let cwd = open_inside(command.cwd.as_bstr(), OFlag::O_PATH);
        cwd.and_then(fchdir).doing(format_args!("enter {:?} in the sandbox", command.cwd))?;
        check_program(command.path.clone())?;

        let floor = channels.iter().fold(2, |highest, (number, _)| highest.max(*number)).saturating_add(1);
        let lift = |descriptor: &dyn AsFd| {
            let number = fcntl(descriptor.as_fd(), FcntlArg::F_DUPFD_CLOEXEC(floor)).doing("number a descriptor")?;
            // SAFETY: the descriptor is new, so nothing else owns it.
            Ok::<_, Error>(unsafe { OwnedFd::from_raw_fd(number) })
        };
        let mut descriptors =
            BTreeMap::from([(0, lift(&io::stdin())?), (1, lift(&io::stdout())?), (2, lift(&io::stderr())?)]);
        let mut terminal = None;
        for (number, source) in channels {
            let descriptor = match source {
                Source::Open(descriptor) => lift(&descriptor),
                Source::Terminal(descriptor) => {
                    terminal = Some(number);
                    lift(&descriptor)
                }
                Source::Inside { path, flags, offset } => {
                    lift(&open_at(path.as_bstr(), flags, offset).doing(format_args!("open {path:?} in the sandbox"))?)
                }
                Source::Same(earlier) => lift(
                    descriptors.get(&earlier).ok_or(Errno::EBADF).doing(format_args!("share descriptor {earlier}"))?,
                ),
            };
            descriptors.insert(number, descriptor?);
        }
        let text = |text: &BString| CString::new(text.to_vec()).doing(format_args!("pass {text:?} to a program"));
        Ok(Self {
            path: text(&command.path)?,
            argv: command.argv.iter().map(text).collect::<Result<_>>()?,
            env: command.env.iter().map(text).collect::<Result<_>>()?,
            descriptors,
            terminal,
            capabilities: command.capabilities(),
            resources: command.resources,
            line: lift(line)?.into(),
        })
    }

    /// Becomes the command. A program that cannot be executed ends as it would in a shell.
    pub fn start(self) -> ! {
        role::finish(|| match self.prepare().doing("prepare the command") {
            Err(error) => drop(Report::Over(Err(error)).send(&self.line)),
            Ok(()) => {
                let Err(error) = execve(&self.path, &self.argv, &self.env);
                eprintln!("samebits: cannot run {:?}: {}", self.path, error.desc());
                // SAFETY: `_exit` has no preconditions.
                unsafe { libc::_exit(if error == Errno::ENOENT { 127 } else { 126 }) }
            }
        })
    }

    fn prepare(&self) -> io::Result<()> {
        setsid()?;
        // SAFETY: these calls take only numbers, and the descriptors that they replace are never used again.
        unsafe {
            Errno::result(libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
            for (number, descriptor) in &self.descriptors {
                Errno::result(libc::dup2(descriptor.as_raw_fd(), *number))?;
            }
            if let Some(terminal) = self.terminal {
                Errno::result(libc::ioctl(terminal, libc::TIOCSCTTY, 0))?;
            }
        }
        for signal in IGNORED {
            let default = [0u64; 4];
            // SAFETY: all zeroes is the kernel's `sigaction` for the default. libc's wrapper refuses two of the signals.
            Errno::result(unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, default.as_ptr(), 0usize, 8usize) })?;
        }
        SigSet::empty().thread_set_mask()?;
        resources::restrict_command(self.resources)?;
        Ok(privileges::drop_capabilities(self.capabilities)?)
    }
}

/// Follows none of the links in `/proc/self`, which lead to the host's files for as long as we are not the command.
fn open_inside(path: &BStr, flags: OFlag) -> nix::Result<OwnedFd> {
    let mode = Mode::from_bits_truncate(if flags.contains(OFlag::O_CREAT) { 0o666 } else { 0 });
    let how = OpenHow::new().flags(flags | OFlag::O_CLOEXEC).mode(mode).resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS);
    openat2(AT_FDCWD, path.as_bytes(), how)
}

fn open_at(path: &BStr, flags: i32, offset: u64) -> io::Result<File> {
    let mut file = File::from(open_inside(path, OFlag::from_bits_truncate(flags))?);
    if offset > 0 {
        file.seek(SeekFrom::Start(offset))?;
    }
    Ok(file)
}

/// Refuses `/proc/self/exe` and its like as the program or its interpreter. The command would then hold our own
/// executable through the host's mount of it, which may be writable.
fn check_program(mut path: BString) -> Result<()> {
    for _ in 0..=MOST_INTERPRETERS {
        let mut head = Vec::new();
        match open_inside(path.as_bstr(), OFlag::O_RDONLY | OFlag::O_NONBLOCK) {
            Err(Errno::ELOOP) => return Err(Error::Setup(format!("cannot run {path:?}: it leads out of the sandbox"))),
            Err(_) => break,
            Ok(file) => drop(File::from(file).take(256).read_to_end(&mut head)),
        }
        let words = head.strip_prefix(b"#!").unwrap_or_default().split(|byte| b" \t\n\0".contains(byte));
        let Some(interpreter) = words.into_iter().find(|word| !word.is_empty()) else { break };
        path = interpreter.into();
    }
    Ok(())
}
