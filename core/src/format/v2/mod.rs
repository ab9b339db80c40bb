//! Format version 2: tagged sections with lengths, so that a reader can skip those it doesn't know.

mod code;
mod sections;

pub use sections::{read, write};
