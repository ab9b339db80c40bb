//! Where preload libraries are kept.

use std::{env, fs, path::PathBuf};

use anyhow::Context;

pub const LIBRARY: &str = "libmpiscope_preload.so";

/// Where `build-preload` makes a folder for each MPI. Ranks need the same version, so each has its own.
pub fn built_folder() -> anyhow::Result<PathBuf> {
    let data = env::var_os("XDG_DATA_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let data = data
        .or_else(|| Some(env::home_dir()?.join(".local/share")))
        .context("neither XDG_DATA_HOME nor HOME is set")?;
    Ok(data.join("mpiscope").join(env!("CARGO_PKG_VERSION")))
}

/// Those next to this command, in `../lib` and in `LD_LIBRARY_PATH`.
pub(super) fn placed_by_hand() -> Vec<PathBuf> {
    let command = env::current_exe().unwrap_or_default();
    let beside = command.parent().into_iter().flat_map(|bin| [bin.into(), bin.join("../lib")]);
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let listed = env::split_paths(&search_path).filter(|folder| !folder.as_os_str().is_empty());
    libraries_in(beside.chain(listed))
}

pub(super) fn built() -> Vec<PathBuf> {
    let folders = built_folder().ok().and_then(|folder| fs::read_dir(folder).ok());
    let mut libraries =
        libraries_in(folders.into_iter().flatten().flatten().map(|entry| entry.path()));
    libraries.sort();
    libraries
}

fn libraries_in(folders: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    folders.map(|folder| folder.join(LIBRARY)).filter(|file| file.is_file()).collect()
}
