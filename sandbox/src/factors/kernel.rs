//! `kernel`: the kernel's release, version, boot id and command line.

use std::{fs, io};

use nix::sys::utsname::uname;
use samebits_model::{Digest, Setting};

use super::{Definition, SUPERVISOR_REMEDY, Stage, draw, tag};
use crate::error::Result;
use crate::root::Node;

/// The personality under which the release is given as 2.6.
const UNAME26: i32 = 0x002_0000;
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
const COMMAND_LINE: &str = "/proc/cmdline";

pub(super) struct Kernel;

/// No release is newer than the oldest kernel that the sandbox runs on, so no program is led to expect too much.
fn strings(value: u32) -> [String; 2] {
    let (number, build) = match value {
        Setting::HELD => ("5.14.0".to_owned(), 1),
        _ => (format!("4.{}.{}", 15 + draw(value, 0, 5), 1 + draw(value, 1, 250)), 2 + draw(value, 2, 90)),
    };
    let tag = tag(value);
    [format!("{number}-{tag}-kernel"), format!("#{build} SMP {tag}-kernel-version")]
}

impl Definition for Kernel {
    fn telltales(&self, value: u32) -> Vec<String> {
        strings(value).into()
    }

    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        let id = Digest::of(&value.to_le_bytes()).to_string();
        let boot_id = format!("{}-{}-4{}-8{}-{}\n", &id[..8], &id[8..12], &id[12..15], &id[15..18], &id[18..30]);
        stage.root.add(BOOT_ID, Node::Cover(boot_id.into()));
        let command_line = format!("BOOT_IMAGE=/vmlinuz-{} root=UUID={} ro\n", strings(value)[0], &id[32..]);
        stage.root.add(COMMAND_LINE, Node::Cover(command_line.into()));
        if !stage.supervised() {
            stage.world.persona |= if value == Setting::HELD { 0 } else { UNAME26 };
            return Ok(());
        }
        let [release, version] = strings(value);
        for (path, line) in [
            ("/proc/version", &format!("Linux version {release} (samebits) {version}")),
            ("/proc/sys/kernel/osrelease", &release),
            ("/proc/sys/kernel/version", &version),
        ] {
            stage.root.add(path, Node::Cover(format!("{line}\n").into()));
        }
        stage.world.shown.kernel = (release, version);
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        Ok(vec![
            uname()?.release().display().to_string(),
            fs::read_to_string(BOOT_ID)?,
            fs::read_to_string(COMMAND_LINE)?,
        ])
    }

    fn remedy(&self) -> &'static str {
        SUPERVISOR_REMEDY
    }
}
