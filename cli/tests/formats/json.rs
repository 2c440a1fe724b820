//! Most stored types have serde defaults, so a renamed field still deserializes, but without its value.

use samebits_agent::recording::Recording;
use samebits_distro::archive::{Archive, Entry};
use samebits_model::difference::Comparison;
use samebits_model::farm::Standing;
use samebits_model::job::Job;
use samebits_model::matrix::ToolchainChange;
use samebits_model::outcome::JobResult;
use samebits_model::platform::Platform;
use samebits_model::recipe::Root;
use samebits_model::report::{Report, Verdict};
use samebits_model::study::Study;

use crate::golden::assert_round_trip;

#[test]
fn study_json_round_trips() {
    assert_round_trip::<Study>("study.json");
}

#[test]
fn root_json_round_trips() {
    assert_round_trip::<Root>("root.json");
}

#[test]
fn job_json_round_trips() {
    assert_round_trip::<Job>("job.json");
}

#[test]
fn job_result_json_round_trips() {
    assert_round_trip::<JobResult>("job-result.json");
}

#[test]
fn comparison_json_round_trips() {
    assert_round_trip::<Comparison>("comparison.json");
}

#[test]
fn report_json_round_trips() {
    assert_round_trip::<Report>("report.json");
}

#[test]
fn verdict_json_round_trips() {
    assert_round_trip::<Verdict>("verdict.json");
}

#[test]
fn standing_json_round_trips() {
    assert_round_trip::<Standing>("standing.json");
}

#[test]
fn platform_json_round_trips() {
    assert_round_trip::<Platform>("platform.json");
}

#[test]
fn toolchain_change_json_round_trips() {
    assert_round_trip::<ToolchainChange>("toolchain-change.json");
}

#[test]
fn archive_json_round_trips() {
    assert_round_trip::<Archive>("archive.json");
}

#[test]
fn archive_entry_json_round_trips() {
    assert_round_trip::<Entry>("archive-entry.json");
}

#[test]
fn recording_json_round_trips() {
    assert_round_trip::<Recording>("recording.json");
}
