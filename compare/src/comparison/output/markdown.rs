//! For a pull request.

use mpiscope_analysis::display::escape::printable;

use super::blocks::{ReportBlock, TEXT_COLUMNS};

pub fn render(blocks: &[ReportBlock]) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let block = |block: &ReportBlock| match block {
        ReportBlock::Heading(text) => format!("### {}\n", escape(text)),
        ReportBlock::Paragraph(text) | ReportBlock::Line(text) => format!("{}\n", escape(text)),
        ReportBlock::Conclusion(_, text) => format!("**{}**\n", escape(text)),
        ReportBlock::Alarms(alarms) => {
            alarms.iter().map(|text| format!("- **Regression:** {}\n", escape(text))).collect()
        }
        ReportBlock::Table { headings, rows } => {
            let rule = |column| if column < TEXT_COLUMNS { "---" } else { "---:" }.to_owned();
            let head = line(headings.iter().map(|heading| escape(heading)).collect())
                + &line((0..headings.len()).map(rule).collect());
            rows.iter().fold(head, |table, row| {
                table + &line(row.iter().map(|cell| escape(cell)).collect())
            })
        }
    };
    blocks.iter().map(|one| block(one) + "\n").collect()
}

/// An underscore within a word marks nothing up, so `MPI_Send` stays readable in the source.
fn escape(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_letter = |at: usize| characters.get(at).is_some_and(|next| next.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &character) in characters.iter().enumerate() {
        match character {
            '_' if is_letter(at.wrapping_sub(1)) && is_letter(at + 1) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => {
                escaped.extend(['\\', character]);
            }
            // A backslash doesn't keep these from notifying a user or linking an issue.
            '@' | '#' => escaped.push_str(&format!("\\{character}&#8203;")),
            _ => escaped.push(character),
        }
    }
    escaped
}
