//! The factors, a file each: what a value means, how it is applied, and how a program inside can tell.

mod aslr;
mod build_path;
mod clock;
pub(crate) mod cpu_count;
pub(crate) mod cpu_model;
mod env;
mod file_order;
mod filesystem;
mod hostname;
mod kernel;
mod locale;
mod pid;
mod random;
mod resources;
pub(crate) mod scheduling;
mod shell;
mod timezone;
mod umask;
mod user;

use std::io;

use samebits_model::setting::mix;
use samebits_model::{Factor, Setting};

use crate::error::Result;
use crate::plan::World;
use crate::root::Root;
use crate::{Conditions, Launch, Sandbox, Supervision};

/// Each `value` is the factor's number in the setting.
pub(crate) trait Definition {
    /// Fills in the part of the conditions that this factor decides.
    fn describe(&self, _value: u32, _conditions: &mut Conditions) {}

    /// The texts by which this value can be recognised in an artifact.
    fn telltales(&self, _value: u32) -> Vec<String> {
        Vec::new()
    }

    /// Does whatever the conditions' environment, places and umask do not.
    fn apply(&self, _value: u32, _stage: &mut Stage) -> Result<()> {
        Ok(())
    }

    /// Runs in the probe, inside the sandbox. Each text is one way of looking, and every one has to move.
    fn observe(&self) -> io::Result<Vec<String>>;

    /// What to do when the probe sees no effect.
    fn remedy(&self) -> &'static str {
        "please report this as a fault of samebits"
    }
}

const SUPERVISOR_REMEDY: &str = "the supervisor needs Linux 5.19 or later on x86-64 and leave to use ptrace, so run it \
                                 outside any debugger and with kernel.yama.ptrace_scope below 3";

pub(crate) fn definition(factor: Factor) -> &'static dyn Definition {
    match factor {
        Factor::Aslr => &aslr::Aslr,
        Factor::Clock => &clock::Clock,
        Factor::Timezone => &timezone::Timezone,
        Factor::Locale => &locale::Locale,
        Factor::BuildPath => &build_path::BuildPath,
        Factor::FileOrder => &file_order::FileOrder,
        Factor::User => &user::User,
        Factor::Hostname => &hostname::Hostname,
        Factor::Umask => &umask::Umask,
        Factor::Kernel => &kernel::Kernel,
        Factor::CpuCount => &cpu_count::CpuCount,
        Factor::CpuModel => &cpu_model::CpuModel,
        Factor::Random => &random::Random,
        Factor::Pid => &pid::Pid,
        Factor::Env => &env::Env,
        Factor::Scheduling => &scheduling::Scheduling,
        Factor::Filesystem => &filesystem::Filesystem,
        Factor::Shell => &shell::Shell,
        Factor::Resources => &resources::Resources,
    }
}

/// A run while the factors set it up.
pub(crate) struct Stage<'a> {
    pub sandbox: &'a Sandbox,
    pub launch: &'a Launch<'a>,
    pub root: Root,
    pub world: World,
}

impl Stage<'_> {
    fn supervised(&self) -> bool {
        !matches!(self.launch.supervision, Supervision::Off)
    }
}

/// A number below `bound` that depends on the value. Different salts give unrelated numbers.
pub(crate) fn draw(value: u32, salt: u64, bound: u32) -> u32 {
    (mix(value.into(), salt) % u64::from(bound)) as u32
}

/// None for the baseline. The moved values take the choices in turn.
fn choose<T>(value: u32, choices: &[T]) -> Option<&T> {
    value.checked_sub(Setting::FIRST).map(|index| &choices[index as usize % choices.len()])
}

/// The part of a name that makes it recognisable. A moved one is longer than the baseline's, by varying amounts.
fn tag(value: u32) -> String {
    match value {
        Setting::HELD => "held".to_owned(),
        Setting::FIRST => "moved".to_owned(),
        _ => {
            let letters =
                (0..3 + draw(value, 1, 6)).map(|place| char::from(b'a' + draw(value, 2 + u64::from(place), 26) as u8));
            "moved".chars().chain(letters).collect()
        }
    }
}
