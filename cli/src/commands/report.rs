//! `mpiscope report`

use std::{path::PathBuf, process::ExitCode};

use mpiscope_analysis::{
    report::{self, Format, Length},
    summary::summarise,
};

use crate::{
    html, input,
    output::{FORMAT_HELP, Output, PageFormat},
};

/// Show a saved run as text, JSON, CSV or an HTML page
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  mpiscope report mpiscope-out
  mpiscope report mpiscope-out --all
  mpiscope report run.mpiscope --format json
  mpiscope report run.mpiscope -o report.html")]
pub struct Args {
    #[arg(help = input::PATH_HELP)]
    path: PathBuf,
    #[arg(short, long, help = FORMAT_HELP)]
    format: Option<PageFormat>,
    /// Show every row of the text report, not only the costliest
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let profile = input::open(&self.path)?;
        let length = if self.all { Length::Full } else { Length::Screen };
        self.output.write(|out| match self.output.format(self.format) {
            PageFormat::Text => report::write(&summarise(&profile), Format::Text, length, out),
            PageFormat::Json => report::write(&summarise(&profile), Format::Json, length, out),
            PageFormat::Csv => report::write(&summarise(&profile), Format::Csv, length, out),
            PageFormat::Html => html::report(&profile, out),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
