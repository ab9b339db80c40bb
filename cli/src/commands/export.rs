//! `mpiscope export`

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;

use crate::{export::Export, input, output::Output};

/// Write a saved run for Hatchet, a flame graph tool or HdrHistogram's tools
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  mpiscope export mpiscope-out -o flame.svg
  mpiscope export mpiscope-out --format caliper -o run.json
  mpiscope export run.mpiscope --format folded | sort")]
pub struct Args {
    #[arg(help = input::PATH_HELP)]
    path: PathBuf,
    /// Leave out call sites and samples, so that each path keeps all of its self time
    #[arg(long)]
    paths_only: bool,
    /// What to write [default: by the extension of FILE]
    #[arg(short, long)]
    format: Option<Export>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let format = self.format.or_else(|| Export::for_extension(self.output.extension()?));
        let format = format.context("choose a format: --format caliper, folded, svg or hlog")?;
        let mut profile = input::open_with_warning(&self.path)?;
        if self.paths_only {
            profile.code_mut().for_each(|code| *code = Default::default());
        }
        self.output.write(|out| format.write(&profile, out))?;
        Ok(ExitCode::SUCCESS)
    }
}
