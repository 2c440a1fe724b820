//! The things that must not change the bytes of a build.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text;

macro_rules! factors {
    ($($variant:ident $name:literal $meaning:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "&str")]
        pub enum Factor { $($variant,)* }

        impl Factor {
            pub const ALL: [Self; Self::COUNT] = [$(Self::$variant,)*];
            pub const COUNT: usize = [$($name,)*].len();

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

factors! {
    Aslr "aslr" "address layout",
    Clock "clock" "date and time",
    Timezone "timezone" "time zone",
    Locale "locale" "language and collation",
    BuildPath "build-path" "build folder",
    FileOrder "file-order" "order of folder listings",
    User "user" "user and group",
    Hostname "hostname" "host name",
    Umask "umask" "default file modes",
    Kernel "kernel" "kernel version",
    CpuCount "cpu-count" "number of CPUs",
    CpuModel "cpu-model" "CPU model",
    Random "random" "random numbers",
    Pid "pid" "process ids",
    Env "env" "environment variables",
    Scheduling "scheduling" "order of parallel work",
    Filesystem "filesystem" "inode numbers and other filesystem properties",
    Shell "shell" "system and login shell",
    Resources "resources" "memory size, load and resource limits",
}

#[derive(Debug, thiserror::Error)]
pub struct UnknownFactor(String);

impl fmt::Display for UnknownFactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no factor is called {:?}; ", self.0)?;
        match text::suggest(&self.0, Factor::ALL.map(Factor::name)) {
            Some(name) => write!(f, "did you mean {name:?}?"),
            None => write!(f, "the factors are {}", FactorSet::ALL),
        }
    }
}

impl FromStr for Factor {
    type Err = UnknownFactor;

    fn from_str(name: &str) -> Result<Self, UnknownFactor> {
        Self::ALL.into_iter().find(|factor| factor.name() == name.trim()).ok_or_else(|| UnknownFactor(name.to_owned()))
    }
}

impl TryFrom<String> for Factor {
    type Error = UnknownFactor;

    fn try_from(name: String) -> Result<Self, UnknownFactor> {
        name.parse()
    }
}

impl From<Factor> for &str {
    fn from(factor: Factor) -> Self {
        factor.name()
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Factor>", into = "Vec<Factor>")]
pub struct FactorSet(u32);

impl FactorSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self::of(&Factor::ALL);
    /// The factors that only the supervisor can hold or move.
    pub const SUPERVISED: Self = Self::of(&[
        Factor::Clock,
        Factor::FileOrder,
        Factor::Random,
        Factor::Scheduling,
        Factor::Filesystem,
        Factor::Resources,
    ]);

    pub const fn of(mut factors: &[Factor]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = factors {
            bits |= 1 << *first as u32;
            factors = rest;
        }
        Self(bits)
    }

    pub fn contains(self, factor: Factor) -> bool {
        !(self & factor).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn iter(self) -> impl Iterator<Item = Factor> + Clone {
        Factor::ALL.into_iter().filter(move |factor| self.contains(*factor))
    }
}

impl From<Factor> for FactorSet {
    fn from(factor: Factor) -> Self {
        Self::of(&[factor])
    }
}

impl From<Vec<Factor>> for FactorSet {
    fn from(factors: Vec<Factor>) -> Self {
        Self::of(&factors)
    }
}

impl From<FactorSet> for Vec<Factor> {
    fn from(set: FactorSet) -> Self {
        set.iter().collect()
    }
}

impl<T: Into<FactorSet>> FromIterator<T> for FactorSet {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        parts.into_iter().fold(Self::NONE, |set, part| set | part)
    }
}

impl<T: Into<FactorSet>> BitOr<T> for FactorSet {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<FactorSet>> BitAnd<T> for FactorSet {
    type Output = Self;

    fn bitand(self, other: T) -> Self {
        Self(self.0 & other.into().0)
    }
}

impl<T: Into<FactorSet>> Sub<T> for FactorSet {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}

impl fmt::Display for FactorSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.iter().map(Factor::name).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for FactorSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}
