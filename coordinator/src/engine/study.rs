//! A study from leaving the queue until the planner has its report.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use samebits_model::Digest;
use samebits_model::farm::{Needs, Size, StudyId};
use samebits_model::job::{Job, Task};
use samebits_model::planner::{self, Plan, Record};
use samebits_model::platform::Platform;
use samebits_model::report::Verdict;
use samebits_model::study::{Study, epoch};
use samebits_proto::{Malformed, digests, from_json, to_json, v1};

use super::Engine;
use crate::store::tables::{ADMITTED, INPUTS, LEDGERS, PACKAGES, RECORDS, STUDIES, digest_of, lane_key, package_key};
use crate::store::{Error, Read};
use crate::unix_now;

const DAY: i64 = 24 * 60 * 60;

/// All of it can be rebuilt from the store.
pub(super) struct Admitted {
    pub row: v1::StudyRow,
    pub lane: Vec<u8>,
    pub study: Study,
    pub json: String,
    pub needs: Needs,
    pub platform_ids: Vec<Digest>,
    pub platforms: Vec<Platform>,
    pub records: Vec<Record>,
    pub provisional: Option<Verdict>,
    /// No agent can take it, so it does not keep other studies from starting.
    pub blocked: bool,
    /// The agents that may keep files for it.
    pub agents: BTreeSet<String>,
}

impl Engine {
    pub(super) fn load_studies(&mut self) -> Result<(), Error> {
        for (key, stored) in self.txn.all(&ADMITTED, [])? {
            let row = self.txn.require(&STUDIES, &key)?;
            let mut records: Vec<_> = self.txn.all(&RECORDS, &key)?.into_iter().map(|(_, record)| record).collect();
            records.sort_by_key(|record| record.number);
            let ledgers =
                self.txn.all(&LEDGERS, &key)?.into_iter().map(|(key, ledger)| (digest_of(&key), ledger.into()));
            let id = row.id;
            if self.open(row, &records, ledgers.collect())? {
                self.use_platforms(id, digests(&stored.platforms).map_err(|_| ADMITTED.damaged())?)?;
            }
        }
        Ok(())
    }

    pub(super) fn take_up(&mut self, row: v1::StudyRow) -> Result<(), Error> {
        let id = row.id;
        self.txn.put(&STUDIES, id.to_be_bytes(), &row);
        self.txn.put(&ADMITTED, id.to_be_bytes(), &v1::Admitted::default());
        self.open(row, &[], BTreeMap::new())?;
        self.choose_platforms(id)
    }

    /// Finds other platforms for the studies that have none, or whose own have stayed away.
    pub(super) fn review_studies(&mut self) -> Result<(), Error> {
        let mut homeless = Vec::new();
        for (&id, study) in &mut self.admitted {
            study.blocked = study.platforms.is_empty() || self.board.is_stranded(id, self.now);
            homeless.extend(study.blocked.then_some(id));
        }
        homeless.into_iter().try_for_each(|id| self.choose_platforms(id))
    }

    pub(super) fn plan(&mut self, id: StudyId) -> Result<(), Error> {
        let Some(admitted) = self.admitted.get_mut(&id).filter(|study| !study.platforms.is_empty()) else {
            return Ok(());
        };
        // The records come from agents, and one study that trips the planner must not stop the farm at every start.
        let plan =
            catch_unwind(AssertUnwindSafe(|| planner::plan(&admitted.study, &admitted.platforms, &admitted.records)));
        let row = admitted.row.clone();
        // A running trial may show a difference even if the planner no longer needs it. `check` waits for it too.
        let leased = self.board.jobs(id).filter(|state| state.ledger.is_some_and(|ledger| ledger.holder.is_some()));
        let running_trials: Vec<Job> =
            leased.map(|state| state.job).filter(|job| matches!(job.task, Task::Trial(_))).cloned().collect();
        match plan {
            Ok(Plan::Run { jobs, provisional }) if !jobs.is_empty() => {
                admitted.provisional = provisional;
                self.board.want(id, [jobs, running_trials].concat());
                Ok(())
            }
            Ok(Plan::Done(_)) if !running_trials.is_empty() => {
                self.board.want(id, running_trials);
                Ok(())
            }
            Ok(Plan::Prepared(study)) => {
                (admitted.json, admitted.row.source) = (to_json(&study), study.source.tree.0.into());
                admitted.study = *study;
                self.txn.put(&INPUTS, id.to_be_bytes(), &admitted.json);
                self.txn.put(&STUDIES, id.to_be_bytes(), &admitted.row);
                self.unplanned.insert(id);
                Ok(())
            }
            Ok(Plan::Done(report)) => self.end(row, Some(*report)).map(drop),
            _ => self.give_up(row, "the planner failed, which is a fault in samebits; the coordinator's log has more"),
        }
    }

