//! Lists folders in a seeded order.

use std::collections::HashMap;
use std::os::fd::{AsRawFd, OwnedFd};

use bstr::ByteSlice;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};
use nix::unistd::{Whence, lseek};
use samebits_model::Setting;

use super::call::Address;
use super::identity::hash;
use super::listener::Reply;
use super::tracee::Tracee;

/// The offset after the last entry. Any other is an index.
const END: i64 = i32::MAX as i64 - 1;

pub struct Entry {
    pub inode: u64,
    kind: u8,
    pub name: Vec<u8>,
}

impl Entry {
    pub fn is_dot(&self) -> bool {
        self.name == b"." || self.name == b".."
    }

    fn encode(&self, next: i64, legacy: bool, out: &mut Vec<u8>) {
        let length = (self.name.len() + 20).next_multiple_of(8);
        let start = out.len();
        out.extend(self.inode.to_ne_bytes());
        out.extend(next.to_ne_bytes());
        out.extend((length as u16).to_ne_bytes());
        out.extend((!legacy).then_some(self.kind));
        out.extend(&self.name);
        out.resize(start + length, 0);
        if legacy {
            out[start + length - 1] = self.kind;
        }
    }
}

/// The entries in the kernel's order. Moves the descriptor's offset.
pub fn entries(folder: &OwnedFd) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut buffer = Vec::<u8>::with_capacity(32 << 10);
    loop {
        // SAFETY: the kernel fills as many bytes as it says, within the capacity.
        unsafe {
            let length =
                libc::syscall(libc::SYS_getdents64, folder.as_raw_fd(), buffer.as_mut_ptr(), buffer.capacity());
            buffer.set_len(usize::try_from(length).ok()?);
        }
        if buffer.is_empty() {
            return Some(entries);
        }
        let mut rest = buffer.as_slice();
        while let Some(head) = rest.first_chunk::<19>() {
            let (record, after) = rest.split_at(u16::from_ne_bytes([head[16], head[17]]).into());
            let name = record[19..][..record[19..].find_byte(0)?].to_vec();
            entries.push(Entry { inode: u64::from_ne_bytes(*head.first_chunk()?), kind: head[18], name });
            rest = after;
        }
    }
}

/// The listings that one process is in the middle of, by inode. Keeping them lets it remove entries as it goes.
#[derive(Default)]
pub struct Listings(HashMap<(i32, u64), Vec<Entry>>);

pub struct Request {
    pub fd: i32,
    pub out: Address,
    pub size: usize,
    pub legacy: bool,
}

impl Listings {
    /// Answers `getdents` on `folder`, which shares the task's offset. `began` is shown each new listing.
    pub fn answer(
        &mut self,
        seed: u32,
        tracee: Tracee,
        folder: &OwnedFd,
        request: &Request,
        began: impl FnOnce(&mut [Entry]),
    ) -> Option<Reply> {
        let offset = lseek(folder, 0, Whence::SeekCur).ok()?;
        if offset == END {
            return Some(Reply::Return(0));
        }
        if fstatfs(folder).ok()?.filesystem_type() == PROC_SUPER_MAGIC {
            return None;
        }
        let key = (request.fd, nix::sys::stat::fstat(folder).ok()?.st_ino);
        let listing = match self.0.remove(&key) {
            Some(listing) if offset != 0 => listing,
            _ => {
                if offset != 0 {
                    lseek(folder, 0, Whence::SeekSet).ok()?;
                }
                let mut listing = entries(folder)?;
                order(seed, &mut listing);
                began(&mut listing);
                listing
            }
        };

        let mut bytes = Vec::new();
        let mut position = offset;
        for entry in listing.iter().skip(offset as usize) {
            let next = if position + 1 == listing.len() as i64 { END } else { position + 1 };
            let before = bytes.len();
            entry.encode(next, request.legacy, &mut bytes);
            if bytes.len() > request.size {
                bytes.truncate(before);
                break;
            }
            position = next;
        }
        let unfinished = position < listing.len() as i64;
        if unfinished {
            self.0.insert(key, listing);
        }
        lseek(folder, position, Whence::SeekSet).ok()?;
        Some(match tracee.write(request.out, &bytes) {
            None => Reply::Fail(libc::EFAULT),
            Some(()) if bytes.is_empty() && unfinished => Reply::Fail(libc::EINVAL),
            Some(()) => Reply::Return(bytes.len() as i64),
        })
    }
}

fn order(seed: u32, listing: &mut [Entry]) {
    listing.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    match seed {
        Setting::HELD => {}
        Setting::FIRST => listing.reverse(),
        _ => listing.sort_by_cached_key(|entry| hash(seed.into(), &entry.name)),
    }
    // Some programs skip two entries without looking at them.
    listing.sort_by_key(|entry| if entry.is_dot() { entry.name.len() } else { usize::MAX });
}
