//! What an agent says of the steps in a trace.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::outcome::Exit;

/// One program run inside a trial.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// The executable as it was started: `python3`, not the script.
    pub program: String,
    pub argv: Vec<String>,
    /// Relative to the top of the source, where it lies inside.
    pub cwd: String,
    /// The commands that led to it, outermost first.
    pub chain: Vec<String>,
    /// The same in every trial, and in later studies while the build stays alike.
    pub identity: u64,
    /// Whether it runs the package's own program or script, rather than a tool of the system.
    #[serde(default)]
    pub own: bool,
}

/// A step whose output reaches some artifacts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspect {
    pub step: Step,
    pub artifacts: Vec<String>,
    /// How many more steps of the same program it stands for.
    pub alike: u32,
    pub cpu: Duration,
    /// How it ended in the build. A replay that ends otherwise proves nothing.
    pub exit: Exit,
    /// The blob with the step and its inputs, if it can be replayed.
    pub recording: Option<Digest>,
    pub kind: StepKind,
    /// How likely it is to have a rare fault, beside a tool of the system, which has 1.
    #[serde(default)]
    pub odds: u32,
}

/// In the order of how few have run their code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    /// A program that the build made, or that came with the source.
    Made,
    /// A script of the package's own.
    Script,
    /// A program that few builds run.
    Unusual,
    /// A compiler, or another tool that nearly every build runs.
    Common,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Analysed {
    /// Steps that turned equal inputs into different outputs.
    pub origins: Vec<Suspect>,
    /// Steps whose differing output reached an origin as a variable or a file's time.
    /// They matter only where that origin is sound.
    pub indirect: Vec<Suspect>,
    /// Steps between the origins and the artifacts, whose own faults the origins would mask.
    pub followers: Vec<Suspect>,
    /// Steps that may have rare faults.
    pub candidates: Vec<Suspect>,
    /// Steps that may ask which CPU they run on.
    pub cpu_readers: Vec<Suspect>,
    /// Where no artifact differs: the steps that reach an artifact and may depend on the locale, the time zone or the
    /// CPU count. None if there are too many, or one cannot be replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_readers: Option<Vec<Suspect>>,
    /// The identities of the unusual steps that wrote other bytes in the other trial, to whatever effect.
    pub diverged: Vec<u64>,
    /// Whether `origins`, `followers` and `cpu_readers` list every such step.
    pub complete: bool,
}

impl Analysed {
    pub fn recordings(&self) -> impl Iterator<Item = Digest> {
        [&self.origins, &self.indirect, &self.followers, &self.candidates, &self.cpu_readers]
            .into_iter()
            .chain(&self.value_readers)
            .flatten()
            .filter_map(|suspect| suspect.recording)
    }
}
