//! A value as JSON.

use std::io::{self, Write};

use serde::Serialize;
use struson::{
    serde::SerializerError,
    writer::{JsonStreamWriter, JsonWriter, WriterSettings},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    OneLine,
    Indented,
}

/// Writes the value and a newline. It fails on a float that is not finite, so every figure that
/// could divide by zero is bounded, or is absent in that case.
pub fn write(value: &impl Serialize, spacing: Spacing, out: &mut dyn Write) -> io::Result<()> {
    let settings =
        WriterSettings { pretty_print: spacing == Spacing::Indented, ..Default::default() };
    let mut writer = JsonStreamWriter::new_custom(&mut *out, settings);
    writer.serialize_value(value).map_err(|error| match error {
        // With its kind, which tells callers of a closed pipe.
        SerializerError::IoError(error) => error,
        other => io::Error::other(other.to_string()),
    })?;
    writer.finish_document()?;
    writeln!(out)
}
