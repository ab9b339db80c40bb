//! For a terminal.

use mpiscope_analysis::display::{
    escape::printable,
    table::{Table, paragraph},
};

use super::blocks::{Block, TEXT_COLUMNS};

pub fn render(blocks: &[Block]) -> String {
    let has_sections = blocks.iter().any(|block| matches!(block, Block::Heading(_)));
    let gap = if has_sections { "\n" } else { "" };
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("\n{}", paragraph("", text)),
        Block::Line(text) | Block::Conclusion(_, text) => format!("{gap}{}\n", printable(text)),
        Block::Paragraph(text) => paragraph("  ", text),
        // Not wrapped, so that a search of a log finds the whole sentence.
        Block::Alarms(alarms) => {
            alarms.iter().map(|text| format!("  REGRESSION {}\n", printable(text))).collect()
        }
        Block::Table { headings, rows } => {
            let mut table = Table::new(TEXT_COLUMNS, *headings);
            rows.iter().for_each(|row| table.whole_row(row));
            format!("\n{}", table.render())
        }
    };
    blocks.iter().map(block).collect::<String>().trim_start().into()
}
