//! Recipes, the planner, verdicts and leases, with no I/O and no clock.
//!
//! The types that a study is made of are stored and sent as JSON. A field that is added needs a default, so that
//! older records still open.

pub mod calendar;
pub mod difference;
pub mod digest;
pub mod factor;
pub mod farm;
pub mod job;
pub mod matrix;
pub mod outcome;
pub mod planner;
pub mod platform;
pub mod recipe;
pub mod report;
pub mod setting;
pub mod step;
pub mod study;
pub mod text;

pub use digest::Digest;
pub use factor::{Factor, FactorSet};
pub use setting::Setting;
