//! What a differing value looks like.

use serde::{Deserialize, Serialize};

use crate::Factor::{self, *};

/// In the order of how much they tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Path,
    Timestamp,
    /// Two times that lie a time zone apart.
    LocalTime,
    Host,
    /// A user's or group's name or number, in a file or as its owner.
    Owner,
    Mode,
    KernelVersion,
    Order,
    Address,
    /// Bytes or digits with no pattern.
    Noise,
    Number,
    Text,
    MachineCode,
    Checksum,
    #[default]
    #[serde(other)]
    Bytes,
}

impl Class {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Path => "a path",
            Self::Timestamp => "a timestamp",
            Self::LocalTime => "a time in another zone",
            Self::Host => "a host name",
            Self::Owner => "a user or group",
            Self::Mode => "file modes",
            Self::KernelVersion => "a kernel version",
            Self::Order => "the same items in another order",
            Self::Address => "something like an address",
            Self::Noise => "random bytes",
            Self::Number => "a number",
            Self::Text => "different text",
            Self::MachineCode => "different machine code",
            Self::Checksum => "a checksum",
            Self::Bytes => "different bytes",
        }
    }

    pub(super) fn suspects(self) -> &'static [Factor] {
        match self {
            Self::Path => &[BuildPath, Env],
            Self::Timestamp => &[Clock, Timezone, Locale],
            Self::LocalTime => &[Timezone, Clock],
            Self::Host => &[Hostname],
            Self::Owner => &[User],
            Self::Mode => &[Umask],
            Self::KernelVersion => &[Kernel],
            Self::Order => &[FileOrder, Locale, Random, Aslr, Scheduling],
            Self::Address => &[Aslr],
            Self::Noise => &[Random, Aslr],
            Self::Number => &[Pid, CpuCount, Random, Filesystem, Resources],
            Self::Text => &[Locale, Env, Shell],
            Self::MachineCode => &[CpuModel, FileOrder, Aslr],
            Self::Checksum => &[BuildPath, Random],
            Self::Bytes => &[],
        }
    }
}
