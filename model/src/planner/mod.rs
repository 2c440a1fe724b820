//! Decides what a study does next, and what it comes to.
//!
//! [`plan`] is a pure function of the study and the results so far, so that a laptop and a farm cannot disagree and
//! nothing but results needs storing. [`crate::matrix`] chooses the cells, and [`bytes`] studies each of them.

mod alternates;
mod causes;
mod clearing;
mod conclusion;
mod explain;
mod failures;
mod inquest;
mod lab;
mod looking;
mod machines;
mod odds;
mod perturbation;
mod prepare;
mod releases;
mod search;
mod site;
mod stress;
mod subject;
mod values;
mod verdict;
mod verifier;

pub use inquest::{CellStudy, baseline, bytes};
pub use lab::{Answer, Lab, Pending, Record, all};
pub use values::{Purpose, fresh};

use crate::job::Job;
use crate::platform::Platform;
use crate::report::{Report, Verdict};
use crate::study::Study;

#[derive(Debug)]
pub enum Plan {
    Run {
        /// Every job that can run now, the most urgent first. A job is listed until its result is among the records.
        jobs: Vec<Job>,
        /// What the trials so far point to, once there are two.
        provisional: Option<Verdict>,
    },
    /// The study to go on with, and to hand to agents, in place of the one given. The records stay.
    Prepared(Box<Study>),
    Done(Box<Report>),
}

/// Results in, next jobs or a report out. `platforms` are those at hand, the preferred one first.
pub fn plan(study: &Study, platforms: &[Platform], records: &[Record]) -> Plan {
    if study.needs_preparing() {
        return prepare::plan(study, platforms, records);
    }
    let rooted: Vec<_> =
        study.recipe.survey.iter().flat_map(|it| platforms.iter().map(|host| it.applied_to(host))).collect();
    let mut lab = Lab::new(study, platforms, records);
    // Jobs go to agents by the ids of their own platforms, whatever root they run in.
    lab.platforms.iter_mut().zip(&rooted).for_each(|((_, platform), rooted)| *platform = rooted);
    let report = verdict::report(&lab);
    // A line of work may go on without an answer that only adorns it, so a report counts once nothing is wanted.
    match (report, lab.into_wanted()) {
        (Ok(report), jobs) if jobs.is_empty() => Plan::Done(Box::new(report)),
        (_, jobs) => Plan::Run { jobs, provisional: verdict::provisional(records) },
    }
}
