//! `mpiscope diff`

use std::{
    io,
    path::{Path, PathBuf},
    process::{Child, Command, ExitCode, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail, ensure};
use mpiscope_analysis::runs::RunFiles;
use mpiscope_compare::{
    budgets::BudgetRules,
    comparison::{self, Acceptance, CompareOptions, Outcome, output::ComparisonFormat},
    launches::{Design, Reach, parse_time, stop},
};
use mpiscope_core::profile::Profile;

use crate::{
    input,
    output::{self, Output},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// Compare saved runs, or launch two builds in turn; exit with 1 on a regression
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Counts and bytes gate on one run a side. Time gates on at least 3; give it 10 or more.

Examples:
  mpiscope diff old.mpiscope new.mpiscope
  mpiscope diff old-out new-out --budgets budgets.toml -o comment.md
  mpiscope diff --base monday/*.mpiscope --new friday/*.mpiscope
  mpiscope diff --alternate 'mpirun -n 4 old/solver' 'mpirun -n 4 new/solver'")]
pub struct DiffArgs {
    /// A saved run, or a folder, which means all its runs
    #[arg(value_name = "BASE", required_unless_present = "bases", conflicts_with_all = ["bases", "news"])]
    base: Option<PathBuf>,
    /// A saved run or a folder, of the version under test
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
    /// Go on launching while the time is inconclusive, for this long in all
    #[arg(long, value_name = "TIME", requires = "alternate", value_parser = parse_time)]
    max_time: Option<Duration>,
    #[command(flatten)]
    acceptance: Acceptance,
    /// Stop a launch that takes longer, and fail [default: 1h]
    #[arg(long, value_name = "TIME", requires = "alternate", value_parser = parse_time)]
    timeout: Option<Duration>,
    /// A TOML file of thresholds and budgets
    #[arg(long, value_name = "FILE")]
    budgets: Option<PathBuf>,
    /// Compare unlike runs, such as a debug and a release build
    #[arg(long)]
    force: bool,
    /// [default: by the extension of FILE, else text]
    #[arg(short, long)]
    format: Option<ComparisonFormat>,
    #[command(flatten)]
    output: Output,
}

impl DiffArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let budgets =
            self.budgets.as_deref().map(BudgetRules::read).transpose()?.unwrap_or_default();
        let design = if self.alternate { Design::Alternated } else { Design::Separate };
        let options = CompareOptions { force: self.force, ..CompareOptions::new(design, &budgets) };
        let sides = match self.base.zip(self.new) {
            Some((base, new)) => [vec![base], vec![new]],
            None => [self.bases, self.news],
        };
        let [base, new] = match self.alternate {
            true => {
                let launches = self.launches.unwrap_or(comparison::DEFAULT_LAUNCHES);
                let limit = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
                alternate([&sides[0][0], &sides[1][0]], launches, self.max_time, limit, options)?
            }
            false => [input::launches(&sides[0])?, input::launches(&sides[1])?],
        };
        let mut report = self.acceptance.apply_to(comparison::compare(&base, &new, options)?);
        [report.base, report.new] = sides.map(|paths| Some(named(&paths)));
        let format = self.output.format(self.format);
        self.output.write(|out| comparison::output::write(&report, format, out))?;
        Ok(report.outcome.exit_code())
    }
}

/// Such as `mon/a.mpiscope and 4 more`.
fn named(paths: &[PathBuf]) -> String {
    match paths {
        [first, _, _, ..] => format!("{} and {} more", first.display(), paths.len() - 1),
        few => Vec::from_iter(few.iter().map(|path| path.to_string_lossy())).join(" and "),
    }
}

fn alternate(
    commands: [&Path; 2],
    launches: u32,
    max_time: Option<Duration>,
    limit: Duration,
    options: CompareOptions,
) -> anyhow::Result<[Vec<Profile>; 2]> {
    // A command gets a process group of its own, which the terminal's signals don't reach. So from
    // now on this process takes them, and stops the command.
    let is_interrupted = Arc::default();
    #[cfg(unix)]
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        signal_hook::flag::register(number, Arc::clone(&is_interrupted))?;
    }
    let mut sides = [Vec::new(), Vec::new()];
    let (start, mut planned) = (Instant::now(), launches as usize);
    for round in 0.. {
        output::note(&format!("launch {} of {planned}", round + 1));
        for side in comparison::turns(round) {
            sides[side].push(launch(commands[side], limit, &is_interrupted)?);
        }
        if round == 0 {
            // Unlike builds and faulty budgets are better found now than after the last launch.
            comparison::compare(&sides[0], &sides[1], options)?;
        }
        let (done, has_time) =
            (sides[1].len(), max_time.is_some_and(|most| start.elapsed() < most));
        if done == planned
            && has_time
            && comparison::compare(&sides[0], &sides[1], options)?.outcome == Outcome::Inconclusive
        {
            planned = comparison::next_look(done).unwrap_or(done);
        }
        if done == planned || done >= launches as usize && !has_time {
            break;
        }
    }
    Ok(sides)
}

fn launch(command: &Path, limit: Duration, is_interrupted: &AtomicBool) -> anyhow::Result<Profile> {
    let shown = command.display();
    // Rank 0 may be on another node, which sees the working folder sooner than this node's /tmp.
    let folder = tempfile::Builder::new().prefix(".mpiscope-diff-").tempdir_in(".");
    let folder =
        folder.or_else(|_| tempfile::tempdir()).context("can't make a folder for the profiles")?;
    let mut shell = Command::new("sh");
    shell
        .arg("-c")
        .arg(command)
        .env("MPISCOPE_DIR", std::path::absolute(folder.path())?)
        .env("MPISCOPE_REPORT", "none")
        .stdin(Stdio::null())
        .stdout(io::stderr());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut shell, 0);
    let child = shell.spawn().with_context(|| format!("can't start `{shown}`"))?;
    wait_for(child, limit, is_interrupted).map_err(|failure| anyhow!("`{shown}` {failure}"))?;
    let runs = RunFiles::all(folder.path())?;
    ensure!(
        runs.len() == 1,
        "`{shown}` saved {} runs, not one. It must start one profiled job, and leave MPISCOPE_DIR as it is",
        runs.len()
    );
    input::load(&runs[0])
}

/// Fails unless the child succeeds in time, and ends all the processes of one that takes too long.
fn wait_for(mut child: Child, limit: Duration, is_interrupted: &AtomicBool) -> anyhow::Result<()> {
    let start = Instant::now();
    let failure = loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => bail!("failed ({status})"),
            None if is_interrupted.load(Relaxed) => break anyhow!("was interrupted"),
            None if start.elapsed() > limit => {
                let limit = humantime::format_duration(limit);
                break anyhow!(
                    "took over {limit} and was stopped. If it is only slow, raise --timeout"
                );
            }
            // Waking seldom keeps this process off the ranks' cores.
            None => thread::sleep((start.elapsed() / 10).min(LONGEST_NAP)),
        }
    };
    stop(&mut child, Reach::ProcessGroup)?;
    Err(failure)
}
