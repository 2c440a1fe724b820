//! Runs a command in namespaces, with every factor held or moved.
//!
//! A run has three processes of ours. The caller turns a [`Launch`] into a `Plan`. The *keeper*, a fresh copy of the
//! caller's executable, stays outside the namespaces and enforces the limits. *Process 1* builds the root, gives up
//! its power over it, and starts the command, under the supervisor if there is one.

#![allow(unsafe_code)]

mod advice;
mod cache;
mod conditions;
mod error;
mod factors;
mod grants;
pub mod host_inputs;
mod ids;
mod image;
mod init;
mod keeper;
mod launch;
mod plan;
mod probe;
mod role;
mod root;
mod sandbox;
mod scratch;
pub mod supervisor;
pub mod trace;
mod tree;

pub use cache::default_cache;
pub use conditions::{Conditions, Places};
pub use error::Error;
pub use factors::cpu_model::{Cpu, EmulatedCpu};
pub use image::{Image, TARGET};
pub use launch::{Cancel, Channel, Emulation, Finished, Launch, Mount, MountKind, Supervision};
pub use sandbox::Sandbox;
pub use scratch::Scratch;
pub use tree::remove_tree;
