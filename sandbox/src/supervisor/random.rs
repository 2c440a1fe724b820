//! Seeded stand-ins for the kernel's random numbers.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use blake3::OutputReader;
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, send, setsockopt, sockopt};

use super::call::Address;
use super::listener::Reply;
use super::proc_files::create_memory_file;
use super::tracee::Tracee;

/// Most programs read a few bytes, so a device is filled a little at a time.
const PORTION: usize = 4096;
/// The descriptors given for a random device, on which alone `lseek` traps. They are the last that `select` takes.
/// The length is a power of two, to which the range is aligned.
pub const DEVICE_FDS: Range<i32> = 992..1024;

#[derive(Clone, Copy)]
pub enum Source {
    Device,
    Uuid,
}

impl Source {
    pub fn at(path: &[u8]) -> Option<Self> {
        match path {
            b"/dev/urandom" | b"/dev/random" => Some(Self::Device),
            b"/proc/sys/kernel/random/uuid" => Some(Self::Uuid),
            _ => None,
        }
    }
}

/// An open random device: a socket, since it must never end and its reads must never come short.
struct Device {
    socket: UnixStream,
    stream: OutputReader,
    inode: u64,
}

pub struct Random {
    seed: u32,
    devices: Vec<Device>,
}

impl Random {
    pub fn new(seed: u32) -> Self {
        Self { seed, devices: Vec::new() }
    }

    fn stream(&self, key: u64) -> OutputReader {
        blake3::Hasher::new().update(&self.seed.to_le_bytes()).update(&key.to_le_bytes()).finalize_xof()
    }

    pub fn bytes(&self, key: u64) -> [u8; 16] {
        let mut bytes = [0; 16];
        self.stream(key).fill(&mut bytes);
        bytes
    }

    /// Answers `getrandom`.
    pub fn fill(&self, key: u64, tracee: Tracee, out: Address, size: usize) -> Option<Reply> {
        // Older kernels give no more than this at once, so callers ask again.
        let mut bytes = vec![0; size.min((32 << 20) - 1)];
        self.stream(key).fill(&mut bytes);
        tracee.write(out, &bytes)?;
        Some(Reply::Return(bytes.len() as i64))
    }

    pub fn open(&mut self, key: u64, source: Source) -> io::Result<OwnedFd> {
        match source {
            Source::Device => self.open_device(key),
            Source::Uuid => {
                let mut bytes = self.bytes(key);
                (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
                let hex = format!("{:032x}", u128::from_be_bytes(bytes));
                let uuid = format!("{}-{}-{}-{}-{}\n", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]);
                create_memory_file(&uuid)
            }
        }
    }

    fn open_device(&mut self, key: u64) -> io::Result<OwnedFd> {
        let (socket, theirs) = UnixStream::pair()?;
        setsockopt(&socket, sockopt::SndBuf, &PORTION)?;
        let all = libc::c_int::MAX;
        // SAFETY: passes one integer. With this low-water mark a read waits until its buffer is full.
        Errno::result(unsafe {
            libc::setsockopt(theirs.as_raw_fd(), libc::SOL_SOCKET, libc::SO_RCVLOWAT, (&raw const all).cast(), 4)
        })?;
        let mut device = Device { socket, stream: self.stream(key), inode: nix::sys::stat::fstat(&theirs)?.st_ino };
        device.top_up();
        self.devices.push(device);
        Ok(theirs.into())
    }

    /// Whether the socket with this inode stands for a device.
    pub fn is_device(&self, inode: u64) -> bool {
        self.devices.iter().any(|device| device.inode == inode)
    }

    /// The descriptors that become writable when `top_up` is due.
    pub fn hungry(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.devices.iter().map(|device| device.socket.as_fd())
    }

    pub fn top_up(&mut self) {
        self.devices.retain_mut(Device::top_up);
    }
}

impl Device {
    /// Returns whether it is still open.
    fn top_up(&mut self) -> bool {
        let mut bytes = [0; PORTION];
        let position = self.stream.position();
        self.stream.fill(&mut bytes);
        let sent = send(self.socket.as_raw_fd(), &bytes, MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL);
        self.stream.set_position(position + sent.unwrap_or(0) as u64);
        matches!(sent, Ok(_) | Err(Errno::EAGAIN))
    }
}
