//! `umask`: the modes that new files get.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use samebits_model::Setting;

use super::{Definition, choose};
use crate::Conditions;

const HELD: u32 = 0o022;
/// The masks that people really have.
const MOVED: [u32; 3] = [0o002, 0o027, 0o077];

pub(super) struct Umask;

impl Definition for Umask {
    fn describe(&self, value: u32, conditions: &mut Conditions) {
        conditions.umask = Setting::decode_umask(value).or(choose(value, &MOVED).copied()).unwrap_or(HELD);
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        Ok(vec![format!("mode {:o}", File::create("/tmp/umask")?.metadata()?.mode() & 0o777)])
    }

    fn remedy(&self) -> &'static str {
        "set XDG_CACHE_HOME to a folder on a filesystem that keeps modes"
    }
}
