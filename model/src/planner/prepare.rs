//! The job that comes before all others, in a study of a packed source or in a root of its own.

use super::Plan;
use super::lab::{Lab, Record};
use super::verdict::account;
use crate::job::{Job, Task};
use crate::outcome::Outcome;
use crate::platform::Platform;
use crate::recipe::Prepared;
use crate::report::{Gap, Report, Verdict};
use crate::study::Study;

pub fn plan(study: &Study, platforms: &[Platform], records: &[Record]) -> Plan {
    // Its answer holds for every platform, so it is not asked again when the first one has gone.
    let Some(record) = records.iter().rfind(|record| record.job.task == Task::Prepare) else {
        let job = |platform: &Platform| Job { platform: platform.id(), near: None, task: Task::Prepare };
        return Plan::Run { jobs: platforms.first().map(job).into_iter().collect(), provisional: None };
    };
    let (gap, unmet_dependencies) = match &record.result.outcome {
        Outcome::Prepared(prepared) => return Plan::Prepared(Box::new(prepared.applied_to(study))),
        Outcome::Unprepared(obstacle) => {
            (Gap::Aborted { reason: obstacle.reason.clone() }, obstacle.unmet_dependencies)
        }
        other => (Gap::from_outcome("the job that gets the source and the root", other), false),
    };
    let report = account(&Lab::new(study, platforms, records)).with_gaps([gap]);
    let published = study.recipe.published.iter().map(|file| super::releases::unbuilt(file.name())).collect();
    Plan::Done(Box::new(Report { verdict: Verdict::Inconclusive, unmet_dependencies, published, ..report }))
}

pub fn prepared(records: &[Record]) -> Option<&Prepared> {
    records.iter().find_map(|record| match &record.result.outcome {
        Outcome::Prepared(prepared) => Some(prepared.as_ref()),
        _ => None,
    })
}
