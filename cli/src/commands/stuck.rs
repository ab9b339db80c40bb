//! `mpiscope stuck`

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Context;
use mpiscope_analysis::{
    display::{escape::printable, units::plural},
    runs::RunFiles,
};

use crate::{
    input,
    stuck::{self, Extent, HangVerdict, JobState},
    trace::TraceFolder,
};

const REFRESH: Duration = Duration::from_secs(1);
const SCREENFUL: usize = 20;
const LAST_CALLS_ON_SCREEN: Extent = Extent { ranks: 6, calls: 3 };
const ALL_LAST_CALLS: Extent = Extent { ranks: usize::MAX, calls: 12 };

/// Explain a hang from a job's checkpoints
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  mpirun -n 64 ./solver &
  mpiscope stuck mpiscope-out
  mpiscope stuck mpiscope-out --watch --after 5min")]
pub struct StuckArgs {
    /// A run's folder of per-rank files, or an output folder (its newest run)
    #[arg(value_name = "DIR")]
    path: PathBuf,
    /// Refresh every second until the run has finished
    #[arg(short, long)]
    watch: bool,
    /// How long a rank must end nothing to count as waiting; never less than its checkpoints can show
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = humantime::parse_duration)]
    after: Duration,
    /// List every group of ranks and, from a trace, every rank's last calls, not only a screenful
    #[arg(short, long)]
    all: bool,
}

struct Look {
    text: String,
    is_finished: bool,
}

impl StuckArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut out = io::stdout();
        let (before, after) = match (self.watch, out.is_terminal()) {
            (false, _) => ("", ""),
            (true, true) => ("\x1b[H\x1b[2J", ""),
            (true, false) => ("", "\n"),
        };
        loop {
            let look = match self.look() {
                Ok(look) => look,
                // The job may be in the queue, or short of its first checkpoint.
                Err(error) if self.watch => {
                    let text =
                        format!("Nothing to show yet: {}\n", printable(&format!("{error:#}")));
                    Look { text, is_finished: false }
                }
                Err(error) => return Err(error),
            };
            match write!(out, "{before}{}{after}", look.text).and_then(|()| out.flush()) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                written => written.context("can't write to stdout")?,
            }
            if !self.watch || look.is_finished {
                break;
            }
            thread::sleep(REFRESH);
        }
        Ok(())
    }

    fn look(&self) -> anyhow::Result<Look> {
        let source = RunFiles::find(&self.path)?;
        let profile = input::load(&source)?;
        let title =
            format!("Run {}, {}\n", printable(&profile.run.id), plural(profile.world_size, "rank"));
        if profile.states.is_empty() {
            let how = if profile.ended_normally { "Finished" } else { "Ended" };
            let text = format!("{title}{how}: no checkpoints are left; see `mpiscope report`.\n");
            return Ok(Look { text, is_finished: true });
        }
        let job = JobState { world_size: profile.world_size, states: profile.states };
        let diagnosis = stuck::diagnose(&job, self.after);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let most_groups = if self.all { usize::MAX } else { SCREENFUL };
        let mut text = title + &stuck::text(&job, &diagnosis, now.as_millis() as u64, most_groups);
        if let Ok(Some(folder)) = TraceFolder::of_run(&source, &profile.run.id) {
            let suspects: Vec<_> = match &diagnosis.verdict {
                HangVerdict::Deadlock(cycle) => cycle.iter().copied().take(SCREENFUL).collect(),
                HangVerdict::Died(ranks) | HangVerdict::Stalled { unaccounted: ranks, .. } => {
                    ranks.iter().take(SCREENFUL).collect()
                }
                _ => Vec::new(),
            };
            let extent = if self.all { ALL_LAST_CALLS } else { LAST_CALLS_ON_SCREEN };
            text += &stuck::last_calls(&folder, &suspects, extent);
        }
        Ok(Look { text, is_finished: diagnosis.verdict == HangVerdict::Finished })
    }
}
