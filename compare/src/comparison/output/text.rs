//! For a terminal.

use mpiscope_analysis::display::{
    escape::printable,
    table::{Table, paragraph},
};

use super::blocks::{ReportBlock, TEXT_COLUMNS};

pub fn render(blocks: &[ReportBlock]) -> String {
    let has_sections = blocks.iter().any(|block| matches!(block, ReportBlock::Heading(_)));
    let gap = if has_sections { "\n" } else { "" };
    let block = |block: &ReportBlock| match block {
        ReportBlock::Heading(text) => format!("\n{}", paragraph("", text)),
        ReportBlock::Line(text) | ReportBlock::Conclusion(_, text) => {
            format!("{gap}{}\n", printable(text))
        }
        ReportBlock::Paragraph(text) => paragraph("  ", text),
        // Not wrapped, so that a search of a log finds the whole sentence.
        ReportBlock::Alarms(alarms) => {
            alarms.iter().map(|text| format!("  REGRESSION {}\n", printable(text))).collect()
        }
        ReportBlock::Table { headings, rows } => {
            let mut table = Table::new(TEXT_COLUMNS, *headings);
            rows.iter().for_each(|row| table.whole_row(row));
            format!("\n{}", table.render())
        }
    };
    blocks.iter().map(block).collect::<String>().trim_start().into()
}
