//! Which MPI a program or a library would load.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::Command,
};

use object::{Object, ObjectSymbol, ReadCache};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linkage {
    /// The MPI library, with all links followed.
    pub mpi: PathBuf,
    pub is_open_mpi: bool,
}

impl Linkage {
    /// `None` for a script, and for a program that links no MPI.
    pub fn of(file: &Path) -> Option<Self> {
        const NAMES: [&str; 6] = [
            "libmpi.so",
            "libmpich.so",
            "libmpi_abi.so",
            "libmpi_cray.so",
            "libmpi_gnu",
            "libmpi_intel.so",
        ];
        let listing = Command::new("ldd").arg(file).env_remove("LD_PRELOAD").output().ok()?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        // Each line is like `name => path (address)`.
        let mut libraries =
            listing.lines().filter_map(|line| line.trim().rsplit_once(" (")?.0.split_once(" => "));
        let (_, path) =
            libraries.find(|(name, _)| NAMES.iter().any(|start| name.starts_with(start)))?;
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
