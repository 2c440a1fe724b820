//! The sandbox on the real kernel.

mod bench;
mod factors;
mod host_inputs;
mod hosts;
mod isolation;
mod launch;
mod limits;
mod processors;
