//! One module for each subcommand, with its arguments and a `run` method on them.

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
mod top;
mod what_if;

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Report(report::ReportArgs),
    Diff(diff::DiffArgs),
    History(history::HistoryArgs),
    Query(query::QueryArgs),
    Merge(merge::MergeArgs),
    Scale(scale::ScaleArgs),
    Top(top::TopArgs),
    Stuck(stuck::StuckArgs),
    WhatIf(what_if::WhatIfArgs),
    Export(export::ExportArgs),
    #[cfg(unix)]
    Run(run::RunArgs),
    BuildPreload(build_preload::BuildPreloadArgs),
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// `whole` describes the whole command line, for completions.
    pub fn run(self, whole: clap::Command) -> anyhow::Result<ExitCode> {
        match self {
            Self::Report(args) => args.run(),
            // No other command has a verdict to give.
            Self::Diff(args) => return args.run(),
            Self::History(args) => args.run(),
            Self::Query(args) => args.run(),
            Self::Merge(args) => args.run(),
            Self::Scale(args) => args.run(),
            Self::Top(args) => args.run(),
            Self::Stuck(args) => args.run(),
            Self::WhatIf(args) => args.run(),
            Self::Export(args) => args.run(),
            #[cfg(unix)]
            Self::Run(args) => args.run(),
            Self::BuildPreload(args) => args.run(),
            Self::Completions(args) => args.run(whole),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
