//! `mpiscope what-if`

use std::path::PathBuf;

use mpiscope_analysis::report::Length;

use crate::{
    input,
    output::{FORMAT_HELP, Output, write_json},
    what_if::{self, Changes},
};

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum PredictionFormat {
    #[default]
    Text,
    Json,
}

/// Predict a traced run's wall time with a region or a function faster or balanced, or on an ideal network
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  mpiscope what-if mpiscope-out --scale assemble=0.5
  mpiscope what-if mpiscope-out --balance solve/assemble --ideal-network

NAME is a region, the end of a path, a sampled function, or a call's FILE:LINE for the work before it.
The run needs a trace: set MPISCOPE_TRACE=on.")]
pub struct WhatIfArgs {
    #[arg(help = input::PATH_HELP)]
    path: PathBuf,
    #[command(flatten)]
    changes: Changes,
    #[arg(short, long, help = FORMAT_HELP)]
    format: Option<PredictionFormat>,
    /// Show every row of the text, not only the costliest
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    output: Output,
}

impl WhatIfArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let trace = input::open_trace(&self.path)?;
        let prediction = what_if::predict(&trace, self.changes)?;
        let length = if self.all { Length::Full } else { Length::Screen };
        self.output.write(|out| match self.output.format(self.format) {
            PredictionFormat::Text => {
                out.write_all(what_if::text(&prediction, &trace.paths, length).as_bytes())
            }
            PredictionFormat::Json => write_json(&prediction, out),
        })
    }
}
