//! Pages that work offline: one file with its style, script and data inside.
//!
//! Users' text enters a page only as JSON data, and the scripts set it only as text.

mod history;
mod layout;
mod message_sizes;
mod packed;
mod report;
mod scaling;
mod traffic;

pub(crate) use history::write as history;
pub use report::write as report;
pub use scaling::write as scaling;
