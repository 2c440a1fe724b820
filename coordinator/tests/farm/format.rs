//! Every release opens the stores of earlier ones, and refuses those of later ones.

use std::fs::{self, File};
use std::path::Path;

use nix::sys::signal::Signal;
use samebits_model::Digest;
use samebits_model::report::Verdict;
use serde_json::json;

use crate::harness::upgrade::RecordedTrials;
use crate::harness::{
    Crew, Farm, Puppet, Receiver, assert_fails, block, files_under, json_of, scripted, text, wait_until,
};

/// A data folder with a finding, a pass, a study with a result and a lease, a queued study, and an undelivered event.
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/farm/format-1.tar");

fn configure(farm: &Farm, receiver: &Receiver) {
    farm.configure(&format!("lease_seconds = 3\n{}", receiver.config(farm, "name = 'fixture'")));
}

#[test]
fn a_store_of_format_1_opens_and_its_work_goes_on() {
    let (mut farm, receiver) = (Farm::new(), Receiver::up());
    tar::Archive::new(File::open(FORMAT_1).unwrap()).unpack(farm.path("")).unwrap();
    configure(&farm, &receiver);
    farm.restart();
    assert_eq!(farm.json(&["status", "broken"])["findings"][0]["factors"], json!(["locale"]));
    assert_eq!(farm.json(&["status", "sound"])["verdict"], "reproducible");
    assert!(text(&farm.run(&["log", "broken"]).stdout).starts_with("log of"));
    assert_eq!(farm.json(&["agents"])[0]["platform"]["root"]["release"], "puppet 1");

    let recorded = RecordedTrials::read(&farm, 3, 1);
    let crew = Crew::of(&farm, 1);
    assert_eq!([3, 4].map(|study| farm.report(study).verdict), [Verdict::Reproducible; 2]);
    recorded.assert_reused(&farm, &crew);
    assert_eq!(farm.records(3)[0].agent, "slow");
    assert_eq!(receiver.events(2), ["package.unstable broken", "package.fixed broken"]);
}

#[test]
fn a_backup_of_format_1_is_restored() {
    let farm = Farm::new();
    tar::Archive::new(File::open(FORMAT_1).unwrap()).unpack(farm.path("old")).unwrap();
    let mut lines = vec!["samebits backup 1".to_owned()];
    for file in files_under(&farm.path("old/data/store")) {
        let bytes = fs::read(&file).unwrap();
        let digest = Digest::of(&bytes);
        fs::write(farm.write(&format!("backups/files/{digest:.2}/{digest}"), ""), &bytes).unwrap();
        lines.push(format!("{digest} {} store/{}", bytes.len(), file.file_name().unwrap().display()));
    }
    lines.push(format!("end {}\n", Digest::of(lines.concat().as_bytes())));
    farm.write("backups/2027-01-01T000000.000Z.backup", &lines.join("\n"));
    assert!(farm.upkeep(&["restore", "backups"]).status.success());
    let verified = json_of(farm.coordinator_command().args(["verify", "--json"]));
    assert_eq!(
        [&verified["studies"], &verified["faults"], &verified["bad_blobs"]],
        [&json!(4), &json!([]), &json!([])]
    );
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let mut farm = Farm::start("");
    farm.kill();
    farm.write("data/store/FORMAT", "2\n");
    let contents =
        || files_under(&farm.path("data")).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect::<Vec<_>>();
    let before = contents();
    assert_fails(
        &farm.coordinator_command().output().unwrap(),
        2,
        "has format 2, and this release reads only format 1",
    );
    assert!(contents() == before);
}

#[test]
#[ignore = "replaces the fixture, which must not change once a release has written format 1"]
fn write_the_fixture() {
    let (mut farm, receiver) = (Farm::new(), Receiver::down());
    configure(&farm, &receiver);
    farm.restart();
    let crew = Crew::of(&farm, 1);
    farm.report(farm.submit("broken", "locale"));
    farm.report(farm.submit("sound", "stable"));
    drop(crew);
    wait_until("the crew to leave", || farm.json(&["agents"])[0]["state"] == "away");
    let mut slow = Puppet::joined(&farm, "slow", 1);
    farm.submit("broken", "stable");
    farm.submit("broken", "stable");
    let order = block(slow.take()).unwrap();
    block(slow.report(scripted(&order))).unwrap();
    block(slow.take()).unwrap();
    // A start moves the log into tables, which are then part of the fixture too.
    farm.restart();
    farm.coordinator().signal(Signal::SIGTERM);
    farm.coordinator().wait();

    let mut archive = tar::Builder::new(File::create(FORMAT_1).unwrap());
    archive.mode(tar::HeaderMode::Deterministic);
    // RocksDB's notes to people name the machine, and a key has no place in a repository.
    let is_data = |path: &Path| {
        !["LOG", "OPTIONS", "tls.pem"]
            .iter()
            .any(|it| text(path.file_name().unwrap().as_encoded_bytes()).starts_with(it))
    };
    for path in files_under(&farm.path("data")).into_iter().filter(|path| is_data(path)) {
        archive.append_path_with_name(&path, path.strip_prefix(farm.path("")).unwrap()).unwrap();
    }
    archive.finish().unwrap();
}
