//! The `mpiscope` command. This library exists for its tests, and is not a stable API.

mod asking;
mod callers;
mod commands;
pub mod export;
mod history;
pub mod html;
mod inherited;
mod input;
mod output;
mod preload;
mod progress;
pub mod scaling;
mod self_time;
pub mod stuck;
mod top;
pub mod trace;
pub mod what_if;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Reports, queries, compares and exports the profiles that mpiscope saves. Needs no MPI.
#[derive(Debug, Parser)]
#[command(name = "mpiscope", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

const EXAMPLES: &str = "\
Examples:
  mpiscope report mpiscope-out                 the newest run in that folder
  mpiscope report mpiscope-out -o report.html  the same as a page
  mpiscope top mpiscope-out                    a running job, now
  mpirun -n 4 mpiscope run -- ./app            profile a program without rebuilding it

Exit codes: 0 fine or inconclusive, 1 a regression was found, 2 bad usage or bad input.";

/// The exit code of any error, and clap's for bad usage.
const BAD_INPUT: u8 = 2;

pub fn main() -> ExitCode {
    Cli::parse().command.run(Cli::command()).unwrap_or_else(|error| {
        output::error(&format!("{error:#}"));
        ExitCode::from(BAD_INPUT)
    })
}
