//! A finding's evidence and a study's summary, as lines for a terminal, a page or a tracker. The text is not escaped.

use std::collections::BTreeMap;

use super::{Artifact, Finding, Report, Verdict};
use crate::outcome::Failure;
use crate::step::Step;
use crate::text::{count, list, truncate};

/// Keeps a finding under 20 lines.
const EXCERPT_LINES: usize = 7;

/// One piece of evidence, such as the cause or the step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    pub label: &'static str,
    pub form: Form,
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Words,
    /// Commands and output, whose spaces matter.
    Verbatim,
    /// An excerpt of the finding's `diff`.
    Diff,
}

impl Form {
    pub(crate) fn fact(self, label: &'static str, lines: impl IntoIterator<Item = String>) -> Fact {
        Fact { label, form: self, lines: lines.into_iter().collect() }
    }
}

impl Step {
    /// The file name of the script or else the program, by which the steps of different packages are grouped.
    pub fn tool(&self) -> &str {
        self.argv.first().unwrap_or(&self.program).rsplit('/').next().unwrap_or_default()
    }
}

impl Failure {
    /// What goes above the end of the log.
    pub fn headline(&self) -> String {
        let printed = if self.log_tail.is_empty() { "and printed nothing" } else { "and its log ends:" };
        format!("the build failed with {}, {printed}", self.exit)
    }
}

impl Finding {
    fn evidence(&self) -> Vec<Fact> {
        let step = self.step.iter().map(|step| {
            let folder = if step.cwd == "." { String::new() } else { format!("  (in {})", step.cwd) };
            let alike = match self.alike {
                0 => String::new(),
                alike => format!("  (and {} like it)", count(alike as usize, "step")),
            };
            format!("{}{folder}{alike}", step.command_line(160))
        });
        let chain = self.step.iter().filter(|step| step.chain.len() > 1).map(|step| step.chain.join(" > "));
        let failure = self.failure.iter().flat_map(|failure| {
            let tail = &failure.log_tail[failure.log_tail.len().saturating_sub(EXCERPT_LINES)..];
            tail.iter().cloned().chain([format!("({})", failure.exit)])
        });
        vec![
            Form::Words.fact("cell", (!self.cell.is_empty()).then(|| self.cell.to_string())),
            Form::Words.fact("on", self.machines.clone()),
            Form::Words.fact("cause", self.cause()),
            Form::Words.fact("from", self.first_failing_date.clone()),
            Form::Verbatim.fact("step", step),
            Form::Verbatim.fact("under", chain),
            Form::Diff.fact("where", self.diff.iter().flat_map(|diff| diff.excerpt(EXCERPT_LINES))),
            Form::Verbatim.fact("log", failure),
            Form::Words.fact("likely", self.remedy.clone()),
        ]
    }
}

impl Report {
    /// What goes under a finding's headline, but for its hashes and its bundle.
    pub fn evidence(&self, finding: &Finding) -> Vec<Fact> {
        let mut facts = match finding.divergence.symptom {
            Some(_) => self.evidence_across_cells(finding),
            None => finding.evidence(),
        };
        facts.retain(|fact| !fact.lines.is_empty());
        facts
    }

    /// The artifacts whose hashes show a finding.
    pub fn histograms(&self, finding: &Finding) -> Vec<&Artifact> {
        let concerned = self.artifacts.iter().filter(|artifact| !artifact.stable && artifact.cell == finding.cell);
        let in_cell = finding.divergence.symptom.is_none();
        concerned.filter(|artifact| in_cell && finding.artifacts.contains(&artifact.path)).collect()
    }

    /// `2 builds, 41 replays, 1.9 s of CPU`.
    pub fn cost(&self) -> String {
        let (builds, replays) = (count(self.builds as usize, "build"), count(self.replays as usize, "replay"));
        format!("{builds}, {replays}, {:.1} s of CPU", self.cpu_seconds)
    }

    /// What was stable, what was varied, what could have been missed, and how to repeat the study.
    pub fn summary(&self) -> Vec<String> {
        if self.artifacts.is_empty() {
            return self.notes.clone();
        }
        let mut paths = BTreeMap::new();
        for artifact in &self.artifacts {
            *paths.entry(&artifact.path).or_insert(true) &= artifact.stable;
        }
        let stable = paths.values().filter(|stable| **stable).count();
        let noun = if stable < paths.len() { "other artifact" } else { "artifact" };
        let stable = match stable {
            0 => String::new(),
            _ => format!("{} {} stable. ", count(stable, noun), if stable == 1 { "is" } else { "are" }),
        };
        let mut lines = vec![format!("{stable}{}.", self.coverage())];
        if let Some(recipe) = self.recipe.as_ref().filter(|_| self.verdict == Verdict::Reproducible) {
            let paths: Vec<String> = paths.into_keys().cloned().collect();
            let (patterns, build) = (recipe.artifacts.join(" "), recipe.build.trim().replace('\n', "; "));
            lines.push(format!(
                "Compared {} (matching {patterns}), built by: {}",
                list(&paths, 5),
                truncate(&build, 160)
            ));
        }
        lines.extend(self.confidence());
        lines.extend(self.published.iter().map(super::Published::summary));
        lines.extend(self.notes.iter().map(|note| format!("Note: {note}.")));
        let given = self.source_date_epoch.map(|time| format!("Builds were given SOURCE_DATE_EPOCH={time}. "));
        lines.push(format!("{}Repeat this study with --seed {}.", given.unwrap_or_default(), self.seed));
        lines
    }
}
