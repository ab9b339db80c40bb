//! Merges the files that ranks saved on their own, with few of them in memory at a time.

use std::path::{Path, PathBuf};

use mpiscope_core::{
    limits::MERGED_BYTES,
    profile::{MergeError, PathCensus, PathSelection, Profile, RankSet},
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
pub struct MergeProgress {
    pub done: u64,
    pub total: u64,
}

/// Merges files of one run, and estimates the idle times that files of single ranks lack.
///
/// An estimate needs the quickest transfers of all ranks, and the bound on paths needs a count of
/// them all, so each file is read twice.
#[inline]
pub fn merge(
    files: &[PathBuf],
    tolerance: Tolerance,
    progress: &mut dyn FnMut(MergeProgress),
) -> Result<Profile, ReadError> {
    merge_read_by(&read, files, tolerance, progress)
}

/// [`merge`], for whatever profile `read` takes from each file.
#[inline]
pub fn merge_read_by(
    read: &dyn Fn(&Path) -> Result<Profile, ReadError>,
    files: &[PathBuf],
    tolerance: Tolerance,
    progress: &mut dyn FnMut(MergeProgress),
) -> Result<Profile, ReadError> {
    if let [only] = files {
        let profile = read(only)?;
        return Ok(with_idle_times(&TransferBaseline::of(&profile), profile));
    }
    let mut steps = (1..).map(|done| MergeProgress { done, total: 2 * files.len() as u64 });
    let (mut baseline, mut census) = (TransferBaseline::default(), PathCensus::default());
    let mut slot_width = Default::default();
    for (file, step) in files.iter().zip(&mut steps) {
        match read(file) {
            Ok(profile) => {
                baseline.merge(TransferBaseline::of(&profile));
                census.merge(PathCensus::of(&profile));
                slot_width = profile.slot_width().max(slot_width);
            }
            Err(_) if tolerance.unreadable => {}
            Err(error) => return Err(error),
        }
        progress(step);
    }

    let selection = census.select(MERGED_BYTES);
    let (mut merged, mut first) = (BalancedMerge::default(), None::<(String, &Path)>);
    let (mut unreadable, mut mixes_runs) = (Vec::new(), false);
    for (file, step) in files.iter().zip(steps) {
        progress(step);
        let mut profile = match read(file) {
            Ok(profile) => profile,
            Err(error) if tolerance.unreadable => {
                unreadable.push(error);
                continue;
            }
            Err(error) => return Err(error),
        };
        let (run_id, first) = first.get_or_insert_with(|| (profile.run.id.clone(), file));
        if profile.run.id != *run_id {
            mixes_runs = true;
            if !tolerance.other_run_ids {
                let (id, other_id) = (profile.run.id, run_id.clone());
                let cause = ReadFault::OtherRun { id, other_id, other: first.to_path_buf() };
                return Err(ReadError::new(file, cause));
            }
        }
        selection.iter().for_each(|selection| selection.apply(&mut profile));
        profile.widen_slots(slot_width);
        let added = merged.add(with_idle_times(&baseline, profile));
        added.map_err(|error| ReadError::new(file, ReadFault::Merge(error)))?;
    }

    let failed = |error| ReadError::new(Path::new("."), ReadFault::Merge(error));
    let Some(mut profile) = merged.finish().map_err(failed)? else {
        let nothing = || ReadError::new(Path::new("."), ReadFault::NoProfile);
        return Err(unreadable.into_iter().next().unwrap_or_else(nothing));
    };
    if mixes_runs {
        profile.warn("merged from files with different run IDs".into());
    }
    if selection.is_some() {
        profile.warn(PathSelection::WARNING.into());
    }
    name_unreadable(&mut profile, &unreadable);
    Ok(profile)
}

/// Merges parts of like size. Adding each file to one sum would walk all its paths each time.
#[derive(Default)]
struct BalancedMerge {
    /// Each with the number of its files, which descends.
    parts: Vec<(Profile, usize)>,
    ranks: RankSet,
}

impl BalancedMerge {
    #[inline]
    fn add(&mut self, profile: Profile) -> Result<(), MergeError> {
        // Checked here, so that an error names the file at fault.
        if let Some((first, _)) = self.parts.first()
            && first.world_size != profile.world_size
        {
            return Err(MergeError::DifferentWorlds(first.world_size, profile.world_size));
        }
        self.ranks = self.ranks.disjoint_union(&profile.ranks).map_err(MergeError::SameRank)?;
        let mut newest = (profile, 1);
        while let Some((mut older, files)) = self.parts.pop_if(|(_, files)| *files == newest.1) {
            older.merge(newest.0)?;
            newest = (older, 2 * files);
        }
        self.parts.push(newest);
        Ok(())
    }

    #[inline]
    fn finish(mut self) -> Result<Option<Profile>, MergeError> {
        let Some((newest, _)) = self.parts.pop() else { return Ok(None) };
        let add = |newer, (mut older, _): (Profile, _)| older.merge(newer).map(|()| older);
        self.parts.into_iter().try_rfold(newest, add).map(Some)
    }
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
