//! Picks the preload library that fits a program.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::bail;

use super::{
    linkage::Linkage,
    places::{self, LIBRARY},
};

/// One that was built for the very MPI that the program links, if there is one. Else the first that was
/// placed by hand. A program such as Python links none, and then the launcher decides.
pub fn library_for(program: Option<&Path>) -> anyhow::Result<PathBuf> {
    let (by_hand, built) = (places::placed_by_hand(), places::built());
    if let ([only], []) = (&by_hand[..], &built[..]) {
        return Ok(only.clone());
    }
    let all: Vec<(&PathBuf, Option<Linkage>)> =
        by_hand.iter().chain(&built).map(|library| (library, Linkage::of(library))).collect();
    let linked = program.and_then(Linkage::of);
    let fits = |theirs: &Linkage| {
        linked.as_ref().map_or_else(|| fits_launcher(theirs), |linked| linked == theirs)
    };
    let mut fitting: Vec<_> =
        all.iter().filter(|(_, linkage)| linkage.as_ref().is_some_and(fits)).collect();
    fitting.dedup_by_key(|(_, linkage)| linkage.clone());
    if fitting.len() > 1
        && let Some(on_path) = mpi_on_path()
        && let Some(at) = fitting.iter().position(|(_, linkage)| {
            linkage.as_ref().is_some_and(|it| it.mpi.starts_with(&on_path))
        })
    {
        fitting = vec![fitting[at]];
    }
    let remedy = "Build one with the program's MPI:\n    mpiscope build-preload --mpicc <its mpicc>\nOr name one with --preload, or in MPISCOPE_PRELOAD.";
    match (&fitting[..], by_hand.first(), &linked) {
        ([(library, _)], ..) | ([(library, _), ..], _, Some(_)) => Ok((*library).clone()),
        ([(library, _), ..], ..) if by_hand.contains(library) => Ok((*library).clone()),
        ([], Some(library), _) => Ok(library.clone()),
        ([], None, Some(linked)) => {
            bail!("there is no {LIBRARY} for {}.\n{remedy}", linked.mpi.display())
        }
        ([], None, None) => bail!(
            "there is no {LIBRARY} that fits, among those built, next to this command, in ../lib, or in LD_LIBRARY_PATH.\n{remedy}"
        ),
        (several, _, None) => {
            let list: String =
                several.iter().map(|(library, _)| format!("\n    {}", library.display())).collect();
            bail!(
                "the program links no MPI, so it is not known which of these fits; name one with --preload:{list}"
            )
        }
    }
}

fn fits_launcher(library: &Linkage) -> bool {
    match ["OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"].map(|name| env::var_os(name).is_some()) {
        [true, _] => library.is_open_mpi,
        [_, true] => !library.is_open_mpi,
        _ => true,
    }
}

/// The folder in which the MPI of the first `mpirun` on the path is installed.
fn mpi_on_path() -> Option<PathBuf> {
    Some(which::which("mpirun").ok()?.canonicalize().ok()?.ancestors().nth(2)?.into())
}
