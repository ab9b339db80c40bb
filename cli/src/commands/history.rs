//! `mpiscope history`

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use mpiscope_compare::{budgets::BudgetRules, comparison::write_github_action_benchmark};

use crate::{
    history::{self, History, Version},
    html, input,
    output::{FORMAT_HELP, Output, write_json},
};

/// Draw each benchmark over many versions, and mark where it changed
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  cargo bench -- --save-baseline $(git rev-parse --short HEAD)    on each commit, and then
  mpiscope history target/mpiscope -o history.html
  mpiscope history v1-out v2-out v3-out")]
pub struct HistoryArgs {
    /// The runs of each version, oldest first. One folder alone means the versions in it, by age
    #[arg(required = true, value_name = "PATH")]
    versions: Vec<PathBuf>,
    /// A TOML file whose thresholds say what counts as a change
    #[arg(long, value_name = "FILE")]
    budgets: Option<PathBuf>,
    #[arg(short, long, help = FORMAT_HELP)]
    format: Option<HistoryFormat>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum HistoryFormat {
    #[default]
    Text,
    Json,
    #[value(alias = "htm")]
    Html,
    /// The newest version's figures, for that action's tool customSmallerIsBetter
    GithubActionBenchmark,
}

impl HistoryArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let budgets =
            self.budgets.as_deref().map(BudgetRules::read).transpose()?.unwrap_or_default();
        let versions = match &self.versions[..] {
            [folder] if folder.is_dir() => versions_in(folder)?,
            paths => paths.iter().map(|path| version(path)).collect::<Result<_, _>>()?,
        };
        let history = History::new(&versions, &budgets)?;
        self.output.write(|out| match self.output.format(self.format) {
            HistoryFormat::Text => out.write_all(history::text(&history).as_bytes()),
            HistoryFormat::Html => html::history(&history, out),
            HistoryFormat::Json => write_json(&history, out),
            HistoryFormat::GithubActionBenchmark => {
                write_github_action_benchmark(versions.last().map_or(&[], |last| &last.runs), out)
            }
        })
    }
}

fn version(path: &Path) -> anyhow::Result<Version> {
    Ok(Version { name: path.display().to_string(), runs: input::launches(&[path])? })
}

/// A baseline is one version. In any other folder, each run or each folder of runs is one.
fn versions_in(folder: &Path) -> anyhow::Result<Vec<Version>> {
    let runs = input::launches_if_any(folder)?;
    if Version::are_benchmarks(&runs) {
        return Ok(vec![Version { name: folder.display().to_string(), runs }]);
    }
    let mut versions: Vec<Version> =
        runs.into_iter().map(|run| Version { name: run.run.id.clone(), runs: vec![run] }).collect();
    if versions.is_empty() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.path().is_dir() && !name.starts_with('.') {
                versions.push(Version { name, runs: input::launches_if_any(&entry.path())? });
            }
        }
    }
    versions.retain(|version| !version.runs.is_empty());
    ensure!(!versions.is_empty(), "{}: this folder holds no saved run", folder.display());
    versions.sort_by_cached_key(|version| (version.started_unix_ms(), version.name.clone()));
    Ok(versions)
}
