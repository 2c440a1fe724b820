//! `random`: the bytes that the kernel hands out as random.

use std::fs::File;
use std::io::{self, Read};

use nix::errno::Errno;

use super::{Definition, SUPERVISOR_REMEDY};

pub(super) struct Random;

impl Definition for Random {
    fn observe(&self) -> io::Result<Vec<String>> {
        let (mut called, mut read) = ([0u8; 8], [0u8; 8]);
        // SAFETY: the pointer and the length are those of one array.
        Errno::result(unsafe { libc::getrandom(called.as_mut_ptr().cast(), called.len(), 0) })?;
        File::open("/dev/urandom")?.read_exact(&mut read)?;
        Ok([called, read].map(|bytes| format!("{:016x}", u64::from_be_bytes(bytes))).into())
    }

    fn remedy(&self) -> &'static str {
        SUPERVISOR_REMEDY
    }
}
