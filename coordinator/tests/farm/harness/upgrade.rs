//! Support for tests that start a coordinator on a store that an earlier release wrote.

use std::fs::File;

use samebits_model::farm::StudyId;
use samebits_model::job::{Job, Task, Trial};
use samebits_model::outcome::{JobResult, Outcome};
use samebits_proto::from_json;

use super::{Crew, Farm};

/// Unpacks `format-1-extended.tar` into a farm that has not been started. The store contains:
///
/// | study | package | state |
/// |---|---|---|
/// | 1 | debian `altered` | mismatch with its published file |
/// | 2, 5 | debian `clean` | reproducible |
/// | 3 | debian `noted` | unstable (umask), with a note |
/// | 4, 6 | debian `sorted` | unstable (locale); tracker issue 1 cites study 4 |
/// | 7 | `compilers` | divergent: its check fails with `clang-15` |
/// | 8 | `resumed` | running, with the baseline trials of both of its cells recorded |
/// | 9 | debian `prepared` | running, with its prepare job and its baseline trial recorded |
pub fn unpack_extended_store() -> Farm {
    let farm = Farm::new();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/farm/format-1-extended.tar");
    tar::Archive::new(File::open(path).unwrap()).unpack(farm.path("")).unwrap();
    farm
}

/// The trials that a running study recorded before the upgrade.
pub struct RecordedTrials {
    study: StudyId,
    trials: Vec<(Trial, JobResult)>,
}

impl RecordedTrials {
    /// Call this before any agent connects. `expected_count` catches records that the store no longer returns.
    #[track_caller]
    pub fn read(farm: &Farm, study: StudyId, expected_count: usize) -> Self {
        let trials: Vec<_> = farm
            .records(study)
            .iter()
            .filter_map(|record| {
                let job: Job = from_json(&record.job_json).unwrap();
                Some((get_trial(&job)?.clone(), from_json(&record.result_json).unwrap()))
            })
            .collect();
        assert_eq!(trials.len(), expected_count, "number of recorded trials of study {study}");
        assert!(trials.iter().any(|(trial, _)| trial.is_baseline()), "study {study} has no recorded baseline trial");
        Self { study, trials }
    }

    /// Waits for the study to end, then asserts that `crew` repeated no recorded trial and that the report has them all.
    ///
    /// The number of other trials is not asserted, since it depends on the planner's release.
    #[track_caller]
    pub fn assert_reused(&self, farm: &Farm, crew: &Crew) {
        let (study, report) = (self.study, farm.report(self.study));
        let assignments = crew.assignments.lock().unwrap();
        let assigned_trials: Vec<_> = assignments
            .iter()
            .filter(|order| order.ticket.key.study == study)
            .filter_map(|order| get_trial(&order.job))
            .collect();
        assert!(!assigned_trials.is_empty(), "study {study} ended without a further trial: {:?}", report.gaps);

        for (trial, result) in &self.trials {
            let is_repeated = assigned_trials
                .iter()
                .any(|other| (&other.cell, other.setting, other.repeat) == (&trial.cell, trial.setting, trial.repeat));
            assert!(!is_repeated, "study {study} assigned the recorded {trial:?} to an agent again");

            let Outcome::Built(built) = &result.outcome else { panic!("the recorded {trial:?} has no artifacts") };
            let is_reported = report.trials.iter().any(|reported| {
                (&reported.cell, reported.setting) == (&trial.cell, trial.setting)
                    && (&reported.agent, reported.log, &reported.artifacts)
                        == (&result.agent, result.log, &built.artifacts)
            });
            assert!(is_reported, "the report of study {study} omits the recorded {trial:?}");
        }
    }
}

fn get_trial(job: &Job) -> Option<&Trial> {
    if let Task::Trial(trial) = &job.task { Some(trial) } else { None }
}
