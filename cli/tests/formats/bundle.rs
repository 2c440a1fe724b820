//! `samebits replay` runs a bundle that an earlier release wrote.

use std::process::Command;

use serde_json::{Value, json};

/// Written by `samebits check --build 'date -f timestamp.txt +%FT%T%z >built-at.txt' --artifact built-at.txt`, where
/// `timestamp.txt` contains `@1700000000`. The step needs only `/usr/bin/date`.
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/format-1.bundle");

#[test]
fn format_1_bundle_replays_and_shows_the_difference() {
    let output = Command::new(env!("CARGO_BIN_EXE_samebits")).args(["replay", FORMAT_1, "--json"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stderr));

    // `root` is not asserted: it lists how this machine's packages differ from those that the bundle records.
    let replay: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(replay["step"]["argv"], json!(["date", "-f", "timestamp.txt", "+%FT%T%z"]));
    assert_eq!(replay["factors"], json!(["timezone"]));
    assert_eq!(replay["runs"], 2, "the two recorded settings must suffice to show the difference");
    assert_eq!(replay["outputs"][0]["path"], "built-at.txt");
    assert_eq!(
        replay["diff"]["differences"][0]["values"],
        json!([["2023-11-14T22:13:20+0000"], ["2023-11-15T12:13:20+1400"]])
    );
}
