//! Pages that work offline: one file with its style, script and data inside.
//!
//! Users' text enters a page only as JSON data, and the scripts set it only as text.

mod layout;
mod packed;
mod report;
mod scaling;

pub use report::write as report;
pub use scaling::write as scaling;
