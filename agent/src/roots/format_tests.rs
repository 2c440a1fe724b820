//! The lock of a pinned root is stored as a blob and inside bundles, so one from an earlier release must deserialize.

#[path = "../../../tests/golden/mod.rs"]
mod golden;

#[test]
fn root_lock_json_round_trips() {
    golden::assert_round_trip::<super::resolve::Lock>("root-lock.json");
}
