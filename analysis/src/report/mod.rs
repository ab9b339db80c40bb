//! A summary as text, JSON or CSV.

mod csv;
mod format;
mod text;

pub use format::{Format, write};
pub use text::{Length, text};