    /// Says whether the study can go on.
    fn open(
        &mut self,
        row: v1::StudyRow,
        records: &[v1::Record],
        ledgers: BTreeMap<Digest, samebits_model::farm::Ledger>,
    ) -> Result<bool, Error> {
        let json = self.txn.require(&INPUTS, row.id.to_be_bytes())?;
        let parse = |record: &v1::Record| {
            Ok(Record { job: from_json(&record.job_json)?, result: from_json(&record.result_json)? })
        };
        let parsed = from_json(&json)
            .and_then(|study| Ok((study, records.iter().map(parse).collect::<Result<_, Malformed>>()?)));
        let (study, records) = match parsed {
            Ok(parsed) => parsed,
            Err(error) => {
                self.board.open(row.id, row.priority().into(), Needs::default(), ledgers, self.now);
                self.give_up(row, &format!("this release cannot go on with the study ({error}); submit it again"))?;
                return Ok(false);
            }
        };
        let package = row.package();
        let status = self.txn.require(&PACKAGES, package_key(&package))?;
        let architecture = Some(row.machine_architecture.clone()).filter(|name| !name.is_empty());
        let needs = Needs::of(&study, architecture, Size { memory: status.peak_memory, disk: status.peak_disk });
        self.board.open(row.id, row.priority().into(), needs.clone(), ledgers, self.now);
        let admitted = Admitted {
            lane: lane_key(row.priority(), &package.archive),
            row,
            study,
            json,
            needs,
            platform_ids: Vec::new(),
            platforms: Vec::new(),
            records,
            provisional: None,
            blocked: true,
            agents: BTreeSet::new(),
        };
        self.admitted.insert(admitted.row.id, admitted);
        Ok(true)
    }

    /// Platforms that the study already has keep their order, so that its results on them still count.
    fn choose_platforms(&mut self, id: StudyId) -> Result<(), Error> {
        let Some(admitted) = self.admitted.get(&id) else { return Ok(()) };
        let mut chosen = self.board.fleet().platforms(&admitted.needs);
        chosen
            .sort_by_key(|platform| admitted.platform_ids.iter().position(|old| old == platform).unwrap_or(usize::MAX));
        if chosen.is_empty() || chosen == admitted.platform_ids {
            return Ok(());
        }
        if admitted.row.state() == v1::StudyState::Queued {
            self.start(id)?;
        } else {
            tracing::info!(study = id, "a platform stayed away; planning with those that are there");
        }
        let stored = v1::Admitted { platforms: chosen.iter().map(|platform| platform.0.into()).collect() };
        self.txn.put(&ADMITTED, id.to_be_bytes(), &stored);
        self.use_platforms(id, chosen)
    }

    fn use_platforms(&mut self, id: StudyId, ids: Vec<Digest>) -> Result<(), Error> {
        let mut platforms = Vec::new();
        for &platform in &ids {
            platforms.extend(self.platform(platform)?.cloned());
        }
        if let Some(admitted) = self.admitted.get_mut(&id) {
            (admitted.blocked, admitted.platform_ids, admitted.platforms) = (platforms.is_empty(), ids, platforms);
            self.unplanned.insert(id);
        }
        Ok(())
    }

    /// Fills in what is known only now.
    fn start(&mut self, id: StudyId) -> Result<(), Error> {
        let earlier = self.standing(&self.admitted[&id].row.package())?.exposures();
        let Some(Admitted { row, study, json, .. }) = self.admitted.get_mut(&id) else { return Ok(()) };
        row.started_at = unix_now();
        row.set_state(v1::StudyState::Running);
        study.earlier = earlier;
        // The baseline's clock has to be ahead of every real file time that a build can see.
        if row.started_at - row.submitted_at > DAY || study.epoch <= row.started_at {
            study.epoch = epoch(row.started_at);
        }
        let started = to_json(study);
        if started != *json {
            self.txn.put(&INPUTS, id.to_be_bytes(), &started);
            *json = started;
        }
        self.txn.put(&STUDIES, id.to_be_bytes(), row);
        Ok(())
    }
}
