//! What a study did not test. Any gap rules out `reproducible`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::FactorSet;
use crate::matrix::Cell;
use crate::outcome::{Exit, Limit, Outcome};
use crate::text::{count, list};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Gap {
    FactorsNotVaried {
        factors: FactorSet,
        reason: String,
    },
    /// Files that match an artifact pattern, and that the build did not write.
    ArtifactsNotRebuilt {
        paths: Vec<String>,
    },
    NoArtifactCompared,
    /// Each agent agrees with itself, or only one of them does.
    AgentsDisagree {
        agents: [String; 2],
        paths: Vec<String>,
    },
    LimitHit {
        job: String,
        limit: Limit,
    },
    AgentFault {
        job: String,
        fault: String,
    },
    UnexpectedOutcome {
        job: String,
        outcome: String,
    },
    IntermittentFailure {
        exit: Exit,
        last_log_line: String,
    },
    /// A step's replays differ, and no whole trial showed the effect.
    UnconfirmedReplays {
        program: String,
        differing_count: u32,
        run_count: u32,
    },
    /// The build needs a path or the network, which the sandbox hides.
    HiddenInput {
        description: String,
    },
    /// `levels` are those that all the cells share.
    UntestedCells {
        cell_count: usize,
        levels: Cell,
        reason: String,
    },
    FlakyCheck {
        check: String,
    },
    FailingCheck {
        check: String,
    },
    /// The study could not start or continue.
    Aborted {
        reason: String,
    },
}

impl Gap {
    /// For a job whose `outcome` says nothing about the package. `job` describes it.
    pub fn from_outcome(job: impl Into<String>, outcome: &Outcome) -> Self {
        let job = job.into();
        match outcome {
            Outcome::LimitHit(limit) => Self::LimitHit { job, limit: *limit },
            Outcome::AgentFault(fault) => Self::AgentFault { job, fault: fault.clone() },
            other => Self::UnexpectedOutcome { job, outcome: other.name().to_owned() },
        }
    }
}

impl Report {
    /// Adds each new gap to `gap_details`, and its text to `gaps`.
    #[must_use]
    pub fn with_gaps(mut self, gaps: impl IntoIterator<Item = Gap>) -> Self {
        for gap in gaps {
            if !self.gap_details.contains(&gap) {
                self.gaps.push(gap.to_string());
                self.gap_details.push(gap);
            }
        }
        self
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FactorsNotVaried { factors, reason } => {
                let option = factors.to_string().replace(' ', "");
                write!(f, "{factors} could not be moved: {reason}. Or do without: --hold {option}")
            }
            Self::ArtifactsNotRebuilt { paths } => write!(
                f,
                "the build did not write these files of the source, which match an artifact pattern: {}; delete them \
                 at the start of the build, or narrow the pattern",
                list(paths, 5)
            ),
            Self::NoArtifactCompared => f.write_str("fewer than two builds gave an artifact to compare"),
            Self::AgentsDisagree { agents: [first, second], paths } => write!(
                f,
                "the agents {first} and {second} built different versions of {}; compare their systems, or drain one \
                 and submit the package again",
                list(paths, 3)
            ),
            Self::LimitHit { job, limit } => write!(f, "{job} hit the {limit}; raise it"),
            Self::AgentFault { job, fault } => {
                write!(f, "{job} could not be run, through no fault of the package: {fault}")
            }
            Self::UnexpectedOutcome { job, outcome } => write!(f, "{job} ended as {outcome}"),
            Self::IntermittentFailure { exit, last_log_line } => write!(
                f,
                "the build fails only sometimes ({exit}), whatever is held; fix that first. Its log ends: {last_log_line}"
            ),
            Self::UnconfirmedReplays { program, differing_count, run_count } => write!(
                f,
                "{program} gave other bytes in {differing_count} of {run_count} replays, but no whole trial showed whether \
                 they reach an artifact; look with --trials 60"
            ),
            Self::HiddenInput { description: text } | Self::Aborted { reason: text } => f.write_str(text),
            Self::UntestedCells { cell_count, levels, reason } => match (cell_count, levels.is_empty()) {
                (1, true) => f.write_str(reason),
                (1, false) => write!(f, "{levels} is untested: {reason}"),
                (_, true) => write!(f, "{} are untested: {reason}", count(*cell_count, "cell")),
                (_, false) => write!(f, "{} with {levels} are untested: {reason}", count(*cell_count, "cell")),
            },
            Self::FlakyCheck { check } => {
                write!(f, "the check {check} is flaky, so it cannot clear a cell; make it repeatable")
            }
            Self::FailingCheck { check } => write!(f, "the check {check} fails in every cell; fix it or the package"),
        }
    }
}
