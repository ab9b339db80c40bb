//! A comparison as text, JSON, Markdown or HTML. All but JSON show the same list of blocks.

mod blocks;
mod html;
mod markdown;
mod text;
mod tracker;

use std::io::{self, Write};

use super::result::Report;
use blocks::{Detail, blocks};
pub use tracker::write_github_action_benchmark;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "htm")]
    Html,
}

pub fn write(report: &Report, format: Format, mut out: impl Write) -> io::Result<()> {
    let text = match format {
        Format::Text => text::render(&blocks(report, Detail::News)),
        Format::Json => serde_json::to_string_pretty(report)? + "\n",
        Format::Markdown => markdown::render(&blocks(report, Detail::News)),
        Format::Html => html::render(&blocks(report, Detail::Everything)),
    };
    out.write_all(text.as_bytes())
}
