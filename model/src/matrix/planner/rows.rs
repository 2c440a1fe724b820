//! The report's row for each cell that ran, and the gaps that the rows leave.

use std::collections::BTreeMap;

use super::build::State;
use super::fault::Fault;
use super::observe::Observed;
use super::place::Spot;
use crate::job::Task;
use crate::matrix::{COMPILER, Cell, CellReport, CellState, Used};
use crate::planner::{CellStudy, Lab};
use crate::report::{Finding, FindingKind, Gap};

pub fn row(lab: &Lab, place: usize, spot: &Spot, observed: &Observed, bytes: Option<&CellStudy>) -> CellReport {
    let build = &observed.builds[place];
    let faults = || observed.faults.iter().filter(|fault| fault.bad.contains_key(&place));
    let account = |fault: &Fault| match (fault.check, &fault.flaky) {
        (Some(check), Some(_)) => format!("{check} is flaky"),
        (Some(check), None) => format!("{check} {}", fault.bad[&place].symptom),
        (None, _) => fault.bad[&place].symptom.to_string(),
    };
    let verdict = bytes.and_then(|study| study.findings.iter().filter_map(|finding| finding.kind.verdict()).min());
    let (state, reason) = if let Some(fault) = faults().find(|fault| fault.flaky.is_none()) {
        (CellState::Failed, Some(account(fault)))
    } else if let Some(verdict) = verdict {
        (CellState::Failed, Some(verdict.to_string()))
    } else if let Some(reason) = observed.unusable.get(&place) {
        (CellState::Untested, Some(reason.clone()))
    } else if let State::Failed(evidence) = &build.state {
        (CellState::Failed, Some(evidence.symptom.to_string()))
    } else {
        let passed = faults().all(|fault| fault.good.contains(&place));
        (if passed { CellState::Passed } else { CellState::Untested }, faults().next().map(account))
    };

    let equipment = &spot.platform.equipment;
    let compiler = build.cell.level(COMPILER).map_or(equipment.default_tool("cc"), |level| equipment.compiler(level));
    let used = Used {
        agent: build.agent.to_owned(),
        machine: spot.platform.machine.cpu_model.clone(),
        other_machines: other_machines(lab, spot, &build.trial.cell),
        compiler: compiler.cloned(),
        cpuid: spot.surveys.iter().find_map(|survey| survey.cpuid.clone()),
        drivers: spot.surveys.iter().flat_map(|survey| survey.drivers.iter().flatten().cloned()).collect(),
    };
    CellReport {
        levels: build.cell.clone(),
        state,
        emulated: spot.emulated,
        reason,
        used: Some(used),
        logs: observed.logs.get(&place).cloned().unwrap_or_default(),
    }
}

/// The other CPUs on which the study of a cell's bytes built it.
fn other_machines(lab: &Lab, spot: &Spot, cell: &Cell) -> Vec<String> {
    let built_on = |id| {
        lab.records
            .iter()
            .filter(|record| record.job.platform == id && record.result.manifest().is_some())
            .any(|record| matches!(&record.job.task, Task::Trial(trial) if trial.cell == *cell))
    };
    let others = lab.platforms.iter().filter(|(_, other)| other.machine.cpu_model != spot.platform.machine.cpu_model);
    others.filter(|(id, _)| built_on(*id)).map(|(_, other)| other.machine.cpu_model.clone()).collect()
}

/// One gap for each reason why cells are untested, naming the levels that those cells share.
pub fn untested(rows: &[CellReport]) -> Vec<Gap> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for row in rows.iter().filter(|row| row.state == CellState::Untested) {
        by_reason.entry(row.reason.as_deref().unwrap_or_default()).or_default().push(&row.levels);
    }
    let gap = |(reason, cells): (&str, Vec<&Cell>)| {
        let mut shared = cells[0].clone();
        shared.0.retain(|axis, level| cells.iter().all(|cell| cell.level(axis) == Some(level)));
        Gap::UntestedCells { cell_count: cells.len(), levels: shared, reason: reason.to_owned() }
    };
    by_reason.into_iter().map(gap).collect()
}

/// A check that is flaky or fails everywhere compares nothing, so the study cannot pass.
pub fn uncompared(finding: &Finding) -> Option<Gap> {
    let check = finding.divergence.check.clone()?;
    match finding.kind {
        FindingKind::Flaky => Some(Gap::FlakyCheck { check }),
        FindingKind::Failing => Some(Gap::FailingCheck { check }),
        _ => None,
    }
}
