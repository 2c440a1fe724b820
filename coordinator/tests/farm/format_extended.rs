//! The matrix, archive and citation rows of a format 1 store remain usable. [`unpack_extended_store`] lists its studies.

use samebits_model::farm::StudyId;
use samebits_model::report::{PublishedState, Verdict};
use samebits_model::study::Effort;
use serde_json::{Value, json};

use crate::harness::upgrade::{RecordedTrials, unpack_extended_store};
use crate::harness::{Crew, Farm, Mirror, fetch, json_of, wait_until};

/// The index that the fixture was last synced with.
const PACKAGES: [&str; 5] = ["altered=1+tampered+exact", "clean=1", "noted=1+umask", "prepared=1", "sorted=1+locale"];

fn start_coordinator(config: &str) -> Farm {
    let mut farm = unpack_extended_store();
    // The fixture's agents still hold leases, which must expire before their jobs are assigned again.
    farm.configure(&format!("lease_seconds = 3\n{config}"));
    farm.restart();
    farm
}

/// Returns the values of `keys` in each object of `rows`.
fn select_columns(rows: &Value, keys: &[&str]) -> Value {
    rows.as_array().unwrap().iter().map(|row| keys.iter().map(|key| row[key].clone()).collect::<Value>()).collect()
}

#[test]
fn verify_finds_no_fault() {
    let verified = json_of(unpack_extended_store().coordinator_command().args(["verify", "--json"]));
    assert_eq!([&verified["packages"], &verified["studies"]], [7, 9]);
    assert_eq!([&verified["faults"], &verified["bad_blobs"]], [&json!([]); 2]);
}

#[test]
fn running_studies_resume_without_repeating_recorded_trials() {
    let farm = start_coordinator("");
    let recorded = [RecordedTrials::read(&farm, 8, 2), RecordedTrials::read(&farm, 9, 1)];
    let crew = Crew::of(&farm, 1);
    for trials in &recorded {
        trials.assert_reused(&farm, &crew);
    }
    assert_eq!([8, 9].map(|study| farm.report(study).verdict), [Verdict::Reproducible; 2]);
    assert_eq!(farm.report(8).cells.len(), 2);
    assert_eq!(farm.report(9).published[0].state, PublishedState::Equal);
    let assignments = crew.assignments.lock().unwrap();
    assert!(assignments.iter().all(|order| order.job.task.kind() != "prepare"), "study 9 was prepared again");
}

#[test]
fn matrix_rows_are_readable() {
    let farm = start_coordinator("");
    let report = farm.json(&["status", "compilers"]);
    assert_eq!(
        select_columns(&report["cells"], &["levels", "state"]),
        json!([[{"compiler": "gcc-12"}, "passed"], [{"compiler": "clang-15"}, "failed"]])
    );
    assert_eq!(
        select_columns(&report["findings"], &["kind", "check", "when"]),
        json!([["divergent", "suite", {"compiler": ["clang-15"]}]])
    );
    assert_eq!(
        select_columns(&farm.json(&["coverage"])["compilers"], &["name", "agents", "met"]),
        json!([["clang 15.0.6", ["toolchain"], 1], ["gcc 12.2.0", ["toolchain"], 1]])
    );
    let agents = farm.json(&["agents"]);
    let agent = agents.as_array().unwrap().iter().find(|agent| agent["name"] == "toolchain").unwrap();
    assert_eq!(
        select_columns(&agent["toolchain_changes"], &["tool", "from", "to"]),
        json!([["cc", "gcc 11.3.0", "gcc 12.2.0"]])
    );
}

#[test]
fn archive_rows_are_readable() {
    let farm = start_coordinator("");
    assert_eq!(
        select_columns(&farm.json(&["status", "--archive", "debian"]), &["name", "verdict", "causes"]),
        json!([
            ["altered", "mismatch", []],
            ["clean", "reproducible", []],
            ["noted", "unstable", ["umask"]],
            ["prepared", null, []],
            ["sorted", "unstable", ["locale"]],
        ])
    );
    assert_eq!(select_columns(&farm.json(&["history", "sorted"]), &["priority"]), json!([["asked"], ["new"]]));

    let listings: Value = serde_json::from_str(&farm.get("/api/v0/pkgs/list").1).unwrap();
    assert_eq!(
        select_columns(&listings, &["name", "version", "status"]),
        json!([
            ["altered-bin", "1+tampered+exact", "BAD"],
            ["clean-bin", "1", "GOOD"],
            ["noted-bin", "1+umask", "GOOD"],
            ["prepared-bin", "1", "UNKWN"],
            ["sorted-bin", "1+locale", "GOOD"],
        ])
    );

    assert_eq!(
        select_columns(&farm.json(&["note"]), &["name", "factor", "program", "link"]),
        json!([
            [null, null, "gzip", "https://bugs.example.org/2"],
            ["noted", "umask", null, "https://bugs.example.org/1"]
        ])
    );
    assert_eq!(farm.json(&["status", "noted"])["known_bugs"][0]["link"], "https://bugs.example.org/1");

    let lookup = farm.json(&["lookup", &farm.write("published-file", "clean []")]);
    assert_eq!(select_columns(&lookup["sightings"], &["path", "published"]), json!([["clean-bin_1_amd64.deb", true]]));
    assert_eq!(farm.report(1).published[0].state, PublishedState::Different);
}

#[test]
fn sync_of_the_same_index_queues_nothing() {
    let farm = start_coordinator("");
    assert_eq!(Mirror(&farm).sync(&PACKAGES, &[]), [0; 4]);
}

#[test]
fn retest_uses_the_stored_entry_and_sync_profile() {
    let farm = start_coordinator("");
    assert_eq!(farm.json(&["retest", "clean"])["queued"], 1);
    let crew = Crew::of(&farm, 1);
    assert_eq!(farm.report(10).published[0].name, "clean-bin_1_amd64.deb");
    let assignments = crew.assignments.lock().unwrap();
    let study = &assignments.iter().find(|order| order.ticket.key.study == 10).unwrap().study;
    assert_eq!((study.effort, study.recipe.hold.to_string()), (Effort::Trials(2), "cpu-model".to_owned()));
}

#[test]
fn citation_keeps_the_logs_of_a_superseded_study() {
    let farm = start_coordinator("keep_days = 0");
    let has_log = |study: StudyId| fetch(&farm.admin(), 0, farm.report(study).trials[0].log.unwrap()).is_ok();
    // Both studies are superseded, and one batch releases them. Only study 4 is cited.
    wait_until("the log of study 2 to be released", || !has_log(2));
    assert!(farm.records(4).is_empty(), "retention has not processed study 4");
    assert!(has_log(4), "the log of study 4 was released although an open issue cites it");
}
