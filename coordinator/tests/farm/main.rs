//! The farm's promises, on real processes. `cargo build --workspace` has to have built the other two programs.

mod access;
mod archives;
mod backups;
mod blobs;
mod bucket;
mod builds;
mod commands;
mod durability;
mod format;
mod format_extended;
mod harness;
mod leases;
mod matrix;
mod network;
mod operating;
mod queue;
mod site;
mod trackers;
mod webhooks;
