//! `mpiscope merge`

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use mpiscope_analysis::{
    display::units::plural,
    runs::{self, RunFiles, Tolerance},
};
use mpiscope_core::store::{self, ReadFault};

use crate::{input, output};

/// Merge the files that ranks saved on their own into one profile
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  mpiscope merge mpiscope-out -o run.mpiscope
  mpiscope merge node1/rank-*.mpiscope node2/rank-*.mpiscope -o run.mpiscope")]
pub struct MergeArgs {
    /// Files of single ranks, a run's folder of them, or an output folder (its newest run)
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Where to save the merged profile
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Merge files whose run IDs differ, as they can under MPISCOPE=local
    #[arg(long)]
    ignore_run_ids: bool,
    /// Leave out files that can't be read, with a warning in the profile
    #[arg(long)]
    skip_unreadable: bool,
}

impl MergeArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut files = Vec::new();
        for path in &self.paths {
            files.extend_from_slice(RunFiles::find(path)?.files());
        }
        if let Ok(target) = self.output.canonicalize() {
            let is_input =
                files.iter().any(|file| file.canonicalize().is_ok_and(|at| at == target));
            ensure!(!is_input, "{}: the output is also an input", self.output.display());
            ensure!(target.is_file(), "{}: not a regular file", self.output.display());
        }
        let tolerance =
            Tolerance { other_run_ids: self.ignore_run_ids, unreadable: self.skip_unreadable };
        let merged = input::with_progress(|progress| runs::merge(&files, tolerance, progress));
        let mut profile = merged.map_err(|error| match error.cause {
            ReadFault::OtherRun { .. } => {
                anyhow!("{error}; if they are one job, pass --ignore-run-ids")
            }
            _ => error.into(),
        })?;
        mpiscope_analysis::symbols::name_code(&mut profile);
        if !profile.unread_sections.is_empty() {
            let tags: Vec<_> = profile.unread_sections.iter().map(ToString::to_string).collect();
            let warning = format!(
                "`mpiscope merge` dropped what a newer mpiscope had saved in the sections {}; merge with that one to keep it",
                tags.join(", ")
            );
            output::warning(&warning);
            profile.warn(warning);
        }
        store::write(&self.output, &profile)
            .with_context(|| format!("can't write {}", self.output.display()))?;

        let (ranks, missing) = (profile.ranks.count(), profile.missing_ranks());
        if !missing.is_empty() {
            output::warning(&format!("missing ranks: {missing}"));
        }
        output::note(&format!("merged {} into {}", plural(ranks, "rank"), self.output.display()));
        Ok(())
    }
}
