//! Places in the program's code: as addresses while it runs, and by name once those are looked up.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

/// The program, or one of its shared libraries.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Module {
    pub path: Arc<str>,
    pub identity: ModuleIdentity,
}

/// What tells a file from another build at the same path.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ModuleIdentity {
    /// No file can be trusted to be this module.
    #[default]
    Unknown,
    BuildId(Vec<u8>),
    /// For a module that was linked without a build ID.
    File {
        bytes: u64,
        modified_unix_ns: u128,
    },
}

impl ModuleIdentity {
    pub fn of_file(file: &std::fs::Metadata) -> Self {
        let modified =
            file.modified().ok().and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
        modified.map_or(Self::Unknown, |at| Self::File {
            bytes: file.len(),
            modified_unix_ns: at.as_nanos(),
        })
    }
}

/// Whether this is the file name of an MPI's C library. Cray's end in the name of a compiler.
pub fn is_mpi_library(name: &str) -> bool {
    const VENDORS: [&str; 8] = ["abi", "amd", "aocc", "cray", "gnu", "ibm", "intel", "nvidia"];
    let stem = name.split_once(".so").map_or("", |(stem, _)| stem);
    let of_vendor =
        stem.strip_prefix("libmpi_").map(|rest| rest.split_once('_').unwrap_or((rest, "0")));
    matches!(stem, "libmpi" | "libmpich")
        || of_vendor.is_some_and(|(vendor, version)| {
            VENDORS.contains(&vendor) && version.parse::<u32>().is_ok()
        })
}

impl Module {
    /// Whether it is MPI itself, one of its bindings, or our own preloaded library.
    pub fn is_mpi(&self) -> bool {
        const PREFIXES: [&str; 9] = [
            "libmpi_ibm_",
            "libmpi_cxx.",
            "libmpicxx.",
            "libmpichcxx.",
            "libmpi_mpifh.",
            "libmpi_usempi",
            "libmpifort",
            "libmpichfort.",
            "libmpiscope_preload.",
        ];
        let name = file_name(&self.path);
        is_mpi_library(name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Whether it is one of the language's own, which start the program and its threads.
    pub fn is_runtime(&self) -> bool {
        const PREFIXES: [&str; 12] = [
            "libiomp5.so",
            "libgomp-",
            "libc.so",
            "libc-2.",
            "libm.so",
            "libm-2.",
            "libpthread.so",
            "libpthread-2.",
            "libstdc++.so",
            "libgomp.so",
            "libomp.so",
            "ld-linux",
        ];
        PREFIXES.iter().any(|prefix| file_name(&self.path).starts_with(prefix))
    }

    /// Whether it is known not to be the user's, whose own code may lie in a shared library too.
    pub fn is_library(&self) -> bool {
        const OF_LANGUAGES: &str = "linux-vdso libgcc_s libgfortran libquadmath libmvec libatomic libc++ librt. libdl. \
            libimf libsvml libintlc libirc libifcore libflang libnvomp libnvf libtbb libstd- libpython python \
            libasan libtsan libjemalloc libtcmalloc";
        const OF_MPI: &str =
            "libopen-pal libopen-rte libpmix libevent mca_ libmca_ libucp libuct libucs libfabric";
        const OF_VENDORS: &str = "libblas libcblas liblapack libopenblas libflexiblas libscalapack libmkl libsci_ \
            libblis libflame libarmpl libamath libalm libessl libfftw libgsl libhdf5 libnetcdf libpnetcdf libz. \
            libcuda libcublas libcufft libcusolver libcusparse libnccl libamdhip libroc libpetsc libHYPRE";
        let mut prefixes =
            [OF_LANGUAGES, OF_MPI, OF_VENDORS].into_iter().flat_map(|list| list.split(' '));
        self.is_runtime()
            || self.is_mpi()
            || prefixes.any(|prefix| self.file_name().starts_with(prefix))
    }

    pub fn is_profiler(&self) -> bool {
        self.file_name().starts_with("libmpiscope_preload.")
    }

    pub fn file_name(&self) -> &str {
        file_name(&self.path)
    }
}

/// An instruction, in a form that is the same on every rank.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// As the module's file counts. For a call, it lies within the calling instruction.
    pub offset: u64,
    pub module: Arc<Module>,
}

impl Hash for Address {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.offset.hash(state);
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{:#x}", file_name(&self.module.path), self.offset)
    }
}

/// A line of a source file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

impl SourceLine {
    /// Keeps the first of two, by file and line.
    pub(super) fn merge(ours: &mut Option<Self>, theirs: Option<Self>) {
        *ours = ours.take().into_iter().chain(theirs).min();
    }
}

impl fmt::Display for SourceLine {
    /// Such as `solver.rs:88`. Names that many files have keep their folder.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = if matches!(file_name(&self.file), "mod.rs" | "lib.rs") { 2 } else { 1 };
        let cut = self
            .file
            .rmatch_indices('/')
            .filter(|(at, _)| !self.file[at + 1..].starts_with("src/"))
            .nth(steps - 1);
        write!(f, "{}:{}", &self.file[cut.map_or(0, |(at, _)| at + 1)..], self.line)
    }
}

/// What is known of one place.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// Kept until the line is known, so that two places in one function stay apart.
    pub address: Option<Address>,
    pub function: Option<Arc<str>>,
    pub source: Option<SourceLine>,
}

impl Place {
    pub fn at(address: Address) -> Self {
        Self { address: Some(address), ..Self::default() }
    }

    /// Its address, if nothing else is known of it.
    pub fn unnamed(&self) -> Option<&Address> {
        self.address.as_ref().filter(|_| self.function.is_none() && self.source.is_none())
    }
}

/// A place and those that called it, innermost first. It is empty where the place is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stack(pub Arc<[Place]>);

impl Stack {
    /// A call site, and two callers. Until a stack is named it has more, as some will prove to be
    /// a library's.
    pub const SHOWN: usize = 3;
    pub const DEEPEST: usize = 16;

    pub fn shown(&self) -> &[Place] {
        &self.0[..self.0.len().min(Self::SHOWN)]
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_libraries_are_told_from_their_bindings() {
        for name in [
            "libmpi.so.40",
            "libmpi_nvidia.so.12",
            "libmpi_amd.so",
            "libmpi_ibm.so.3",
            "libmpi_gnu_123.so.12",
        ] {
            assert!(is_mpi_library(name), "{name}");
        }
        for name in
            ["libmpi_ibm_mpifh.so.3", "libmpi_gtl_cuda.so.0", "libmpi_cxx.so.40", "libmpi_utils.so"]
        {
            assert!(!is_mpi_library(name), "{name}");
        }
    }

    #[test]
    fn a_line_keeps_as_much_of_its_path_as_tells_the_file() {
        let shown =
            ["/w/app/src/solver.rs", "src/grid/mod.rs", "/w/fft/src/lib.rs", "src/lib.rs", "a.c"]
                .map(|file| SourceLine { file: file.into(), line: 7 }.to_string());
        assert_eq!(
            shown,
            ["solver.rs:7", "grid/mod.rs:7", "fft/src/lib.rs:7", "src/lib.rs:7", "a.c:7"]
        );
    }
}
