//! `env`: the home folder, and variables that should mean nothing to a build.

use std::{env, io};

use samebits_model::Setting;

use super::{Definition, draw, tag};
use crate::Conditions;
use crate::root::LINKS;

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Where `/bin` is a link to `/usr/bin`, this finds the same programs under other paths.
const REORDERED_SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/sbin:/bin:/usr/sbin:/usr/bin";
const EXTRA: &str = "SAMEBITS_EXTRA_VARIABLE";

pub(super) struct Env;

/// The home folder, the folder at the end of `PATH`, and the extra variable's value.
fn texts(value: u32) -> [String; 3] {
    let tag = tag(value);
    [format!("/home/{tag}-home"), format!("/opt/{tag}-path/bin"), format!("{tag}-variable")]
}

impl Definition for Env {
    fn describe(&self, value: u32, conditions: &mut Conditions) {
        let [home, tail, extra] = texts(value);
        conditions.set("HOME", &home);
        conditions.places.home = home;
        let system_path = if value == Setting::HELD { SYSTEM_PATH } else { REORDERED_SYSTEM_PATH };
        conditions.set("PATH", format!("{LINKS}:{system_path}:{tail}"));
        if value != Setting::HELD {
            conditions.set(EXTRA, extra);
            conditions.set("TERM", "xterm-256color");
            conditions.set("COLUMNS", (120 + draw(value, 20, 80)).to_string());
            conditions.set("LINES", (40 + draw(value, 21, 20)).to_string());
            // git derives this length from the number of objects in a clone. Its largest repositories reach 12.
            conditions.set("GIT_CONFIG_COUNT", "1");
            conditions.set("GIT_CONFIG_KEY_0", "core.abbrev");
            conditions.set("GIT_CONFIG_VALUE_0", (13 + draw(value, 22, 3)).to_string());
        }
    }

    fn telltales(&self, value: u32) -> Vec<String> {
        texts(value).into()
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        Ok(["HOME", "PATH", "TERM", "COLUMNS", "GIT_CONFIG_VALUE_0", EXTRA]
            .map(|name| env::var(name).unwrap_or_default())
            .into())
    }
}
