//! What is known of a package across its studies, and which events a new report calls for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::EventKind;
use crate::matrix::{Cell, CellState, Met};
use crate::platform::Platform;
use crate::report::{Coverage, Finding, FindingKind, Report, Verdict};
use crate::study::{Exposure, Study};
use crate::{Factor, Setting};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// Whether the package was reproducible, with nothing open, when a study last judged it.
    pub clean: bool,
    /// The findings that no study has shown to be fixed, each as last seen but without its diff.
    pub open: Vec<Finding>,
    pub met: Met,
}

impl Standing {
    /// What the next study tries first.
    pub fn exposures(&self) -> Vec<Exposure> {
        self.open.iter().filter_map(Finding::exposure).collect()
    }

    /// Takes in a study's report, and gives the events that it calls for, in order.
    pub fn judge(&mut self, study: &Study, platforms: &[Platform], report: &Report) -> Vec<EventKind> {
        self.met.add(report);
        match report.verdict {
            _ if report.recipe_error.is_some() => Vec::new(),
            Verdict::BuildFailed | Verdict::Inconclusive => Vec::new(),
            Verdict::Reproducible => {
                let had_findings = !self.open.is_empty();
                self.open.retain(|finding| !was_retested(finding, study, platforms, report));
                self.clean = self.open.is_empty();
                (had_findings && self.clean).then_some(EventKind::Fixed).into_iter().collect()
            }
            Verdict::Divergent | Verdict::Unstable | Verdict::Fragile | Verdict::Mismatch => self.reopen(report),
        }
    }

    fn reopen(&mut self, report: &Report) -> Vec<EventKind> {
        let mut news = BTreeSet::new();
        let earlier = std::mem::take(&mut self.open);
        for finding in &report.findings {
            let Some(verdict) = finding.kind.verdict() else { continue };
            if !earlier.iter().any(|open| is_same_fault(open, finding)) {
                news.insert(verdict);
            }
            self.open.push(Finding { diff: None, failure: None, ..finding.clone() });
        }
        let unseen = |open: &Finding| !report.findings.iter().any(|finding| supersedes(finding, open));
        self.open.extend(earlier.into_iter().filter(unseen));
        let regressed = std::mem::take(&mut self.clean).then_some(EventKind::Regressed);
        news.into_iter().filter_map(EventKind::of).chain(regressed).collect()
    }
}

/// Artifacts are no part of a fault's identity, because their names carry the version. A study that found no cause
/// for a rare fault says nothing new.
fn is_same_fault(open: &Finding, new: &Finding) -> bool {
    is_alike(open, new) && (new.factors.is_empty() || open.factors == new.factors)
}

fn is_alike(a: &Finding, b: &Finding) -> bool {
    a.kind == b.kind && a.cell == b.cell && a.divergence.check == b.divergence.check
}

fn supersedes(new: &Finding, open: &Finding) -> bool {
    is_alike(open, new) && open.factors == new.factors
}

/// Whether a study that found nothing would have found this. The planner has seen to the number of runs.
fn was_retested(finding: &Finding, study: &Study, platforms: &[Platform], report: &Report) -> bool {
    let suspects = match finding.setting {
        Some(setting) if finding.factors.is_empty() => setting.differences(&Setting::BASELINE),
        _ => finding.factors,
    };
    let moved = |factor| matches!(report.factors.get(&factor), Some(Coverage::Varied | Coverage::Partial { .. }));
    let passed = |bad: &Cell| {
        bad.is_empty() || report.cells.iter().any(|cell| cell.state == CellState::Passed && cell.levels.includes(bad))
    };
    let has_cell = match finding.divergence.cells.as_slice() {
        [] => passed(&finding.cell),
        cells => cells.iter().any(passed),
    };
    let is_other_class = |other: &Platform| other.root == platforms[0].root && other.machine != platforms[0].machine;
    let has_built = |agent: &String| report.trials.iter().any(|trial| trial.agent == *agent);
    let compared = match finding.kind {
        FindingKind::Mismatch => !study.against.is_empty(),
        // `machines` names two agents of one class.
        _ if !finding.machines.is_empty() && finding.machines.iter().all(has_built) => true,
        // A study that holds the CPU model stays on one class of machine.
        _ if !finding.machines.is_empty() => moved(Factor::CpuModel) && platforms.iter().any(is_other_class),
        _ => true,
    };
    suspects.iter().all(moved) && has_cell && compared
}
