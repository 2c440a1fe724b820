//! Runs one job of a study, for the CLI or for a coordinator.

mod analysis;
mod artifacts;
mod checkout;
mod compare;
pub mod daemon;
mod failure;
mod helper;
mod host;
mod launch;
pub mod matrix;
mod prepare;
pub mod recording;
mod roots;
mod store;
mod toolchain_paths;
mod trial;
mod unpack;
mod workdir;
mod worker;

pub use helper::serve_if_helper;
pub use samebits_sandbox::Cancel;
pub use store::Store;
pub use worker::{Error, Grants, Worker};
