//! Opens the profiles that the command line names.

use std::{ops::Range, path::Path};

use anyhow::{Context, ensure};
use mpiscope_analysis::{
    runs::{MergeProgress, RunFiles},
    symbols::name_code,
};
use mpiscope_compare::launches::CostKind;
use mpiscope_core::profile::Profile;

use crate::{
    output,
    progress::Progress,
    trace::{self, Trace, TraceFolder},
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
pub fn open_trace(path: &Path) -> anyhow::Result<Trace> {
    if let Some(folder) = TraceFolder::at(path)? {
        return trace::open(&folder);
    }
    let source = RunFiles::find(path)?;
    let profile = with_progress(|progress| source.load(progress))?;
    let folder = TraceFolder::of_run(&source, &profile.run.id)?.with_context(|| {
        let path = source.path().display();
        format!("{path}: this run has no trace beside it; run it with MPISCOPE_TRACE=on")
    })?;
    trace::open(&folder)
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

pub fn with_progress<T>(work: impl FnOnce(&mut dyn FnMut(MergeProgress)) -> T) -> T {
    let mut progress = Progress::new("merging ranks");
    work(&mut |MergeProgress { done, total }| progress.show(done, total))
}
