//! Rows of cells as CSV.

use std::io::{self, Write};

/// Writes cells that are already safe for a spreadsheet.
pub fn write_rows(
    rows: &mut dyn Iterator<Item = Vec<String>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(out);
    for row in rows {
        writer.write_record(&row).map_err(|error| match error.into_kind() {
            // With its kind, which tells callers of a closed pipe.
            csv::ErrorKind::Io(error) => error,
            _ => io::ErrorKind::InvalidData.into(),
        })?;
    }
    writer.flush()
}
