//! The outer layer of a study: which cells run where, and what differs across them.

mod across;
mod build;
mod explain;
mod fault;
mod findings;
mod judge;
mod observe;
mod place;
mod rows;
mod runs;
mod sample;
mod space;

use std::collections::{BTreeMap, BTreeSet};

use self::across::{Across, anchor};
use self::findings::Writer;
use self::observe::{Observed, observe};
use self::place::{Placer, Spot};
use self::space::Point;
use super::{Applies, Cell, CellReport, CellState, Matrix};
use crate::Digest;
use crate::planner::{self, Answer, CellStudy, Lab, all};
use crate::report::{Finding, FindingKind, Gap};

/// A matrix with more cells is sampled, unless its recipe says otherwise.
const SAMPLE_ABOVE: usize = 64;
/// Closing in on faults stops at this many times the cells of the sample.
const CLOSING_IN: usize = 4;

#[derive(Debug, Default)]
pub struct MatrixOutcome {
    /// One for each distinct build, the baseline's first. Empty where no cell can run.
    pub studies: Vec<CellStudy>,
    /// The platform and the cell of the first study.
    pub baseline: Option<(Digest, Cell)>,
    pub cells: Vec<CellReport>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
}

/// Each cell that is asked for, on its platform or with the reason why it has none.
type Places<'a> = BTreeMap<Point, Result<Spot<'a>, String>>;

pub fn study(lab: &Lab) -> Answer<MatrixOutcome> {
    let matrix = &lab.study.recipe.matrix;
    if let Err(error) = matrix.validate() {
        return Ok(MatrixOutcome {
            gaps: vec![Gap::Aborted { reason: error.to_string() }],
            ..MatrixOutcome::default()
        });
    }
    let placer = Placer::new(lab);
    let points = space::points(&matrix.sizes());
    let asked = points.iter().filter(|point| is_asked_for(matrix, point));
    let places: Places = all(asked.map(|point| Ok((point.clone(), placer.place(point)?))))?.into_iter().collect();
    let mut spots = first_spots(matrix, &places);

    let mut distinct = BTreeSet::new();
    let builds = spots.iter().map(|spot| (spot.id, matrix.for_build(&space::cell(matrix, &spot.point))));
    let builds: Vec<_> = builds.filter(|(_, cell)| distinct.insert(cell.clone())).collect();
    let closed_in = close_in(lab, &placer, &places, &mut spots);
    let studies = all(builds.iter().map(|(platform, cell)| planner::bytes(lab, *platform, cell, builds.len())));
    let ((mut observed, settled), mut studies) = (closed_in?, studies?);

    let unstable = studies.iter().flat_map(|study| &study.artifacts).filter(|artifact| !artifact.stable);
    let across = Across::new(matrix, &spots, &observed.builds, unstable.map(|artifact| &*artifact.path).collect());
    let (depends_on, breaches) = (across.depends_on(), across.breaches());
    for artifact in studies.iter_mut().flat_map(|study| &mut study.artifacts) {
        artifact.depends_on = depends_on.get(artifact.path.as_str()).cloned().unwrap_or_default();
    }

    let writer = Writer { matrix, spots: &spots, observed: &observed };
    let mut findings = writer.findings();
    for (fault, artifacts) in &breaches.faults {
        findings.extend(writer.regions(fault).iter().map(|region| Finding {
            artifacts: artifacts.clone(),
            ..writer.finding(FindingKind::Divergent, fault, region)
        }));
    }
    observed.faults.extend(breaches.faults.into_iter().map(|(fault, _)| fault));
    observed.unusable.extend(breaches.unusable);

    let bytes: BTreeMap<_, _> = builds.iter().map(|(_, cell)| cell).zip(&studies).collect();
    let ran: BTreeMap<_, _> = spots.iter().enumerate().map(|(place, spot)| (&spot.point, place)).collect();
    let row = |point: &Point| {
        if let Some(&place) = ran.get(point) {
            return rows::row(
                lab,
                place,
                &spots[place],
                &observed,
                bytes.get(&observed.builds[place].trial.cell).copied(),
            );
        }
        let reason = places.get(point).and_then(|place| place.as_ref().err().cloned());
        let state = if reason.is_some() { CellState::Untested } else { CellState::Skipped };
        CellReport { levels: space::cell(matrix, point), state, reason, ..CellReport::default() }
    };
    let cells: Vec<_> = points.iter().map(row).collect();
    // What stops the only build is already a gap of its own study.
    let told = matrix.axes.is_empty() && studies.first().is_some_and(|study| !study.built);
    let mut gaps = if told { Vec::new() } else { rows::untested(&cells) };
    gaps.extend(findings.iter().filter_map(rows::uncompared));
    let notes = notes(lab, &spots, &cells, settled);
    Ok(MatrixOutcome { studies, baseline: builds.into_iter().next(), cells, findings, gaps, notes })
}

