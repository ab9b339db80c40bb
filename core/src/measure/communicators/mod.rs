//! Figures by communicator, and the groups of ranks that these form.
//!
//! The caller numbers the communicators, and that number is an attribute of a path's counters.

mod figures;
mod profile;

pub use figures::{CommunicatorFacts, CommunicatorRow, CommunicatorShare, HomeGroup};
pub use profile::{CommunicatorNumber, Communicators, RECORDED_COMMUNICATORS};
