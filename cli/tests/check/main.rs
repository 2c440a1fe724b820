//! `samebits check` and `samebits replay`, run as a packager runs them, on the real kernel.

mod bundles;
mod causes;
mod differential;
mod exports;
mod false_passes;
mod host_factors;
mod languages;
mod mishaps;
mod package;
mod steps;
