//! A comparison as text, JSON, Markdown or HTML. All but JSON show the same list of blocks.

mod blocks;
mod html;
mod markdown;
mod text;
mod tracker;

use std::io::{self, Write};

use super::result::ComparisonReport;
use blocks::{Verbosity, blocks};
pub use tracker::write_github_action_benchmark;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ComparisonFormat {
    #[default]
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "htm")]
    Html,
}

pub fn write(
    report: &ComparisonReport,
    format: ComparisonFormat,
    mut out: impl Write,
) -> io::Result<()> {
    let text = match format {
        ComparisonFormat::Text => text::render(&blocks(report, Verbosity::News)),
        ComparisonFormat::Json => serde_json::to_string_pretty(report)? + "\n",
        ComparisonFormat::Markdown => markdown::render(&blocks(report, Verbosity::News)),
        ComparisonFormat::Html => html::render(&blocks(report, Verbosity::Everything)),
    };
    out.write_all(text.as_bytes())
}
