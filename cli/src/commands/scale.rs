//! `mpiscope scale`

use std::path::PathBuf;

use anyhow::{Context, ensure};
use mpiscope_analysis::runs::RunFiles;

use crate::{
    html, input,
    output::{self, FORMAT_HELP, Output, PageFormat, write_json},
    scaling::{Run, ScalingMode, Study},
};

/// Compare runs on different numbers of ranks, and find the regions that stop scaling
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  mpiscope scale mpiscope-out
  mpiscope scale out-4 out-16 out-64 --weak -o scaling.html")]
pub struct ScaleArgs {
    /// The runs. One output folder alone means all complete runs of its newest program
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The problem grows with the ranks (weak scaling); by default it stays the same (strong)
    #[arg(long)]
    weak: bool,
    #[arg(short, long, help = FORMAT_HELP)]
    format: Option<PageFormat>,
    #[command(flatten)]
    output: Output,
}

impl ScaleArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let runs = match &self.runs[..] {
            [folder] => runs_in_folder(RunFiles::all(folder)?),
            paths => {
                paths.iter().map(|path| load(&RunFiles::find(path)?)).collect::<Result<_, _>>()?
            }
        };
        let mode = if self.weak { ScalingMode::Weak } else { ScalingMode::Strong };
        let study = Study::new(mode, runs)
            .context("scaling takes complete runs on at least two different numbers of ranks")?;
        self.output.write(|out| match self.output.format(self.format) {
            PageFormat::Text => out.write_all(study.text().as_bytes()),
            PageFormat::Json => write_json(&study, out),
            PageFormat::Csv => study.write_csv(out),
            PageFormat::Html => html::scaling(&study, out),
        })
    }
}

fn load(source: &RunFiles) -> anyhow::Result<Run> {
    let (profile, path) = (input::load(source)?, source.path().display());
    ensure!(profile.is_complete(), "{path}: the run is incomplete, so its time can't be compared");
    Run::of(&profile).with_context(|| format!("{path}: the run recorded no time"))
}

/// A folder gathers whatever ran there, so what doesn't fit is left out, with a warning.
fn runs_in_folder(sources: Vec<RunFiles>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for source in sources.iter().rev() {
        match load(source) {
            Ok(run) if runs.first().is_none_or(|newest| newest.program() == run.program()) => {
                runs.push(run);
            }
            Ok(run) => {
                let path = source.path().display();
                output::warning(&format!("left out {path}: it is a run of {}", run.program()));
            }
            Err(error) => output::warning(&format!("left out {error:#}")),
        }
    }
    runs
}
