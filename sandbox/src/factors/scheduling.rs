//! `scheduling`: the order in which parallel work gets done.

use std::io::{self, Read};
use std::process::{Child, Command};
use std::{env, fs};

use super::{Definition, SUPERVISOR_REMEDY};
use crate::role;

const RACERS: usize = 6;
const LANE: &str = "SAMEBITS_LANE";

pub(super) struct Scheduling;

impl Definition for Scheduling {
    /// Starts several programs at once, as `make -j` does, and notes the order in which they finish.
    fn observe(&self) -> io::Result<Vec<String>> {
        let (mut finish, line) = io::pipe()?;
        let program = fs::read_link(role::OWN_EXECUTABLE)?;
        let start = |lane: usize| {
            let mut racer = Command::new(&program);
            // Where the executable is the host's loader, it has to be told what to load.
            racer.arg(crate::probe::PROGRAM);
            racer.env(role::VARIABLE, role::RACER).env(LANE, lane.to_string()).stdout(line.try_clone()?).spawn()
        };
        for mut racer in (0..RACERS).map(start).collect::<io::Result<Vec<Child>>>()? {
            racer.wait()?;
        }
        drop(line);
        let mut order = String::new();
        finish.read_to_string(&mut order)?;
        Ok(vec![order.replace('\n', "")])
    }

    fn remedy(&self) -> &'static str {
        SUPERVISOR_REMEDY
    }
}

pub(crate) fn race() {
    println!("{}", env::var(LANE).unwrap_or_default());
}
