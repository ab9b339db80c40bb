//! `mpiscope report`

use std::path::PathBuf;

use mpiscope_analysis::{
    report::{self, Format, Length},
    runs::RunFiles,
    summary::{Summary, summarise},
};
use mpiscope_core::profile::Profile;

use crate::{
    callers, html, input,
    output::{FORMAT_HELP, Output, PageFormat},
    trace::{self, TraceFolder, summarise_traced},
};

/// Show a saved run as text, JSON, CSV or an HTML page
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  mpiscope report mpiscope-out
  mpiscope report mpiscope-out --all
  mpiscope report mpiscope-out --callers pow
  mpiscope report run.mpiscope --format json
  mpiscope report run.mpiscope -o report.html")]
pub struct ReportArgs {
    #[arg(help = input::PATH_HELP)]
    path: PathBuf,
    #[arg(short, long, help = FORMAT_HELP)]
    format: Option<PageFormat>,
    /// Show every row of the text report, not only the costliest
    #[arg(short, long)]
    all: bool,
    /// Show who has called this sampled function, in place of the report
    #[arg(long, value_name = "FUNCTION", conflicts_with = "format")]
    callers: Option<String>,
    /// Leave the run's trace unread, and show the profile alone
    #[arg(long)]
    no_trace: bool,
    #[command(flatten)]
    output: Output,
}

impl ReportArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let source = RunFiles::find(&self.path)?;
        let mut profile = input::load(&source)?;
        let length = if self.all { Length::Full } else { Length::Screen };
        if let Some(function) = &self.callers {
            let text = callers::text(&profile, function, length)?;
            return self.output.write(|out| out.write_all(text.as_bytes()));
        }
        let summary =
            if self.no_trace { summarise(&profile) } else { with_any_trace(&source, &mut profile) };
        self.output.write(|out| match self.output.format(self.format) {
            PageFormat::Text => report::write(&summary, Format::Text, length, out),
            PageFormat::Json => report::write(&summary, Format::Json, length, out),
            PageFormat::Csv => report::write(&summary, Format::Csv, length, out),
            PageFormat::Html => html::report(&profile, summary, out),
        })
    }
}

/// A trace that can't be used leaves a warning, as the profile is still worth showing.
fn with_any_trace(source: &RunFiles, profile: &mut Profile) -> Summary {
    let folder = TraceFolder::of_run(source, &profile.run.id);
    let analyse = |folder: TraceFolder| summarise_traced(profile, &trace::open(&folder)?);
    match folder.and_then(|folder| folder.map(analyse).transpose()) {
        Ok(Some(summary)) => summary,
        Ok(None) => summarise(profile),
        Err(error) => {
            profile.warn(format!("the trace is left out: {error:#}"));
            summarise(profile)
        }
    }
}
