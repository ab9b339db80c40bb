//! A summary as text, JSON or CSV.

mod code;
mod csv;
mod format;
mod parts;
mod text;

pub use format::{Format, write};
pub use parts::Length;
pub use text::text;
