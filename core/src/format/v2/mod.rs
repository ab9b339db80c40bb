//! Format version 2: tagged sections with lengths, so that a reader can skip those it doesn't know.
//!
//! A released section never changes. New data gets a new section, in [`sections`].

mod code;
mod codec;
mod fields;
mod sections;

pub use sections::{read, write};
