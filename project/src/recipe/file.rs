//! `samebits.toml`. Each value is checked as it is read, so that an error can point at its line.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;
use std::time::Duration;

use samebits_model::Factor;
use samebits_model::matrix::{Axes, AxisOptions, Check, Pin};
use samebits_model::recipe::{ClockAhead, Umask};
use samebits_model::text::{printable, suggest};
use serde::de::{self, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::error::shown;
use crate::{Error, globs, options, units};

pub const RECIPE_FILE: &str = "samebits.toml";
const LARGEST: u64 = 1 << 20;

/// Declares a value that is read from text by the same function as the option that overrides it.
macro_rules! checked {
    ($($name:ident($value:ty) from $raw:literal by $parse:path;)*) => {$(
        #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        #[serde(try_from = $raw)]
        pub struct $name(pub $value);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                $parse(&text).map(Self)
            }
        }

        impl TryFrom<Scalar> for $name {
            type Error = String;

            fn try_from(scalar: Scalar) -> Result<Self, String> {
                match scalar {
                    Scalar::Text(text) => Self::try_from(text),
                    Scalar::Number(number) => Self::try_from(number.to_string()),
                }
            }
        }
    )*};
}

checked! {
    Name(String) from "Scalar" by options::name;
    Artifact(String) from "String" by globs::artifact;
    Include(String) from "String" by globs::include;
    Variable(String) from "String" by options::variable_name;
    Value(String) from "Scalar" by without_nul;
    Script(String) from "String" by script;
    Size(u64) from "Scalar" by units::size;
    Time(Duration) from "Scalar" by units::time_limit;
}

/// A decimal is refused, since `1.10` would be read as `1.1`.
#[derive(Deserialize)]
#[serde(untagged, expecting = "put this value in quotes")]
enum Scalar {
    Text(String),
    Number(i64),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "expected true, false or a Unix time")]
pub enum SourceDateEpoch {
    Given(bool),
    At(u32),
}

/// Whether the times of the source's files are part of it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SourceTimes {
    Fixed,
    Checkout,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecipeFile {
    pub name: Option<Name>,
    pub version: Option<Name>,
    pub build: Option<Script>,
    #[serde(deserialize_with = "list")]
    pub artifacts: Vec<Artifact>,
    #[serde(deserialize_with = "list")]
    pub hold: Vec<Factor>,
    pub clock_ahead: Option<ClockAhead>,
    #[serde(deserialize_with = "list")]
    pub umasks: Vec<Umask>,
    pub source_times: Option<SourceTimes>,
    pub fetch: Option<Script>,
    #[serde(deserialize_with = "list")]
    pub include: Vec<Include>,
    #[serde(deserialize_with = "list")]
    pub mounts: Vec<String>,
    pub env: BTreeMap<Variable, Value>,
    pub source_date_epoch: Option<SourceDateEpoch>,
    pub system_tools: bool,
    pub limits: FileLimits,
    pub matrix: Axes,
    pub axis: BTreeMap<String, AxisOptions>,
    pub check: Vec<Check>,
    #[serde(deserialize_with = "list")]
    pub identical_across: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub pins: Vec<Pin>,
    pub sample_above: Option<usize>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileLimits {
    pub timeout: Option<Time>,
    pub memory: Option<Size>,
    pub disk: Option<Size>,
    pub log_size: Option<Size>,
    pub processes: Option<std::num::NonZeroU32>,
}

impl RecipeFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let refuse = |reason: &str| Error::Recipe(format!("{}: {reason}", shown(path)));
        if !path.metadata().map_err(Error::reading(path))?.is_file() {
            return Err(refuse("a recipe must be a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
            .map_err(Error::reading(path))?;
        if bytes.len() as u64 > LARGEST {
            return Err(refuse("too large for a recipe, which is a TOML file of up to 1 MiB"));
        }
        let text = String::from_utf8(bytes).map_err(|_| refuse("a recipe is a TOML file; save it as UTF-8"))?;
        // A carriage return in a command of several lines would reach the shell.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        toml::from_str(&text).map_err(|error| Error::Recipe(explain(&shown(path), &text, &error)))
    }
}

fn without_nul(text: &str) -> Result<String, String> {
    if text.contains('\0') { Err("a NUL cannot be passed to a program".to_owned()) } else { Ok(text.to_owned()) }
}

fn script(text: &str) -> Result<String, String> {
    without_nul(text.trim_start())
}

/// A list, or one string standing for a list of one.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct List<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of strings")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            T::deserialize(text.into_deserializer()).map(|one| vec![one])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            std::iter::from_fn(|| items.next_element().transpose()).collect()
        }
    }

    deserializer.deserialize_any(List(PhantomData))
}

fn explain(file: &str, text: &str, error: &toml::de::Error) -> String {
    let message = printable(&with_suggestion(error.message()));
    let Some((before, rest)) = error.span().and_then(|span| text.split_at_checked(span.start)) else {
        return format!("{file}: {message}");
    };
    let number = before.matches('\n').count() + 1;
    let lead = before.rsplit('\n').next().unwrap_or_default();
    let lead = printable(&lead[lead.floor_char_boundary(lead.len().saturating_sub(60))..]);
    let rest = rest.lines().next().unwrap_or_default();
    let rest = &rest[..rest.floor_char_boundary(100)];
    let marked = &rest[..rest.floor_char_boundary(error.span().map_or(0, |span| span.len()))];
    let marks = " ".repeat(lead.chars().count()) + &"^".repeat(printable(marked).chars().count().max(1));
    format!("{file}:{number}: {message}\n    {lead}{}\n    {marks}", printable(rest))
}

/// serde lists the names that it knows in backquotes, after the one that it does not.
fn with_suggestion(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let kind = [("unknown field", "key"), ("unknown variant", "choice")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    let (Some((_, kind)), Some(typed)) = (kind, names.next()) else { return message.to_owned() };
    let known: Vec<_> = names.collect();
    match suggest(typed, known.iter().copied()) {
        Some(meant) => format!("no {kind} is called {typed:?}; did you mean {meant:?}?"),
        None => format!("no {kind} is called {typed:?} here; the {kind}s are {}", known.join(", ")),
    }
}
