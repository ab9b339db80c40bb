//! Finds the trace files of a run.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use mpiscope_analysis::runs::RunFiles;
use mpiscope_core::{
    measure::trace::{self, EXTENSION, TraceHeader},
    profile::Rank,
};

use super::file::RankFile;

#[derive(Clone, Debug)]
pub struct TraceFolder {
    pub path: PathBuf,
    /// `None` if the folder was named on its own, and so its first file tells.
    pub run_id: Option<String>,
    /// Ascending by rank. There is at least one.
    pub files: Vec<(Rank, PathBuf)>,
}

impl TraceFolder {
    /// The folder beside a saved run, if that run was traced.
    pub fn of_run(source: &RunFiles, run_id: &str) -> anyhow::Result<Option<Self>> {
        let directory = match source.path().file_name() {
            Some(_) => source.path().with_file_name(""),
            None => source.path().join(".."),
        };
        let folder = Self::at(&trace::folder(&directory, run_id))?;
        Ok(folder.map(|folder| Self { run_id: Some(run_id.into()), ..folder }))
    }

    /// `None` unless this is a folder with trace files.
    pub fn at(path: &Path) -> anyhow::Result<Option<Self>> {
        if !path.is_dir() {
            return Ok(None);
        }
        let failed = || format!("can't read {}", path.display());
        let mut files = Vec::new();
        for entry in fs::read_dir(path).with_context(failed)? {
            let file = entry.with_context(failed)?.path();
            files.extend(rank_of(&file).map(|rank| (rank, file)));
        }
        files.sort();
        files.dedup_by_key(|(rank, _)| *rank);
        Ok((!files.is_empty()).then(|| Self { path: path.into(), run_id: None, files }))
    }

    /// Opens one of `files`, if it is what its name and place say.
    pub fn open(
        &self,
        (rank, path): &(Rank, PathBuf),
        most_blocks: usize,
    ) -> anyhow::Result<RankFile> {
        let file = RankFile::open(path, most_blocks)?;
        let TraceHeader { run_id, rank: own, .. } = &file.header;
        ensure!(
            self.run_id.as_ref().is_none_or(|id| id == run_id),
            "it is from another run, {run_id}"
        );
        ensure!(own == rank, "it holds the trace of rank {own}");
        Ok(file)
    }
}

fn rank_of(file: &Path) -> Option<Rank> {
    let name = file.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
    name.strip_prefix("rank-")?.strip_suffix('.')?.parse().ok().map(Rank)
}
