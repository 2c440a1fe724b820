//! Which issues there should be, and what to do to each. Nothing here reads the store, a tracker or a clock.

mod agenda;
#[cfg(test)]
mod format_tests;
mod moves;
mod subject;
#[cfg(test)]
mod tests;

pub use agenda::{Ending, Facts, Item, Next, Wait, World, agenda};
pub use moves::{Move, Remote, choose, is_off_limits, state_seen};
pub use subject::{Key, Sighting, Subject};

pub struct Policy {
    /// Tells apart the projects of one Bugzilla, in which an alias is unique to the whole site.
    pub product: String,
    pub issues_a_day: usize,
    /// From this many packages on, a cause has one issue for all.
    pub shared_from: usize,
    /// Whether a description can be rewritten, which notifies nobody.
    pub editable: bool,
}
