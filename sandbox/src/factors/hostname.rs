//! `hostname`: the machine's name and its domain.

use std::{fs, io};

use nix::unistd::gethostname;

use super::{Definition, Stage, tag};
use crate::error::Result;

pub(super) struct Hostname;

fn names(value: u32) -> [String; 2] {
    let tag = tag(value);
    [format!("{tag}-host"), format!("{tag}-domain.test")]
}

impl Definition for Hostname {
    fn telltales(&self, value: u32) -> Vec<String> {
        names(value).into()
    }

    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        let [host, domain] = names(value);
        stage.root.file("/etc/hostname", format!("{host}\n"));
        let hosts = format!("127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.1.1 {host}.{domain} {host}\n");
        stage.root.file("/etc/hosts", hosts);
        (stage.world.hostname, stage.world.domain) = (host, domain);
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        Ok(vec![gethostname()?.display().to_string(), fs::read_to_string("/proc/sys/kernel/domainname")?])
    }
}
