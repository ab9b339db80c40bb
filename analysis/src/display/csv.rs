//! Rows of cells as CSV.

use std::io::{self, Write};

use super::escape::printable;

/// Each cell is made printable, and gets an apostrophe if a spreadsheet would take it for a formula.
pub fn write_row(cells: &[String], out: &mut dyn Write) -> io::Result<()> {
    let safe = |cell: &String| match printable(cell) {
        text if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        text => text.into(),
    };
    let cells: Vec<String> = cells.iter().map(safe).collect();
    let mut writer = csv_core::Writer::new();
    // At worst, each byte is a quote and doubles, and each cell gains two quotes and what ends it.
    let mut line = vec![0; cells.iter().map(|cell| 2 * cell.len() + 3).sum::<usize>() + 3];
    let mut end = 0;
    for (column, cell) in cells.iter().enumerate() {
        if column > 0 {
            end += writer.delimiter(&mut line[end..]).1;
        }
        end += writer.field(cell.as_bytes(), &mut line[end..]).2;
    }
    end += writer.terminator(&mut line[end..]).1;
    out.write_all(&line[..end])
}

#[cfg(test)]
mod tests {
    #[test]
    fn commas_and_quotes_are_quoted() {
        let mut line = Vec::new();
        super::write_row(&["a,b", "\"\"", "", "c"].map(String::from), &mut line).unwrap();
        assert_eq!(line, b"\"a,b\",\"\"\"\"\"\",,c\n");
    }
}
