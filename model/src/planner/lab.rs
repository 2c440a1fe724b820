//! Lets the planner be written as a straight line of experiments.
//!
//! The planner runs from the start after every result. It asks the [`Lab`] for each experiment: one that has been run
//! is answered from the records, and one that has not is noted as wanted and ends that line of work with [`Pending`].

use std::cell::RefCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::job::{Job, Task};
use crate::outcome::JobResult;
use crate::platform::Platform;
use crate::study::Study;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub job: Job,
    pub result: JobResult,
}

/// The answer needs a job that has not been run yet.
#[derive(Clone, Copy, Debug)]
pub struct Pending;

pub type Answer<T> = Result<T, Pending>;

pub struct Lab<'a> {
    pub study: &'a Study,
    /// Each with its id, the preferred one first.
    pub platforms: Vec<(Digest, &'a Platform)>,
    pub records: &'a [Record],
    results: HashMap<&'a Task, Vec<&'a Record>>,
    wanted: RefCell<Vec<Job>>,
}

impl<'a> Lab<'a> {
    pub fn new(study: &'a Study, platforms: &'a [Platform], records: &'a [Record]) -> Self {
        let mut results = HashMap::<_, Vec<_>>::new();
        records.iter().for_each(|record| results.entry(&record.job.task).or_default().push(record));
        Self {
            study,
            platforms: platforms.iter().map(|platform| (platform.id(), platform)).collect(),
            records,
            results,
            wanted: RefCell::default(),
        }
    }

    /// A record of the same task and platform satisfies `job`, unless `job.near` names another agent than its own.
    pub fn ask(&self, job: Job) -> Answer<&'a JobResult> {
        let satisfies = |record: &&&Record| {
            let is_near = |agent: &String| record.job.near == job.near || record.result.agent == *agent;
            record.job.platform == job.platform && job.near.as_ref().is_none_or(is_near)
        };
        if let Some(record) = self.results.get(&job.task).and_then(|records| records.iter().find(satisfies)) {
            return Ok(&record.result);
        }
        let mut wanted = self.wanted.borrow_mut();
        if !wanted.contains(&job) {
            wanted.push(job);
        }
        Err(Pending)
    }

    /// `id` is one of [`Self::platforms`].
    pub fn platform(&self, id: Digest) -> &'a Platform {
        self.platforms.iter().find(|(other, _)| *other == id).expect("ids come from this list").1
    }

    pub fn into_wanted(self) -> Vec<Job> {
        self.wanted.into_inner()
    }
}

/// Follows every line of work before waiting for any, so that their jobs run side by side.
pub fn all<T>(answers: impl IntoIterator<Item = Answer<T>>) -> Answer<Vec<T>> {
    answers.into_iter().collect::<Vec<_>>().into_iter().collect()
}
