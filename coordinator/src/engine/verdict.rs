//! A study ends: its report, the package's status and any events go into one batch.

use std::collections::BTreeSet;

use samebits_model::FactorSet;
use samebits_model::farm::{EventKind, Package, Standing};
use samebits_model::outcome::Outcome;
use samebits_model::report::{Gap, Report, Verdict};
use samebits_model::study::Study;
use samebits_proto::v1::{self, coordinator_message::Message};
use samebits_proto::{from_json, to_json};

use super::Engine;
use super::study::Admitted;
use super::submit::UNFINISHED;
use crate::store::tables::{ADMITTED, PACKAGES, REPORTS, STANDINGS, STUDIES, package_key};
use crate::store::{Error, Read};
use crate::{archives, index, unix_now};

impl Engine {
    pub fn standing(&self, package: &Package) -> Result<Standing, Error> {
        let stored = self.txn.get(&STANDINGS, package_key(package))?;
        Ok(stored.map(|json| from_json(&json)).transpose().map_err(|_| STANDINGS.damaged())?.unwrap_or_default())
    }

    pub fn put_status(&mut self, status: &v1::PackageRow) {
        self.txn.put(&PACKAGES, package_key(&status.package()), status);
        let (index, status) = (self.signals.index.clone(), status.clone());
        self.afterwards(move || index.put(status));
    }

    /// Ends the study as inconclusive, for a failure of ours.
    pub(super) fn give_up(&mut self, row: v1::StudyRow, why: &str) -> Result<(), Error> {
        tracing::error!(study = row.id, "{why}");
        let version = Some(row.version.clone()).filter(|version| !version.is_empty());
        let report = Report { name: row.package().name, version, ..Report::default() };
        let report = report.with_gaps([Gap::Aborted { reason: why.to_owned() }]);
        self.end(row, Some(report)).map(drop)
    }

    /// Without a report, the study is cancelled.
    pub(super) fn end(&mut self, mut row: v1::StudyRow, report: Option<Report>) -> Result<v1::StudyRow, Error> {
        let (id, place) = (row.id, package_key(&row.package()));
        let mut status = self.txn.require(&PACKAGES, &place)?;
        let admitted = self.admitted.remove(&id);
        self.dequeue(&mut row);
        self.board.close(id);
        row.ended_at = unix_now();
        row.set_state(v1::StudyState::Cancelled);
        let mut kept = BTreeSet::new();
        if let Some(report) = &report {
            archives::supersede(&mut self.txn, status.study);
            self.conclude(&mut row, &mut status, report, admitted.as_ref())?;
            if !archives::note_report(&mut self.txn, &row, report)? {
                kept.extend(admitted.iter().flat_map(|admitted| Study::blobs(&admitted.study)));
            }
        } else if admitted.is_some() {
            archives::supersede(&mut self.txn, id);
        }
        // Logs are public, and stay. So does the source of a study that is done, for retests, unless a mirror has it.
        self.release_holds(id, |blob, hold| hold.public || kept.contains(&blob))?;

        let was_first = status.pending.first() == Some(&id);
        status.pending.retain(|pending| *pending != id);
        if let Some(next) = status.pending.first().filter(|_| was_first) {
            self.enqueue(self.txn.require(&STUDIES, next.to_be_bytes())?)?;
        }
        self.put_status(&status);
        self.txn.put(&STUDIES, id.to_be_bytes(), &row);
        self.txn.delete(&ADMITTED, id.to_be_bytes());
        self.txn.count(UNFINISHED, -1)?;
        self.queue.stirred = true;
        // An agent has to stop a study's jobs before it removes their files.
        self.carry_out_effects();
        for agent in admitted.into_iter().flat_map(|admitted| admitted.agents) {
            self.send(&agent, Message::Forget(id));
        }
        let ended = self.signals.ended.clone();
        self.afterwards(move || drop(ended.send(id)));
        Ok(row)
    }

    fn conclude(
        &mut self,
        row: &mut v1::StudyRow,
        status: &mut v1::PackageRow,
        report: &Report,
        admitted: Option<&Admitted>,
    ) -> Result<(), Error> {
        let package = row.package();
        tracing::info!(study = row.id, %package, verdict = %report.verdict, "a study ended");
        self.signals.counts.verdict(report.verdict);
        let causes: FactorSet = report.findings.iter().map(|finding| finding.factors).collect();
        row.set_state(v1::StudyState::Done);
        row.verdict = report.verdict.to_string();
        row.causes = causes.iter().map(|factor| factor.to_string()).collect();
        (status.study, status.ended_at) = (row.id, row.ended_at);
        (status.version, status.verdict, status.causes) =
            (row.version.clone(), row.verdict.clone(), row.causes.clone());
        status.blames = index::blames(report);
        self.txn.put(&REPORTS, row.id.to_be_bytes(), &to_json(report));
        for blob in report.blobs().into_iter().chain(report.cells.iter().flat_map(|cell| cell.logs.values().copied())) {
            self.hold(row.id, blob, true)?;
        }
        let Some(Admitted { study, platforms, records, .. }) = admitted else { return Ok(()) };

        // A build that ran into a limit or failed early says little about what the package needs.
        let built = records.iter().filter(|record| matches!(record.result.outcome, Outcome::Built(_)));
        let usages = built.map(|record| (record.result.usage.memory, record.result.usage.disk));
        if let Some(peak) = usages.reduce(|peak, usage| (peak.0.max(usage.0), peak.1.max(usage.1))) {
            (status.peak_memory, status.peak_disk) = peak;
        }

        let mut standing = self.standing(&package)?;
        let was_open = standing.open.clone();
        for kind in standing.judge(study, platforms, report) {
            self.tell_of_package(kind, row, report, &was_open)?;
            if kind == EventKind::Regressed {
                (status.regressed_in, status.regressed_at) = (row.id, row.ended_at);
                status.regression = archives::regression(&self.txn, status.clean_study, report)?;
            }
        }
        if standing.clean {
            (status.regressed_in, status.regressed_at, status.regression) = (0, 0, None);
        }
        if standing.clean && report.verdict == Verdict::Reproducible {
            status.clean_study = row.id;
        }
        status.met = standing.met.cpus.union(&standing.met.compilers).cloned().collect();
        status.open_findings = standing.open.len() as u32;
        self.txn.put(&STANDINGS, package_key(&package), &to_json(&standing));
        Ok(())
    }
}
