//! A comparison as text, JSON, Markdown or HTML. All but JSON show the same list of blocks.

mod blocks;
mod html;
mod markdown;
mod text;

use std::io::{self, Write};

use super::result::Report;
use blocks::blocks;

/// Keeps a comment on a pull request within GitHub's 65,536 characters.
const MOST_ROWS: usize = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
}

pub fn write(report: &Report, format: Format, mut out: impl Write) -> io::Result<()> {
    let text = match format {
        Format::Text => text::render(&blocks(report, MOST_ROWS)),
        Format::Json => serde_json::to_string_pretty(report)? + "\n",
        Format::Markdown => markdown::render(&blocks(report, MOST_ROWS)),
        Format::Html => html::render(&blocks(report, usize::MAX)),
    };
    out.write_all(text.as_bytes())
}
