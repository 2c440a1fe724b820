//! `user`: the ids and the names of the user and the group. The home folder belongs to `env`.

use std::{env, io};

use nix::unistd::{self, getgid, getuid};
use samebits_model::{Factor, Setting};

use super::{Definition, Stage, draw, shell, tag};
use crate::Conditions;
use crate::error::Result;

pub(super) struct User;

/// The login name, the group's name and the full name.
fn names(value: u32) -> [String; 3] {
    let tag = tag(value);
    [format!("{tag}user"), format!("{tag}group"), format!("Builder {tag}name")]
}

/// Never 0, and small enough for the 16 bits of old archive formats.
fn ids(value: u32) -> (u32, u32) {
    if value == Setting::HELD {
        (1000, 1000)
    } else {
        (20_000 + draw(value, 0, 10_000), 30_000 + draw(value, 1, 10_000))
    }
}

impl Definition for User {
    fn describe(&self, value: u32, conditions: &mut Conditions) {
        let [login, ..] = names(value);
        conditions.set("USER", &login);
        conditions.set("LOGNAME", login);
        // With one mapped user a real `chown` fails with EINVAL, which fakeroot would pass on.
        conditions.set("FAKEROOTDONTTRYCHOWN", "1");
    }

    fn telltales(&self, value: u32) -> Vec<String> {
        names(value).into()
    }

    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        let ([login, group, full_name], (uid, gid)) = (names(value), ids(value));
        let home = &stage.launch.conditions.places.home;
        let shell = shell::get_login_shell(stage.launch.conditions.setting.get(Factor::Shell));
        for (file, system, own) in [
            ("/etc/passwd", SYSTEM_USERS, format!("{login}:x:{uid}:{gid}:{full_name}:{home}:{shell}\n")),
            ("/etc/group", SYSTEM_GROUPS, format!("{group}:x:{gid}:\n")),
        ] {
            // An image has the accounts that its packages made, and may have one with the baseline's number.
            let given = stage.launch.image.as_ref().and_then(|image| image.read(file).ok());
            let others = given.as_deref().map_or(system.into(), String::from_utf8_lossy);
            let others = others.lines().filter(|line| line.split(':').nth(2) != own.split(':').nth(2));
            stage.root.file(file, others.flat_map(|line| [line, "\n"]).collect::<String>() + &own);
        }
        (stage.world.uid, stage.world.gid) = if stage.launch.making.is_some() { (0, 0) } else { (uid, gid) };
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        let name = unistd::User::from_uid(getuid())?.map(|user| user.name).unwrap_or_default();
        Ok(vec![getuid().to_string(), getgid().to_string(), name, env::var("USER").unwrap_or_default()])
    }
}

/// The accounts with fixed ids that packages give their files to under fakeroot, as Debian numbers them.
const SYSTEM_USERS: &str = "\
root:x:0:0:root:/root:/bin/sh
daemon:x:1:1::/:/bin/false
bin:x:2:2::/:/bin/false
sys:x:3:3::/:/bin/false
games:x:5:60::/:/bin/false
man:x:6:12::/:/bin/false
lp:x:7:7::/:/bin/false
mail:x:8:8::/:/bin/false
news:x:9:9::/:/bin/false
uucp:x:10:10::/:/bin/false
proxy:x:13:13::/:/bin/false
www-data:x:33:33::/:/bin/false
backup:x:34:34::/:/bin/false
list:x:38:38::/:/bin/false
irc:x:39:39::/:/bin/false
nobody:x:65534:65534::/nonexistent:/bin/false
";

const SYSTEM_GROUPS: &str = "\
root:x:0:\ndaemon:x:1:\nbin:x:2:\nsys:x:3:\nadm:x:4:\ntty:x:5:\ndisk:x:6:\nlp:x:7:\nmail:x:8:\nnews:x:9:\nuucp:x:10:
man:x:12:\nproxy:x:13:\nkmem:x:15:\ndialout:x:20:\nfax:x:21:\nvoice:x:22:\ncdrom:x:24:\nfloppy:x:25:\ntape:x:26:
sudo:x:27:\naudio:x:29:\ndip:x:30:\nwww-data:x:33:\nbackup:x:34:\noperator:x:37:\nlist:x:38:\nirc:x:39:\nsrc:x:40:
shadow:x:42:\nutmp:x:43:\nvideo:x:44:\nsasl:x:45:\nplugdev:x:46:\nstaff:x:50:\ngames:x:60:\nusers:x:100:
nogroup:x:65534:
";
