//! Picks the form of a report.

use std::io::{self, Write};

use super::{csv, parts::Length, text::text};
use crate::{display::json, summary::Summary};

/// How to write a report.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
#[non_exhaustive]
pub enum Format {
    /// Tables for a terminal. A report's are at most 100 columns wide.
    #[default]
    Text,
    /// For programs.
    Json,
    /// For spreadsheets.
    Csv,
}

/// `length` matters only for text: the other formats always hold every row.
pub fn write(
    summary: &Summary,
    format: Format,
    length: Length,
    out: &mut dyn Write,
) -> io::Result<()> {
    match format {
        Format::Text => out.write_all(text(summary, length).as_bytes()),
        Format::Json => json::write(summary, json::Spacing::Indented, out),
        Format::Csv => csv::write(summary, out),
    }
}
