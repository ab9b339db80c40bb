//! What the sections of a saved profile are made of. The profile's core and each measurement
//! declare their own, and [`format`](crate::format) puts them in a file.

mod codec;
mod columns;
mod fields;

pub(crate) use codec::{
    MALFORMED, Saved, SectionReader, SectionWriter, field_order, variant_codes,
};
pub(crate) use columns::{Holders, Section, section_of_parts};
