//! Subjects that an earlier release stored remain readable, and keep the keys under which their issues were filed.

#[path = "../../../../tests/golden/mod.rs"]
mod golden;

use super::{Policy, Subject};

const FILE_NAME: &str = "tracker-subject.json";

#[test]
fn subject_json_round_trips() {
    golden::assert_round_trip::<Subject>(FILE_NAME);
}

#[test]
fn issue_keys_are_unchanged() {
    // The finding kind, the key without a Bugzilla product, and the key with one. The last subject has no package.
    let expected = [
        ("divergent", "samebits-2999cc6a09f9bf13be3a76af", "samebits-b7f0062776a8e694e20f7665"),
        ("unstable", "samebits-81d530c487a31b2ed7157942", "samebits-100e72d7781251e5f83f3fcc"),
        ("machine", "samebits-e55325e2caf3e0dced7a4a82", "samebits-867119a1ec4bca71843d2fd3"),
        ("fragile", "samebits-13ef98e4829ba92b9074e435", "samebits-082f397d82379c96c1a41509"),
        ("mismatch", "samebits-5ef9137519ab3d8a72d44eb9", "samebits-2e2f1e249001c9dde72345b2"),
        ("flaky", "samebits-05cf4f61ab081cfda2af35c3", "samebits-d555c8b04deae822c25d47a0"),
        ("failing", "samebits-56dde3107d46432e2a06a988", "samebits-86e4e9b4c3e8a6633080f13e"),
        ("agent", "samebits-aaf1e50248d24a9c846d9483", "samebits-64b56c7ed5eaff94019cbc7f"),
        ("unstable", "samebits-5467901085d102d4aee631e6", "samebits-c62b42633017b29a5a77b686"),
    ];
    let subjects: Vec<Subject> = golden::read_golden_values(FILE_NAME);
    assert_eq!(subjects.len(), expected.len());
    let [forge, bugzilla] = ["", "Distribution"].map(|product| Policy {
        product: product.to_owned(),
        issues_a_day: 1,
        shared_from: 2,
        editable: true,
    });
    for (subject, (kind, forge_key, bugzilla_key)) in subjects.iter().zip(expected) {
        assert_eq!([subject.key(&forge), subject.key(&bugzilla)], [forge_key, bugzilla_key], "finding kind {kind}");
    }
}
