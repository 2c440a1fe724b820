//! Issues open and close themselves, once each, and people have the last word.

mod builds;
mod crashes;
mod limits;
mod people;
mod sites;
mod upgrade;

use samebits_model::farm::Package;
use samebits_proto::v1;
use sites::Site;

use crate::harness::{Crew, Farm, block, study, submission, submit, wait_for};

/// A farm that keeps issues in a site.
struct Office {
    farm: Farm,
    _crew: Crew,
}

impl Office {
    /// With puppets for agents.
    fn new(site: &dyn Site, more: &str) -> Self {
        let farm = Self::unstaffed(site, more).farm;
        Self { _crew: Crew::of(&farm, 1), farm }
    }

    fn unstaffed(site: &dyn Site, more: &str) -> Self {
        let mut office = Self { farm: Farm::new(), _crew: Crew::default() };
        office.farm.write("token", &format!("\u{feff}{}\r\n", site.token()));
        office.reconfigure(site, more);
        office
    }

    /// The sites answer or drop a request before the next can come, so there is usually nothing to settle.
    fn reconfigure(&mut self, site: &dyn Site, more: &str) {
        let settle = if more.contains("settle_seconds") { "" } else { "settle_seconds = 0" };
        self.farm.configure(&format!("[[tracker]]\ntoken_file = 'token'\n{settle}\n{}\n{more}", site.config()));
        self.farm.restart();
    }

    /// The artifact depends on each factor that `build` names.
    fn study(&self, package: &Package, version: &str, build: &str) {
        let mut study = study(&package.name, build);
        study.recipe.version = Some(version.to_owned());
        let submission = v1::Submission { package: Some(package.clone().into()), ..submission(&study) };
        self.farm.report(block(submit(&self.farm.admin(), &submission)).unwrap());
    }

    /// A study, and all that follows from it.
    fn release(&self, name: &str, version: &str, build: &str) -> Vec<v1::IssueRow> {
        self.study(&Package::manual(name), version, build);
        self.settled()
    }

    /// The first tracker's issues, once nothing is due in any.
    fn idle(&self) -> Option<Vec<v1::IssueRow>> {
        let list = block(self.farm.admin().trackers().list_issues(v1::ListIssuesRequest::default()));
        let mut trackers = list.unwrap().into_inner().trackers;
        let is_due = |row: &v1::IssueRow| !row.next.is_empty() && row.waits_because.is_empty();
        let is_idle = |tracker: &v1::TrackerRow| !tracker.issues.iter().any(is_due);
        trackers.iter().all(is_idle).then(|| trackers.remove(0).issues)
    }

    fn settled(&self) -> Vec<v1::IssueRow> {
        wait_for("the tracker to be up to date", || self.idle())
    }
}

/// Whether each issue is open, and how many comments it has.
fn shapes(site: &dyn Site) -> Vec<(bool, usize)> {
    site.issues().iter().map(|issue| (issue.open, issue.comments.len())).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}
