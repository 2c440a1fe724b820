//! The JSON, the ids and the bundles that an earlier release wrote remain valid.

mod bundle;
#[path = "../../../tests/golden/mod.rs"]
mod golden;
mod ids;
mod json;
