//! The command line that `check` and `submit` share.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use samebits_model::matrix::Overrides;
use samebits_model::study::Effort;
use samebits_model::{Factor, FactorSet};

use crate::root::RootOptions;
use crate::{globs, units};

/// The options that `check` and `submit` share. Each overrides the recipe's key of the same meaning.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// A folder, a recipe file, a Debian source tree, a .dsc or a .src.rpm [default: .]
    pub path: Option<PathBuf>,

    /// The build command, run by sh in a copy of the source
    #[arg(long, value_name = "CMD", help_heading = "Recipe")]
    pub build: Option<String>,
    /// Files that must come out the same; `*` stays in one folder, `**` does not
    #[arg(long = "artifact", value_name = "GLOB", value_parser = globs::artifact, help_heading = "Recipe")]
    pub artifacts: Vec<String>,
    /// The project's name [default: the folder's]
    #[arg(long, value_parser = name, help_heading = "Recipe")]
    pub name: Option<String>,
    /// Run once, with network, to get the dependencies
    #[arg(long, value_name = "CMD", help_heading = "Recipe")]
    pub fetch: Option<String>,
    /// Count these files as source although git ignores them or they look built
    #[arg(long, value_name = "GLOB", value_parser = globs::include, help_heading = "Recipe")]
    pub include: Vec<String>,
    /// A released file that an artifact must equal
    #[arg(long, value_name = "FILE", help_heading = "Recipe")]
    pub against: Vec<PathBuf>,

    /// Move only these factors
    #[arg(long, value_name = "FACTOR,...", value_delimiter = ',', help_heading = "Study")]
    pub vary: Vec<Factor>,
    /// Do not move these factors
    #[arg(long, value_name = "FACTOR,...", value_delimiter = ',', help_heading = "Study")]
    pub hold: Vec<Factor>,
    /// Build with each of these compilers, and judge each on its own
    #[arg(long = "compiler", value_name = "NAME,...", value_delimiter = ',', help_heading = "Study")]
    pub compilers: Vec<String>,
    /// Run only the baseline and the cells with these levels
    #[arg(long = "cell", value_name = "AXIS=LEVEL,...", help_heading = "Study")]
    pub cells: Vec<String>,
    /// Run every cell of a large matrix, not a sample
    #[arg(long, help_heading = "Study")]
    pub all_cells: bool,
    /// Build although a compiler is outside the recipe's pins; the report records it
    #[arg(long, help_heading = "Study")]
    pub ignore_pins: bool,
    /// Look for a difference with this many whole trials, and nothing else
    #[arg(long, value_name = "N", value_parser = trials, conflicts_with = "budget", help_heading = "Study")]
    pub trials: Option<u32>,
    /// CPU time for looking, beyond the first two trials [default: one trial's, at least 5s]
    #[arg(long, value_name = "DURATION", value_parser = units::duration, help_heading = "Study")]
    pub budget: Option<Duration>,
    /// Repeat the study that had this seed [default: random]
    #[arg(long, value_name = "N", help_heading = "Study")]
    pub seed: Option<u64>,

    #[command(flatten)]
    pub root: RootOptions,

    /// Show this folder to the build, read-only, where it lies
    #[arg(long = "mount", value_name = "DIR", help_heading = "Sandbox")]
    pub mounts: Vec<PathBuf>,
    /// Set a variable for the build; a bare NAME takes your own value
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, help_heading = "Sandbox")]
    pub env: Vec<(String, String)>,
    /// Set a variable for the fetch alone, such as a registry's token; it is stored nowhere
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, help_heading = "Sandbox")]
    pub fetch_env: Vec<(String, String)>,
    /// Use the system's compilers and interpreters, not your rustup, pyenv, nvm, Go or JDK
    #[arg(long, help_heading = "Sandbox")]
    pub system_tools: bool,
    /// Limit on one build's time [default: 6h]
    #[arg(long, value_name = "DURATION", value_parser = units::time_limit, help_heading = "Sandbox")]
    pub timeout: Option<Duration>,
    /// Limit on one build's memory [default: 16G]
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Sandbox")]
    pub memory: Option<u64>,
    /// Limit on what one build writes [default: 64G]
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Sandbox")]
    pub disk: Option<u64>,
    /// Limit on one build's log [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Sandbox")]
    pub log_size: Option<u64>,
    /// Limit on one build's processes and threads [default: 4096]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Sandbox")]
    pub processes: Option<u32>,

    /// Paths that belong to the command entirely. They never count as source.
    #[arg(skip)]
    pub own_folders: Vec<PathBuf>,
    /// The directories of `--work` and `--keep`. What samebits did not write in them counts as source.
    #[arg(skip)]
    pub output_directories: Vec<PathBuf>,
}

impl Options {
    /// The factors to hold, given those that the recipe holds.
    pub(crate) fn held(&self, by_recipe: FactorSet) -> Result<FactorSet, String> {
        let (vary, hold) = (FactorSet::of(&self.vary), FactorSet::of(&self.hold));
        if !(vary & hold).is_empty() {
            return Err(format!("both --vary and --hold name {}; keep one of them", vary & hold));
        }
        Ok(if vary.is_empty() { by_recipe | hold } else { FactorSet::ALL - vary })
    }

    pub(crate) fn overrides(&self) -> Overrides {
        let (compilers, cells) = (self.compilers.clone(), self.cells.clone());
        Overrides { compilers, cells, all_cells: self.all_cells, ignore_pins: self.ignore_pins }
    }

    pub(crate) fn effort(&self) -> Effort {
        self.trials.map(Effort::Trials).or(self.budget.map(Effort::Budget)).unwrap_or(Effort::Default)
    }
}

/// More trials than this would fill the report before they told anything new.
const MOST_TRIALS: u32 = 100_000;

fn trials(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|number| (2..=MOST_TRIALS).contains(number));
    number.ok_or_else(|| format!("it takes two builds to see a difference; give 2 to {MOST_TRIALS}"))
}

fn variable(text: &str) -> Result<(String, String), String> {
    let (name, value) = match text.split_once('=') {
        Some((name, value)) => (name, value.to_owned()),
        None => (text, env::var(text).map_err(|_| format!("{text} is not set here; write {text}=VALUE"))?),
    };
    Ok((variable_name(name)?, value))
}

pub(crate) fn variable_name(name: &str) -> Result<String, String> {
    if name.is_empty() || name.contains(|c: char| c == '=' || c.is_whitespace() || c.is_control()) {
        return Err(format!("{name:?} cannot be the name of a variable"));
    }
    Ok(name.to_owned())
}

/// Names and versions end up in file names and addresses.
pub(crate) fn name(text: &str) -> Result<String, String> {
    if text.is_empty() || text != as_name(text) {
        return Err(format!("use up to {LONGEST_NAME} letters, digits and + - . _ ~ : @, as in {:?}", as_name(text)));
    }
    Ok(text.to_owned())
}

const LONGEST_NAME: usize = 128;

/// The valid name nearest to `text`.
pub(crate) fn as_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+-._~:@".contains(c));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let name = joined.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
    if name.is_empty() { "project".to_owned() } else { name.chars().take(LONGEST_NAME).collect() }
}
