//! One module for each subcommand, with its `Args` and a `run` method on them.

mod build_preload;
mod completions;
mod diff;
mod export;
mod history;
mod merge;
mod query;
mod report;
#[cfg(unix)]
mod run;
mod scale;
mod stuck;
mod what_if;

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Report(report::Args),
    Diff(diff::Args),
    History(history::Args),
    Query(query::Args),
    Merge(merge::Args),
    Scale(scale::Args),
    Stuck(stuck::Args),
    WhatIf(what_if::Args),
    Export(export::Args),
    #[cfg(unix)]
    Run(run::Args),
    BuildPreload(build_preload::Args),
    Completions(completions::Args),
}

impl Command {
    /// `whole` describes the whole command line, for completions.
    pub fn run(self, whole: clap::Command) -> anyhow::Result<ExitCode> {
        match self {
            Self::Report(args) => args.run(),
            Self::Diff(args) => args.run(),
            Self::History(args) => args.run(),
            Self::Query(args) => args.run(),
            Self::Merge(args) => args.run(),
            Self::Scale(args) => args.run(),
            Self::Stuck(args) => args.run(),
            Self::WhatIf(args) => args.run(),
            Self::Export(args) => args.run(),
            #[cfg(unix)]
            Self::Run(args) => args.run(),
            Self::BuildPreload(args) => args.run(),
            Self::Completions(args) => args.run(whole),
        }
    }
}
