//! Stored rows refer to jobs, platforms and archive entries by hash, so these hashes must not change.
//!
//! A job's and a platform's id cover the serde names and the field order. A field that is added under either type needs
//! `skip_serializing_if` for its default value.

use samebits_distro::archive::Entry;
use samebits_model::Digest;
use samebits_model::job::Job;
use samebits_model::platform::Platform;
use serde::de::DeserializeOwned;

use crate::golden::read_golden_values;

fn hash_golden_values<T: DeserializeOwned>(file_name: &str, hash: impl Fn(&T) -> Digest) -> Vec<String> {
    read_golden_values(file_name).iter().map(|value| hash(value).to_string()).collect()
}

#[test]
fn job_ids_are_unchanged() {
    let expected = [
        "e49dad16dbb6c393f23b490cdd3f758e9324950e92bc5e059a2e5657f2e718d6",
        "e35eb3f4643517a2680ef086031e65e62ed9d6d4499aaddb6a4b017618bc3a2d",
        "97bb67447ed752de7bfec87ee51d1400c94f404ceac35d1143aa23ec21793306",
        "cd32cc86ad3b4920cd54912f16632e2b064d23e1c61babe781fdacc1fa482535",
        "c6c2616b73bb4eb7ee5917dc21871f88de9219103cb3dfa249c4c794471a9cf8",
        "9796abe5018bdbf09cb55dcb1959936822146dedc73c37edad906cc912168764",
        "065d8da1447f23711b7d4699bf54aa0bafebf137d802ba8a43618067cd823ce0",
        "519b13628b2422e3ae278a9d0c49553350ee3b6bb8e02c871d32121b9ee41927",
        "3a189ed6e120fbf0bb8e41c5af31e44b8872dd3504183dab15bafd43413510b8",
        "90dc7bc92d2ea0abee69aa6ee9a4786fc21619608ce83571b9932b0e919e3fec",
        "a5ebbe6b1d1b1f0622d78c1176d801188d10f2052a83828a4ab117d5bca43a7a",
        "77986cfea92d02c441b1577b43ebc09309a21dcdb0ccd809d7cae7d18e2a7d7b",
        "bafc5d81a52f46c66fff71f0f29abaecec65dd4d00b7506cfc0289cbb44406b4",
        "c1260af07ee3bf220878cbcb183c383d4f19b99fd228c68bf069126fad774ca2",
    ];
    assert_eq!(hash_golden_values("job.json", Job::id), expected);
}

#[test]
fn platform_ids_are_unchanged() {
    let expected = [
        "2fc3e72f038f03385b8d8b6a7bcfdb2232f7cc6152b9cc946e8bf21d0d90eeb8",
        "115c4735e9834db2a4cc589e63f20d03739393095e7078a8ba80a1093df20329",
    ];
    assert_eq!(hash_golden_values("platform.json", Platform::id), expected);
}

#[test]
fn archive_entry_fingerprint_is_unchanged() {
    let expected = ["406500cf0c23afad81aa0af044f3e0f08575d320f889326134d81a30d956eb95"];
    assert_eq!(hash_golden_values("archive-entry.json", Entry::fingerprint), expected);
}
