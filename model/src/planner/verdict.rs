//! Turns the studies of the cells into one report.

use std::collections::HashMap;

use super::inquest::CellStudy;
use super::lab::{Answer, Lab, Record};
use super::odds::rate_bound;
use super::releases;
use super::site::Site;
use crate::job::{Task, Trial};
use crate::matrix;
use crate::outcome::{JobResult, Outcome};
use crate::report::{RecipeSummary, Report, TrialReport, Verdict};

fn trials<'a>(records: impl IntoIterator<Item = &'a Record>) -> impl Iterator<Item = (&'a Record, &'a Trial)> {
    records.into_iter().filter_map(|record| match &record.job.task {
        Task::Trial(trial) => Some((record, trial)),
        _ => None,
    })
}

pub fn provisional(records: &[Record]) -> Option<Verdict> {
    let mut firsts = HashMap::new();
    let mut verdict = None;
    for (record, trial) in trials(records) {
        let Some(manifest) = record.result.manifest() else { continue };
        match firsts.insert((record.job.platform, &trial.cell), manifest) {
            Some(previous) if previous != manifest => return Some(Verdict::Unstable),
            Some(_) => verdict = Some(Verdict::Inconclusive),
            None => {}
        }
    }
    verdict
}

pub fn report(lab: &Lab) -> Answer<Report> {
    let mut outcome = matrix::study(lab)?;
    let mut published = releases::all_unbuilt(lab);
    if let (Some(first), Some((platform, cell))) = (outcome.studies.first_mut(), &outcome.baseline)
        && first.built
    {
        published = releases::judge(&Site::new(lab, *platform, cell), first)?;
    }
    let first = outcome.studies.first().cloned().unwrap_or_default();
    let fewest_clean = outcome.studies.iter().map(|study| study.clean_trials).min().unwrap_or(0);
    let is_verified = !outcome.studies.is_empty() && outcome.studies.iter().all(|study| study.is_verified);
    let mut report = Report {
        cells: outcome.cells,
        findings: outcome.findings,
        notes: outcome.notes,
        published,
        ..account(lab).with_gaps(outcome.gaps)
    };
    if let Some(prepared) = super::prepare::prepared(lab.records) {
        report.root.clone_from(&prepared.packages);
        report.notes.extend_from_slice(&prepared.notes);
    }
    for CellStudy { artifacts, findings, stressed, gaps, notes, .. } in outcome.studies {
        report.artifacts.extend(artifacts);
        report.findings.extend(findings);
        report.stressed.extend(stressed);
        report = report.with_gaps(gaps);
        add_new(&mut report.notes, notes);
    }
    for finding in &mut report.findings {
        finding.diff = finding.diff.take().map(|diff| diff.led_by(finding.factors));
        finding.remedy = Some(finding.suggest_remedy());
    }
    report.findings.sort_by_key(|finding| finding.kind);

    let failed = first.failure.as_ref().is_some_and(|failure| failure.hidden.is_empty());
    let complete = is_verified && report.gaps.is_empty();
    let otherwise = if complete { Verdict::Reproducible } else { Verdict::Inconclusive };
    let found = report.findings.iter().filter_map(|finding| finding.kind.verdict()).min();
    report.verdict = if failed { Verdict::BuildFailed } else { found.unwrap_or(otherwise) };
    report.rate_bound = (report.verdict == Verdict::Reproducible).then(|| rate_bound(fewest_clean));
    Ok(Report { factors: first.factors, failure: first.failure, recipe_error: first.recipe_error, ..report })
}

fn add_new(lines: &mut Vec<String>, more: Vec<String>) {
    for line in more {
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
}

/// What was given, and what was run.
pub fn account(lab: &Lab) -> Report {
    let replays = |result: &JobResult| match &result.outcome {
        Outcome::Replayed(replayed) => replayed.runs.len() as u32,
        _ => 0,
    };
    let row = |(Record { result, .. }, trial): (&Record, &Trial)| TrialReport {
        agent: result.agent.clone(),
        outcome: result.outcome.name().to_owned(),
        cell: trial.cell.clone(),
        setting: trial.setting,
        artifacts: result.manifest().cloned().unwrap_or_default(),
        log: result.log,
        usage: result.usage,
    };
    let mut trials: Vec<TrialReport> = trials(lab.records).map(row).collect();
    trials.sort_by_key(|trial| trial.setting != crate::Setting::BASELINE);
    Report {
        name: lab.study.recipe.name.clone(),
        version: lab.study.recipe.version.clone(),
        seed: lab.study.seed,
        builds: trials.len() as u32,
        replays: lab.records.iter().map(|record| replays(&record.result)).sum(),
        cpu_seconds: lab.records.iter().map(|record| record.result.usage.cpu.as_secs_f64()).sum(),
        trials,
        recipe: Some(RecipeSummary {
            build: lab.study.recipe.build.clone(),
            artifacts: lab.study.recipe.artifacts.clone(),
        }),
        source_date_epoch: lab.study.recipe.source_date_epoch,
        toolchains: lab.study.toolchains.clone(),
        ..Report::default()
    }
}
