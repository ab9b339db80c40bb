//! One page that needs no other file and runs no script.

use super::blocks::Block;
use crate::{compare::result::Outcome, display::escape::printable};

const HEAD: &str = include_str!("head.html");

pub fn render(blocks: &[Block]) -> String {
    let cells = |tag: &str, cells: &mut dyn Iterator<Item = &str>| -> String {
        cells.map(|cell| element(tag, cell)).collect()
    };
    let block = |block: &Block| match block {
        Block::Heading(text) => element("h2", text),
        Block::Paragraph(text) | Block::Line(text) => element("p", text),
        Block::Alarms(alarms) => {
            format!(
                "<ul class=\"worse\">{}</ul>",
                cells("li", &mut alarms.iter().map(String::as_str))
            )
        }
        Block::Table { headings, rows } => {
            let rows = rows.iter().map(|row| {
                let verdict = escape(row.last().map_or("", String::as_str));
                let cells = cells("td", &mut row.iter().map(String::as_str));
                format!("<tr class=\"{verdict}\">{cells}</tr>\n")
            });
            let (head, rows) =
                (cells("th", &mut headings.iter().copied()), String::from_iter(rows));
            format!(
                "<div><table><thead><tr>{head}</tr></thead><tbody>\n{rows}</tbody></table></div>"
            )
        }
        Block::Conclusion(outcome, text) => {
            let class = match outcome {
                Outcome::Regression => "worse",
                Outcome::Inconclusive => "inconclusive",
                Outcome::Fine => "better",
            };
            format!("<h1 class=\"{class}\">{}</h1>", escape(text))
        }
    };
    // A page is read from the top, so the conclusion leads.
    let (conclusion, rest) = blocks.split_last().unzip();
    let body = conclusion.into_iter().chain(rest.unwrap_or_default()).map(|one| block(one) + "\n");
    format!("{HEAD}<body>\n{}</body>\n</html>\n", String::from_iter(body))
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escape(text))
}

/// Makes text safe as the content of an element, or of an attribute in double quotes.
pub fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities
        .iter()
        .fold(printable(text).into(), |text, (plain, entity)| text.replace(*plain, entity))
}
