//! The socket between process 1 and the keeper.

use std::collections::BTreeSet;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use samebits_model::outcome::{Exit, UnseededInput};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::plan;

/// The figures let the keeper name a limit that was passed between two of its samples.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ended {
    pub exit: Exit,
    pub emulated: Vec<String>,
    /// The 32-bit programs that ran, whose calls the supervisor does not see.
    pub escaped: Vec<String>,
    pub unseeded: BTreeSet<UnseededInput>,
    /// How many were left when the command failed.
    pub tasks: u64,
    pub largest_process: u64,
    /// The bytes written to the overlay.
    pub discarded: u64,
}

impl Ended {
    pub fn with(exit: Exit) -> Self {
        Self {
            exit,
            emulated: Vec::new(),
            escaped: Vec::new(),
            unseeded: BTreeSet::new(),
            tasks: 0,
            largest_process: 0,
            discarded: 0,
        }
    }
}

/// What process 1 tells the keeper.
pub(crate) enum Report {
    /// The sandbox's root, through which the keeper watches it.
    Isolated(OwnedFd),
    Over(Result<Ended>),
}

impl Report {
    /// Each report starts with one byte, to which a descriptor can be attached.
    pub(super) fn send(&self, line: &UnixStream) -> io::Result<()> {
        let announce = |attached: &[ControlMessage]| {
            sendmsg::<()>(line.as_raw_fd(), &[IoSlice::new(&[0])], attached, MsgFlags::empty(), None)
        };
        match self {
            Self::Isolated(root) => Ok(announce(&[ControlMessage::ScmRights(&[root.as_raw_fd()])]).map(drop)?),
            Self::Over(outcome) => {
                announce(&[])?;
                plan::send(line, outcome)
            }
        }
    }

    pub fn receive(line: &UnixStream) -> io::Result<Self> {
        let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let message = recvmsg::<()>(line.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::empty())?;
        match message.cmsgs()?.next() {
            // SAFETY: the kernel has just made this descriptor.
            Some(ControlMessageOwned::ScmRights(root)) => Ok(Self::Isolated(unsafe { OwnedFd::from_raw_fd(root[0]) })),
            _ => plan::receive(line).map(Self::Over),
        }
    }
}
