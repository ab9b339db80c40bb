//! Opens the profiles that the command line names.

use std::{
    ops::Range,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use mpiscope_analysis::{
    runs::{MergeProgress, RunFiles},
    symbols::name_code,
};
use mpiscope_compare::launches::CostKind;
use mpiscope_core::profile::Profile;

use crate::{
    output,
    trace::{MatchedTrace, TraceFolder},
};

pub const PATH_HELP: &str =
    "A saved profile, a run's folder of per-rank files, or an output folder (its newest run)";

/// Reads `3` or `0-3`.
pub fn rank_range(text: &str) -> Result<Range<u32>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse::<u32>()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..last.saturating_add(1)),
        _ => Err("expected a rank, or a range such as 0-3"),
    }
}

pub fn load(source: &RunFiles) -> anyhow::Result<Profile> {
    let mut profile = with_progress(|progress| source.load(progress))?;
    name_code(&mut profile);
    Ok(profile)
}

/// The trace of the run that `path` means, which may also be the trace's own folder.
pub fn open_trace(path: &Path) -> anyhow::Result<MatchedTrace> {
    if let Some(folder) = TraceFolder::at(path)? {
        return MatchedTrace::read(&folder);
    }
    let source = RunFiles::find(path)?;
    let profile = with_progress(|progress| source.load(progress))?;
    let folder = TraceFolder::of_run(&source, &profile.run.id)?.with_context(|| {
        let path = source.path().display();
        format!("{path}: this run has no trace beside it; run it with MPISCOPE_TRACE=on")
    })?;
    MatchedTrace::read(&folder)
}

/// All runs that these paths hold. Each must hold one.
pub fn launches(paths: &[impl AsRef<Path>]) -> anyhow::Result<Vec<Profile>> {
    let mut all = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let runs = launches_if_any(path)?;
        ensure!(!runs.is_empty(), "{}: this folder holds no saved run", path.display());
        all.extend(runs);
    }
    Ok(all)
}

/// Of a baseline, also those that counted instructions.
pub fn launches_if_any(path: &Path) -> anyhow::Result<Vec<Profile>> {
    let mut sources = RunFiles::all(path)?;
    let counted = CostKind::Instructions.folder_in(path);
    if counted.is_dir() {
        sources.extend(RunFiles::all(&counted)?);
    }
    let load = |source: &RunFiles| with_progress(|progress| source.load(progress));
    Ok(sources.iter().map(load).collect::<Result<_, _>>()?)
}

/// For a command whose output has no place to say that the run is incomplete.
pub fn open_with_warning(path: &Path) -> anyhow::Result<Profile> {
    let profile = load(&RunFiles::find(path)?)?;
    if !profile.is_complete() {
        let path = path.display();
        output::warning(&format!("{path}: the run is incomplete; `mpiscope report` tells how"));
    }
    Ok(profile)
}

/// Shows a bar on stderr, if that is a terminal and the work takes long enough to need one.
pub fn with_progress<T>(work: impl FnOnce(&mut dyn FnMut(MergeProgress)) -> T) -> T {
    const PATIENCE: Duration = Duration::from_millis(300);
    let (started, mut bar) = (Instant::now(), None);
    let result = work(&mut |MergeProgress { done, total }| {
        if started.elapsed() > PATIENCE {
            bar.get_or_insert_with(|| new_bar(total)).set_position(done);
        }
    });
    bar.inspect(ProgressBar::finish_and_clear);
    result
}

fn new_bar(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("merging ranks {bar:40} {percent}%, {eta} left");
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
