//! One page that needs no other file. Only its theme takes a script.

use super::blocks::{Block, TEXT_COLUMNS};
use crate::{
    comparison::result::Outcome,
    page::{Frame, escape},
};

pub fn render(blocks: &[Block]) -> String {
    // A page is read from the top, so the conclusion leads, with the line that names the two sides.
    let (rest, conclusion) = blocks.split_at(blocks.len().saturating_sub(1));
    let (sides, rest) = match rest {
        [Block::Line(sides), rest @ ..] => (sides.as_str(), rest),
        _ => ("", rest),
    };
    let heading = format!("{}<p id=\"subtitle\">{}</p>", markup(conclusion), escape(sides));
    let style = include_str!("comparison.css");
    let opening = Frame { title: "Comparison – mpiscope", style, heading: &heading }.opening();
    let cards = rest.chunk_by(|before, block| !starts_card(before, block));
    let cards: String =
        cards.map(|card| format!("<section>\n{}</section>\n", markup(card))).collect();
    format!("{opening}<main>\n{cards}</main>\n{}", Frame::CLOSING)
}

fn starts_card(before: &Block, block: &Block) -> bool {
    match block {
        Block::Heading(_) => true,
        Block::Line(_) => !matches!(before, Block::Line(_)),
        _ => false,
    }
}

fn markup(blocks: &[Block]) -> String {
    let of_block = |block: &Block| match block {
        Block::Heading(text) => element("h2", "", text),
        Block::Paragraph(text) | Block::Line(text) => element("p", "", text),
        Block::Alarms(alarms) => {
            let items: String = alarms.iter().map(|text| element("li", "", text)).collect();
            format!("<ul class=\"warning\">{items}</ul>")
        }
        Block::Table { headings, rows } => table(headings, rows),
        Block::Conclusion(Outcome::Regression, text) => element("h1", "worse", text),
        Block::Conclusion(Outcome::Inconclusive, text) => element("h1", "unclear", text),
        Block::Conclusion(Outcome::Fine, text) => element("h1", "better", text),
    };
    blocks.iter().map(|block| of_block(block) + "\n").collect()
}

fn table(headings: &[&str], rows: &[Vec<String>]) -> String {
    let row = |row: &Vec<String>| {
        let verdict = escape(row.last().map_or("", String::as_str));
        format!("<tr class=\"{verdict}\">{}</tr>\n", cells("td", row))
    };
    let (head, rows) = (cells("th", headings), String::from_iter(rows.iter().map(row)));
    format!(
        "<div class=\"scroll\"><table><thead><tr>{head}</tr></thead><tbody>\n{rows}</tbody></table></div>"
    )
}

fn cells(tag: &str, texts: &[impl AsRef<str>]) -> String {
    let class = |column| if column < TEXT_COLUMNS { "text" } else { "" };
    (0..).zip(texts).map(|(column, text)| element(tag, class(column), text.as_ref())).collect()
}

fn element(tag: &str, class: &str, text: &str) -> String {
    let class = if class.is_empty() { String::new() } else { format!(" class=\"{class}\"") };
    format!("<{tag}{class}>{}</{tag}>", escape(text))
}
