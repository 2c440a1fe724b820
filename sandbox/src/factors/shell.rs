//! `shell`: the login shell, and in the host's root the program behind `/bin/sh`.

use std::path::Path;
use std::{env, fs, io};

use nix::unistd::{User, getuid};
use samebits_model::Setting;

use super::{Definition, Stage};
use crate::Conditions;
use crate::error::{Doing, Result};
use crate::root::Node;

const SH: &str = "/bin/sh";
const BASH: &str = "/bin/bash";
const DASH: &str = "/bin/dash";

pub(super) struct Shell;

pub(super) fn get_login_shell(value: u32) -> &'static str {
    if value == Setting::HELD { SH } else { BASH }
}

/// The installed shell that replaces the host's `/bin/sh`. Scripts written for bash often fail under dash, so
/// [`Setting::FIRST`] never selects dash.
fn find_replacement(value: u32) -> Option<&'static str> {
    let current = fs::canonicalize(SH).ok();
    let candidates: &[&str] = if value == Setting::FIRST { &[BASH] } else { &[BASH, DASH] };
    candidates.iter().copied().find(|shell| fs::canonicalize(shell).is_ok_and(|path| Some(path) != current))
}

impl Definition for Shell {
    fn describe(&self, value: u32, conditions: &mut Conditions) {
        conditions.set("SHELL", get_login_shell(value));
    }

    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        // In any other root, `/bin/sh` is part of the recipe.
        if value != Setting::HELD
            && stage.launch.image.is_none()
            && let Some(shell) = find_replacement(value)
        {
            let directory = Path::new("/bin").canonicalize().doing("resolve /bin")?;
            stage.root.add(directory.join("sh"), Node::LinkCover(shell.into()));
        }
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        let login_shell = User::from_uid(getuid())?.map(|user| user.shell.display().to_string());
        Ok(vec![env::var("SHELL").unwrap_or_default(), login_shell.unwrap_or_default()])
    }
}
