//! Closes the study of a cell: joins what the search found with what the verifier makes of the records.

use std::collections::{BTreeMap, BTreeSet};

use super::inquest::{CellStudy, Inquest};
use super::verifier::{NOT_RECORDED, Scope, Verification, verify_cell};
use crate::report::{Coverage, Finding, FindingKind, Gap};
use crate::{Factor, FactorSet};

const NO_SUPERVISOR: &str = "the build fails under the supervisor and works without it, as builds that run a debugger \
                             or a leak checker do; leave those steps out";
/// The factors that do not reach a 32-bit program.
const ESCAPED_FACTORS: FactorSet = FactorSet::of(&[
    Factor::Aslr,
    Factor::Clock,
    Factor::FileOrder,
    Factor::Kernel,
    Factor::CpuCount,
    Factor::Random,
    Factor::Filesystem,
    Factor::Resources,
]);

impl Inquest<'_> {
    pub fn conclude(mut self) -> CellStudy {
        let lab = self.site.lab;
        let root = &lab.platform(self.site.platform).root;
        let scope = Scope {
            cell: self.site.cell,
            foreign_platforms: lab
                .platforms
                .iter()
                .filter(|(_, other)| other.root != *root)
                .map(|(id, _)| *id)
                .collect(),
            is_supervised: self.site.supervised,
            held: self.site.held(),
            emulates_everything: lab.study.emulate_everything,
        };
        let verification = verify_cell(&scope, lab.records);
        self.study.is_verified = verification.is_pass();
        let Verification { builds, artifacts, unstable_paths, varied, gaps } = verification;
        self.study.artifacts = artifacts;
        self.reconcile_findings(&unstable_paths);

        self.emulated.extend(builds.iter().flat_map(|built| built.emulated.iter().cloned()));
        if let Some(built) = builds.iter().find(|built| !built.escaped.is_empty()) {
            let reason = format!("32-bit programs escape the supervisor ({})", crate::text::list(&built.escaped, 3));
            self.hindered.extend(ESCAPED_FACTORS.iter().map(|factor| (factor, reason.clone())));
        }
        self.study.factors =
            Factor::ALL.into_iter().map(|factor| (factor, self.get_coverage(factor, varied))).collect();
        self.report_unavailable();
        self.add_verifier_gaps(gaps);

        let toolchain_paths = self.baseline.as_built().into_iter().flat_map(|built| &built.toolchain_paths);
        self.study.notes.extend(toolchain_paths.take(3).map(|(artifact, directory)| {
            format!("{artifact} contains the path {directory}, so only a toolchain at that path gives these bytes")
        }));
        self.study
    }

    /// Every artifact in `unstable_paths` gets a finding, whichever trial it differed in. No factor is blamed for one
    /// that differs only between agents, unless replays on one agent showed it.
    fn reconcile_findings(&mut self, unstable_paths: &BTreeSet<String>) {
        self.study.findings.retain(|finding| {
            let blames_factor = finding.kind == FindingKind::Unstable && !finding.factors.is_empty();
            let is_shown = finding.step.is_some() || finding.artifacts.iter().any(|path| unstable_paths.contains(path));
            !blames_factor || is_shown
        });
        // Where a file's very name differs, each further trial makes another.
        let is_new = |path: &String| !self.reference.contains_key(path);
        if let Some(renaming) = self.study.findings.iter_mut().find(|finding| finding.artifacts.iter().any(is_new)) {
            renaming.artifacts.extend(self.study.artifacts.iter().map(|artifact| artifact.path.clone()).filter(is_new));
            renaming.artifacts.sort();
            renaming.artifacts.dedup();
        }
        let reported: BTreeSet<&String> = self.study.findings.iter().flat_map(|finding| &finding.artifacts).collect();
        let artifacts: Vec<String> = unstable_paths.iter().filter(|path| !reported.contains(path)).cloned().collect();
        if !artifacts.is_empty() {
            self.study.findings.push(Finding { artifacts, ..self.finding(FindingKind::Unstable) });
        }
    }

    /// Leaves out the gaps that a finding or a more specific gap already accounts for.
    fn add_verifier_gaps(&mut self, mut gaps: Vec<Gap>) {
        let failing: Vec<&Finding> = self.study.findings.iter().filter(|it| it.kind.verdict().is_some()).collect();
        let is_decided = !failing.is_empty() || !self.study.gaps.is_empty();
        gaps.retain(|gap| match gap {
            Gap::ArtifactsNotRebuilt { .. } => true,
            Gap::AgentsDisagree { paths, .. } => {
                !paths.iter().all(|path| failing.iter().any(|finding| finding.artifacts.contains(path)))
            }
            _ => !is_decided,
        });
        self.study.gaps.extend(gaps);
    }

    fn get_coverage(&self, factor: Factor, varied: FactorSet) -> Coverage {
        let unavailable = &self.site.lab.platform(self.site.platform).unavailable;
        if self.site.held().contains(factor) {
            Coverage::Held
        } else if let Some(reason) = self.hindered.get(&factor) {
            Coverage::Unavailable { reason: reason.clone() }
        } else if !self.movable.contains(factor) {
            Coverage::Unavailable { reason: unavailable.get(&factor).map_or(NO_SUPERVISOR, String::as_str).to_owned() }
        } else if !varied.contains(factor) {
            Coverage::Unavailable { reason: NOT_RECORDED.to_owned() }
        } else if factor == Factor::CpuModel && self.site.supervised && !self.site.lab.study.emulate_everything {
            Coverage::Partial { programs: self.emulated.iter().cloned().collect() }
        } else {
            Coverage::Varied
        }
    }

    fn report_unavailable(&mut self) {
        let mut by_reason: BTreeMap<&String, FactorSet> = BTreeMap::new();
        for (factor, coverage) in &self.study.factors {
            if let Coverage::Unavailable { reason } = coverage
                && reason != NOT_RECORDED
            {
                let factors = by_reason.entry(reason).or_default();
                *factors = *factors | *factor;
            }
        }
        let to_gap = |(reason, factors): (&String, _)| Gap::FactorsNotVaried { factors, reason: reason.clone() };
        self.study.gaps.extend(by_reason.into_iter().map(to_gap));
    }
}