fn is_asked_for(matrix: &Matrix, point: &Point) -> bool {
    let is_baseline = point.iter().all(|&level| level == 0);
    matrix.only.is_empty() || is_baseline || matrix.only.iter().any(|part| space::cell(matrix, point).includes(part))
}

/// Every cell that can run or, where those are too many, a sample in which all pairs of levels meet.
fn first_spots<'a>(matrix: &Matrix, places: &Places<'a>) -> Vec<Spot<'a>> {
    let runnable: Vec<_> = places.values().flatten().map(|spot| &spot.point).collect();
    if runnable.len() <= matrix.sample_above.unwrap_or(SAMPLE_ABOVE).max(1) {
        return places.values().flatten().cloned().collect();
    }
    let mut chosen: BTreeSet<_> = sample::pairs(&matrix.sizes(), &runnable).into_iter().collect();
    // Bytes are compared between cells that differ on one axis, and a sample has few of those.
    let built = matrix.axes.iter().enumerate().filter(|(_, axis)| axis.applies != Applies::Check);
    chosen.extend(built.map(|(index, axis)| space::moved(runnable[0], index, axis.levels.len() - 1)));
    chosen.extend(chosen.clone().iter().map(|point| anchor(matrix, point)));
    chosen.iter().filter_map(|point| places.get(point)?.clone().ok()).collect()
}

/// Adds cells to `spots` until each fault's conditions have been put to the test, and says whether they all were.
fn close_in<'a>(
    lab: &Lab<'a>,
    placer: &Placer<'a, '_>,
    places: &Places<'a>,
    spots: &mut Vec<Spot<'a>>,
) -> Answer<(Observed<'a>, bool)> {
    let matrix = &lab.study.recipe.matrix;
    let most = spots.len() * CLOSING_IN;
    loop {
        let observed = observe(lab, placer, spots)?;
        let run: Vec<_> = spots.iter().map(|spot| &spot.point).collect();
        let runnable: BTreeSet<_> = places.values().flatten().map(|spot| &spot.point).collect();
        let open = &runnable - &run.iter().copied().collect();
        if open.is_empty() {
            return Ok((observed, true));
        }
        let writer = Writer { matrix, spots, observed: &observed };
        let regions = observed.faults.iter().flat_map(|fault| writer.regions(fault));
        let next: BTreeSet<_> =
            regions.flat_map(|region| sample::probes(&matrix.sizes(), &region, &run, &open)).collect();
        let room = most - spots.len();
        if next.is_empty() || room == 0 {
            return Ok((observed, next.is_empty()));
        }
        spots.extend(next.iter().filter_map(|point| places[point].clone().ok()).take(room));
    }
}

fn notes(lab: &Lab, spots: &[Spot], cells: &[CellReport], settled: bool) -> Vec<String> {
    let recipe = &lab.study.recipe;
    let matrix = &recipe.matrix;
    let mut notes = BTreeSet::new();
    if cells.iter().any(|cell| cell.state == CellState::Skipped) {
        let why = if matrix.only.is_empty() { "every pair of levels met; --all-cells runs the rest" } else { "--cell" };
        notes.insert(format!("{} of {} cells ran ({why})", spots.len(), cells.len()));
    }
    if !settled {
        notes.insert("there are too many faults to close in on, so their conditions may be inexact".to_owned());
    }
    for spot in spots.iter().filter(|_| matrix.ignore_pins) {
        let cell = space::cell(matrix, &spot.point);
        let broken = matrix.pins.iter().filter_map(|pin| pin.violation(lab.study, &cell, &spot.platform.equipment));
        notes.extend(broken.map(|violation| format!("--ignore-pins: {violation}")));
    }
    for axis in &matrix.axes {
        for (name, value) in axis.levels.iter().flat_map(|level| &level.env) {
            if recipe.env.contains_key(name) && !value.contains(&format!("${{{name}}}")) {
                let axis = &axis.name;
                notes.insert(format!("the axis {axis} replaces the given {name}; ${{{name}}} in a level keeps it"));
            }
        }
    }
    notes.into_iter().collect()
}
