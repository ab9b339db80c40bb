//! Merges the files that ranks saved on their own, with one of them in memory at a time.

use std::path::{Path, PathBuf};

use mpiscope_core::{
    profile::Profile,
    store::{ReadError, ReadFault, read},
};

use crate::{display::units::plural, idle::TransferBaseline};

/// What a merge puts up with, leaving a warning in the profile, rather than fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tolerance {
    /// Files that can't be read, as long as one can.
    pub unreadable: bool,
    pub other_run_ids: bool,
}

/// How far a merge has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}

/// Merges files of one run, and estimates the idle times that files of single ranks lack.
///
/// An estimate needs the quickest transfers of all ranks, so each file is read twice.
#[inline]
pub fn merge(
    files: &[PathBuf],
    tolerance: Tolerance,
    progress: &mut dyn FnMut(Progress),
) -> Result<Profile, ReadError> {
    if let [only] = files {
        let profile = read(only)?;
        return Ok(with_idle_times(&TransferBaseline::of(&profile), profile));
    }
    let mut steps = (1..).map(|done| Progress { done, total: 2 * files.len() as u64 });
    let mut baseline = TransferBaseline::default();
    for (file, step) in files.iter().zip(&mut steps) {
        match read(file) {
            Ok(profile) => baseline.merge(TransferBaseline::of(&profile)),
            Err(_) if tolerance.unreadable => {}
            Err(error) => return Err(error),
        }
        progress(step);
    }

    let mut merged: Option<(Profile, &Path)> = None;
    let (mut unreadable, mut mixes_runs) = (Vec::new(), false);
    for (file, step) in files.iter().zip(steps) {
        progress(step);
        let profile = match read(file) {
            Ok(profile) => with_idle_times(&baseline, profile),
            Err(error) if tolerance.unreadable => {
                unreadable.push(error);
                continue;
            }
            Err(error) => return Err(error),
        };
        let Some((all, first)) = &mut merged else {
            merged = Some((profile, file));
            continue;
        };
        if profile.run.id != all.run.id {
            mixes_runs = true;
            if !tolerance.other_run_ids {
                let (id, other_id) = (profile.run.id, all.run.id.clone());
                let cause = ReadFault::OtherRun { id, other_id, other: first.to_path_buf() };
                return Err(ReadError::new(file, cause));
            }
        }
        all.merge(profile).map_err(|error| ReadError::new(file, ReadFault::Merge(error)))?;
    }

    let Some((mut profile, _)) = merged else {
        let nothing = || ReadError::new(Path::new("."), ReadFault::NoProfile);
        return Err(unreadable.into_iter().next().unwrap_or_else(nothing));
    };
    if mixes_runs {
        profile.warn("merged from files with different run IDs".into());
    }
    name_unreadable(&mut profile, &unreadable);
    Ok(profile)
}

#[inline]
fn with_idle_times(baseline: &TransferBaseline, mut profile: Profile) -> Profile {
    if profile.ranks.count() == 1 {
        baseline.estimate(&mut profile);
    }
    profile
}

#[inline]
fn name_unreadable(profile: &mut Profile, errors: &[ReadError]) {
    const MOST_NAMED: usize = 8;
    for ReadError { path, cause } in errors.iter().take(MOST_NAMED) {
        let name = path.file_name().unwrap_or_default().display();
        profile.warn(format!("can't read {name}: {cause}"));
    }
    if let Some(rest @ 1..) = errors.len().checked_sub(MOST_NAMED) {
        let files = plural(rest as u128, "more file");
        profile.warn(format!("can't read the data of {files}; their ranks count as missing"));
    }
}
