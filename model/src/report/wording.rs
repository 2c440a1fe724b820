//! A report's parts in words, for every place that shows them. The text is plain, and not yet escaped for any of them.

use super::{Coverage, Finding, FindingKind, Report};
use crate::Factor;
use crate::step::Step;
use crate::text::{self, count};

/// `about 1 build of 5`.
fn frequency(rate: f64) -> String {
    match rate {
        0.95.. => "every build".to_owned(),
        0.6.. => format!("about {:.0} builds of 10", (rate * 10.0).round().min(9.0)),
        _ => format!("about 1 build of {:.0}", 1.0 / rate),
    }
}

impl Finding {
    /// What was seen, in a line.
    pub fn headline(&self) -> String {
        if self.divergence.symptom.is_some() {
            return self.headline_across_cells();
        }
        let artifacts = text::list(&self.artifacts, 3);
        let differ = if self.artifacts.len() == 1 { "differs" } else { "differ" };
        let release = self.release.as_deref().unwrap_or_default();
        match (self.kind, self.rate) {
            (FindingKind::Fragile, _) if self.factors.is_empty() => {
                "the build fails on another class of machine".to_owned()
            }
            (FindingKind::Fragile, _) => format!("the build fails on moving {}", self.joined(Factor::to_string)),
            (FindingKind::Machine, _) => format!("{artifacts} {differ} between machines, under equal settings"),
            (FindingKind::Agent, _) => format!("{artifacts} {differ} on one agent, which is no fault of the package"),
            (FindingKind::Mismatch, _) if self.artifacts.is_empty() => {
                format!("no artifact has the name or the bytes of {release}")
            }
            (FindingKind::Mismatch, _) => format!("{artifacts} is stable, but is not the released {release}"),
            (_, Some(rate)) if rate < 0.95 => format!("{artifacts} {differ} in {}", frequency(rate)),
            (_, Some(rate)) => {
                format!("{artifacts} {differ} in {} that moves {}", frequency(rate), self.joined(Factor::to_string))
            }
            (_, None) => format!("{artifacts} {differ} between builds"),
        }
    }

    /// `address layout (aslr)`.
    pub fn cause(&self) -> Option<String> {
        let cause = self.joined(|factor| format!("{} ({factor})", factor.meaning()));
        match self.kind {
            _ if self.together => Some(format!("{cause}, only together")),
            _ if !self.factors.is_empty() => Some(cause),
            FindingKind::Unstable => Some("not found: no experiment pinned it on a factor".to_owned()),
            _ => None,
        }
    }

    fn joined(&self, word: impl Fn(&Factor) -> String) -> String {
        let words: Vec<String> = self.factors.iter().map(|factor| word(&factor)).collect();
        words.join(if self.together { " and " } else { " or " })
    }
}

impl Step {
    /// The command as a shell would take it, cut to about `width` characters.
    pub fn command_line(&self, width: usize) -> String {
        // A script's `argv` starts with the script, and the interpreter is the program.
        let base = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let interpreter = self.argv.first().is_none_or(|first| base(first) != base(&self.program));
        let words = interpreter.then_some(&self.program).into_iter().chain(&self.argv);
        let line = words.map(|word| text::quoted(word)).collect::<Vec<_>>().join(" ");
        text::truncate(&line, width)
    }
}

impl Report {
    /// `blend 1.2`.
    pub fn title(&self) -> String {
        self.version.as_ref().map_or_else(|| self.name.clone(), |version| format!("{} {version}", self.name))
    }

    /// The package's name, as the start of a file's.
    pub fn file_stem(&self) -> String {
        self.name
            .chars()
            .take(64)
            .map(|c| if c.is_ascii_alphanumeric() || "+-_".contains(c) { c } else { '_' })
            .collect()
    }

    /// `15 of 16 factors varied (cpu-model in part: ...); held: build-path`.
    pub fn coverage(&self) -> String {
        let with = |wanted: fn(&Coverage) -> bool| -> crate::FactorSet {
            self.factors.iter().filter(|(_, coverage)| wanted(coverage)).map(|(factor, _)| *factor).collect()
        };
        let moved = with(|coverage| matches!(coverage, Coverage::Varied | Coverage::Partial { .. }));
        let mut line = format!("{} of {} factors varied", moved.len(), Factor::COUNT);
        if let Some(Coverage::Partial { programs }) = self.factors.get(&Factor::CpuModel) {
            line += &match &programs[..] {
                [] => " (cpu-model in part: no program needed emulation)".to_owned(),
                programs => format!(" (cpu-model in part, by emulating {})", text::list(programs, 3)),
            };
        }
        match with(|coverage| *coverage == Coverage::Held) {
            held if held.is_empty() => line,
            held if held.len() > moved.len() && !moved.is_empty() => format!("{line}: {moved}; the rest were held"),
            held => format!("{line}; held: {held}"),
        }
    }

    /// What the study could have missed.
    pub fn confidence(&self) -> Vec<String> {
        let mut lines = Vec::new();
        match self.rate_bound {
            Some(bound) if bound > 0.6 => lines.push(format!(
                "That is weak evidence against faults that come only sometimes: one in fewer than {:.0}% of builds \
                 could have been missed. Look harder with --trials or --budget.",
                bound * 100.0
            )),
            Some(bound) => lines.push(format!(
                "A fault in fewer than {:.0}% of builds could have been missed.",
                (bound * 100.0).ceil()
            )),
            None => {}
        }
        if let Some(weakest) = self.stressed.iter().max_by(|a, b| a.rate_bound.total_cmp(&b.rate_bound)) {
            let mut programs: Vec<String> = self.stressed.iter().map(|it| it.step.command_line(32)).collect();
            programs.dedup();
            lines.push(format!(
                "Stressed {} ({}) with {} or more each, and could have missed a fault that strikes under {:.0}% of their runs.",
                count(self.stressed.len(), "step"),
                text::list(&programs, 2),
                count(weakest.runs as usize, "replay"),
                (weakest.rate_bound * 100.0).ceil()
            ));
        }
        lines
    }
}
