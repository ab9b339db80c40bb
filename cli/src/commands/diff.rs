//! `mpiscope diff`

use std::{
    io,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use anyhow::{Context, ensure};
use mpiscope_analysis::{
    budgets::Budgets,
    compare::{self, Options, Outcome, output::Format as Rendering},
    launches::Design,
    runs::RunFiles,
};
use mpiscope_core::profile::Profile;

use crate::{
    input::with_progress,
    output::{self, Output},
};

/// The exit code if a regression was found. Errors exit with 2.
const REGRESSION: u8 = 1;

/// Compare saved runs, or launch two builds in turn; exit with 1 on a regression
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Counts and bytes gate on one run a side. Time gates on at least 3; give it 10 or more.

Examples:
  mpiscope diff old.mpiscope new.mpiscope
  mpiscope diff old-out new-out --budgets budgets.toml -o comment.md
  mpiscope diff --base monday/*.mpiscope --new friday/*.mpiscope
  mpiscope diff --alternate 'mpirun -n 4 old/solver' 'mpirun -n 4 new/solver'")]
pub struct Args {
    /// A saved run, or a folder, which means all its runs
    #[arg(value_name = "BASE", required_unless_present = "bases", conflicts_with_all = ["bases", "news"])]
    base: Option<PathBuf>,
    /// The same for the version under test
    #[arg(value_name = "NEW", required_unless_present = "bases")]
    new: Option<PathBuf>,
    /// Several runs or folders, in place of BASE
    #[arg(long = "base", value_name = "PATH", num_args = 1.., requires = "news")]
    bases: Vec<PathBuf>,
    /// Several runs or folders, in place of NEW
    #[arg(long = "new", value_name = "PATH", num_args = 1.., requires = "bases")]
    news: Vec<PathBuf>,
    /// BASE and NEW are shell commands: launch them in turn, so that the machine's drift cancels
    #[arg(long, conflicts_with = "bases")]
    alternate: bool,
    /// How often to launch each command [default: 15]
    #[arg(long, value_name = "N", requires = "alternate", value_parser = clap::value_parser!(u32).range(1..))]
    launches: Option<u32>,
    /// A TOML file of thresholds and budgets
    #[arg(long, value_name = "FILE")]
    budgets: Option<PathBuf>,
    /// Compare unlike runs, such as a debug and a release build
    #[arg(long)]
    force: bool,
    /// [default: by the extension of FILE, else text]
    #[arg(short, long)]
    format: Option<Format>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "htm")]
    Html,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let budgets = self.budgets.as_deref().map(Budgets::read).transpose()?.unwrap_or_default();
        let design = if self.alternate { Design::Alternated } else { Design::Separate };
        let options = Options { design, force: self.force, budgets: &budgets };
        let [base, new] = match self.base.as_deref().zip(self.new.as_deref()) {
            Some((base, new)) if self.alternate => {
                alternate([base, new], self.launches.unwrap_or(compare::DEFAULT_LAUNCHES), options)?
            }
            Some((base, new)) => [load(&[base])?, load(&[new])?],
            None => [load(&self.bases)?, load(&self.news)?],
        };
        let report = compare::compare(&base, &new, options)?;
        let rendering = match self.output.format(self.format) {
            Format::Text => Rendering::Text,
            Format::Json => Rendering::Json,
            Format::Markdown => Rendering::Markdown,
            Format::Html => Rendering::Html,
        };
        self.output.write(|out| compare::output::write(&report, rendering, out))?;
        Ok(match report.outcome {
            Outcome::Regression => ExitCode::from(REGRESSION),
            Outcome::Fine | Outcome::Inconclusive => ExitCode::SUCCESS,
        })
    }
}

fn load(paths: &[impl AsRef<Path>]) -> anyhow::Result<Vec<Profile>> {
    let mut runs = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let sources = RunFiles::all(path)?;
        ensure!(!sources.is_empty(), "{}: this folder holds no saved run", path.display());
        for source in sources {
            runs.push(with_progress(|progress| source.load(progress))?);
        }
    }
    Ok(runs)
}

fn alternate(
    commands: [&Path; 2],
    launches: u32,
    options: Options,
) -> anyhow::Result<[Vec<Profile>; 2]> {
    let mut sides = [Vec::new(), Vec::new()];
    for round in 0..launches {
        output::note(&format!("launch {} of {launches}", round + 1));
        for side in compare::turns(round) {
            sides[side].push(launch(commands[side])?);
        }
        if round == 0 {
            // Unlike builds and faulty budgets are better found now than after the last launch.
            compare::compare(&sides[0], &sides[1], options)?;
        }
    }
    Ok(sides)
}

fn launch(command: &Path) -> anyhow::Result<Profile> {
    let shown = command.display();
    // Rank 0 may be on another node, which sees the working folder sooner than this node's /tmp.
    let folder = tempfile::Builder::new().prefix(".mpiscope-diff-").tempdir_in(".");
    let folder =
        folder.or_else(|_| tempfile::tempdir()).context("can't make a folder for the profiles")?;
    let status = Command::new("sh")
        .arg("-c")
        .arg(command)
        .env("MPISCOPE_DIR", std::path::absolute(folder.path())?)
        .env("MPISCOPE_REPORT", "none")
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status()
        .with_context(|| format!("can't start `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed ({status})");
    let runs = RunFiles::all(folder.path())?.len();
    ensure!(
        runs == 1,
        "`{shown}` saved {runs} runs, not one. It must start one profiled job, and leave MPISCOPE_DIR as it is"
    );
    crate::input::open(folder.path())
}
