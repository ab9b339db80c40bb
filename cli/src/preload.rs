//! The preload libraries on this machine, one for each MPI, and which fits a program.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail};
use mpiscope_core::profile::is_mpi_library;
use object::{Object, ObjectSymbol, ReadCache};

pub fn ensure_supported() -> anyhow::Result<()> {
    anyhow::ensure!(
        cfg!(target_os = "linux"),
        "preloading needs Linux; here, link the mpiscope crate into the program"
    );
    Ok(())
}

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
fn placed_by_hand() -> Vec<PathBuf> {
    let command = env::current_exe().unwrap_or_default();
    let beside = command.parent().into_iter().flat_map(|bin| [bin.into(), bin.join("../lib")]);
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let listed = env::split_paths(&search_path).filter(|folder| !folder.as_os_str().is_empty());
    libraries_in(beside.chain(listed))
}

fn built_libraries() -> Vec<PathBuf> {
    let folders = built_folder().ok().and_then(|folder| fs::read_dir(folder).ok());
    let mut libraries =
        libraries_in(folders.into_iter().flatten().flatten().map(|entry| entry.path()));
    libraries.sort();
    libraries
}

fn libraries_in(folders: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    folders.map(|folder| folder.join(LIBRARY)).filter(|file| file.is_file()).collect()
}

/// Which MPI a program or a library would load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linkage {
    /// The MPI library, with all links followed.
    pub mpi: PathBuf,
    pub is_open_mpi: bool,
}

impl Linkage {
    /// `None` for a script, and for a program that links no MPI.
    pub fn of(file: &Path) -> Option<Self> {
        let listing = Command::new("ldd").arg(file).env_remove("LD_PRELOAD").output().ok()?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        // Each line is like `name => path (address)`.
        let mut libraries =
            listing.lines().filter_map(|line| line.trim().rsplit_once(" (")?.0.split_once(" => "));
        let (_, path) = libraries.find(|(name, _)| is_mpi_library(name))?;
        Some(Self {
            mpi: Path::new(path).canonicalize().ok()?,
            is_open_mpi: listing.contains("libopen-pal"),
        })
    }
}

/// Why preloading can't see all of a program's calls, if its file shows that.
pub fn why_unseen(program: &Path) -> Option<&'static str> {
    let reader = ReadCache::new(File::open(program).ok()?);
    let file = object::File::parse(&reader).ok()?;
    if file.section_by_name(".interp").is_none() {
        return Some("is linked statically, so nothing can be preloaded into it");
    }
    let defines = |symbol: object::Symbol<'_, '_, _>| {
        symbol.is_definition() && symbol.name() == Ok("PMPI_Init")
    };
    file.symbols()
        .any(defines)
        .then_some("has its MPI linked statically, so its calls can't be seen")
}

/// One that was built for the very MPI that the program links, if there is one. Else the first that was
/// placed by hand. A program such as Python links none, and then the launcher decides.
pub fn library_for(program: Option<&Path>) -> anyhow::Result<PathBuf> {
    let (by_hand, built) = (placed_by_hand(), built_libraries());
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
