//! Tells the user's code from that of the standard libraries, MPI's bindings and mpiscope.

use std::path::Path;

use mpiscope_core::{measure::samples::FrameRole, profile::Place};

use crate::display::functions::brief;

const CRATES: [&str; 11] = [
    "std",
    "core",
    "alloc",
    "mpi",
    "mpi_sys",
    "mpiscope",
    "mpiscope_annotations",
    "mpiscope_core",
    "mpiscope_preload",
    "tracing",
    "tracing_core",
];
const CPP_NAMESPACES: [&str; 4] = ["std", "MPI", "boost::mpi", "__gnu_cxx"];
/// The folders of the same crates, which end in a version.
const PACKAGES: [&str; 7] = [
    "mpi",
    "mpi-sys",
    "mpiscope",
    "mpiscope-annotations",
    "mpiscope-core",
    "tracing",
    "tracing-core",
];
const FOLDERS: [&str; 10] = [
    "/library/std/src/",
    "/library/core/src/",
    "/library/alloc/src/",
    "/library/stdarch/",
    "/library/compiler-builtins/",
    "/mpi-layer/src/",
    "/include/c++/",
    "/ompi/mpi/cxx/",
    "/include/boost/mpi/",
    "/lib/gcc/",
];

pub(super) fn is_library(place: &Place, is_rust: bool) -> bool {
    let is_package = |folder: &str| {
        let versioned = |name| folder.strip_prefix(name)?.strip_prefix('-')?.chars().next();
        PACKAGES.iter().any(|name| versioned(name).is_some_and(|first| first.is_ascii_digit()))
    };
    let is_library_file = |file: &str| {
        // A user's own folder may be named after an MPI version.
        let package = file.rsplit_once("/src/").and_then(|(before, _)| before.rsplit('/').next());
        FOLDERS.iter().any(|folder| file.contains(folder))
            || file.ends_with(".rs") && package.is_some_and(is_package)
    };
    place.source.as_ref().is_some_and(|source| is_library_file(&source.file))
        || place.function.as_deref().is_some_and(|name| {
            if is_rust {
                is_library_function(name, &CRATES)
            } else {
                is_library_function(&brief(name), &CPP_NAMESPACES)
            }
        })
}

/// Whose time a sample is. Any crate from a registry is a library here, and so are the commonest by name.
pub(super) fn role_of(place: &Place, is_rust: bool) -> FrameRole {
    const OUR_CRATES: [&str; 5] = [
        "mpiscope",
        "mpiscope_analysis",
        "mpiscope_annotations",
        "mpiscope_core",
        "mpiscope_preload",
    ];
    const OUR_FOLDERS: [&str; 4] = ["analysis/src", "annotations/src", "core/src", "mpi-layer/src"];
    const COMMON_CRATES: [&str; 14] = [
        "compiler_builtins",
        "errno",
        "gimli",
        "hdrhistogram",
        "litemap",
        "rustc_hash",
        "hashbrown",
        "rayon",
        "rayon_core",
        "crossbeam_deque",
        "crossbeam_epoch",
        "crossbeam_utils",
        "parking_lot_core",
        "tracing_subscriber",
    ];
    let (name, file) = (
        place.function.as_deref().unwrap_or_default(),
        place.source.as_ref().map_or("", |it| &it.file),
    );
    let in_checkout = Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .and_then(|ours| Path::new(file).strip_prefix(ours).ok());
    let is_ours = in_checkout
        .is_some_and(|file| OUR_FOLDERS.iter().any(|folder| file.starts_with(folder)))
        || file.contains("/registry/src/") && file.contains("/mpiscope-")
        || is_mpi_function(name)
        || is_rust && name.contains("mpiscope") && is_library_function(name, &OUR_CRATES);
    let is_dependency =
        ["/registry/src/", "/rust/deps/"].iter().any(|folder| file.contains(folder))
            || is_rust && is_library_function(name, &COMMON_CRATES);
    match (is_ours, is_dependency || is_library(place, is_rust)) {
        (true, _) => FrameRole::Profiler,
        (_, true) => FrameRole::Library,
        _ => FrameRole::Code,
    }
}

fn is_mpi_function(name: &str) -> bool {
    name.starts_with("MPI_")
        && name.parse::<mpiscope_core::function::MpiFunction>().is_ok_and(|it| it.name() == name)
}

fn is_library_function(name: &str, libraries: &[&str]) -> bool {
    let is_in_library = |path: &str| {
        libraries
            .iter()
            .any(|library| path.strip_prefix(library).is_some_and(|rest| rest.starts_with("::")))
    };
    match name.strip_prefix('<').map(|rest| rest.split_once(" as ").unwrap_or((rest, ""))) {
        // The type tells whose an impl is, unless it is for any type or a primitive one.
        Some((of_type, of_trait)) if !of_type.contains("::") => is_in_library(of_trait),
        Some((of_type, of_trait)) => {
            is_in_library(of_type) && (of_trait.is_empty() || is_in_library(of_trait))
        }
        None => {
            is_in_library(name)
                || ["PMPI_", "RSMPI_", "__rust_"].iter().any(|prefix| name.starts_with(prefix))
                || is_mpi_function(name)
        }
    }
}

/// Whether it starts the program or a thread, so that nothing beyond it is the user's.
pub(super) fn is_start(place: &Place) -> bool {
    const STARTS: [&str; 2] = ["__rust_begin_short_backtrace", "std::rt::lang_start"];
    place.function.as_deref().is_some_and(|name| STARTS.iter().any(|start| name.contains(start)))
}

/// Whether a pool runs a task from here, which has nothing to do with the frames beyond.
pub(super) fn is_task_start(place: &Place) -> bool {
    place
        .function
        .as_deref()
        .is_some_and(|name| name.contains("rayon_core::job::") && name.ends_with("::execute"))
}

/// Fortran's main program is called by a `main` that the compiler writes.
pub(super) fn is_main(place: &Place) -> bool {
    matches!(place.function.as_deref(), Some("main" | "MAIN__"))
}

#[cfg(test)]
mod tests {
    use mpiscope_core::profile::SourceLine;

    use super::*;

    #[test]
    fn the_users_code_is_never_taken_for_a_librarys() {
        let of = |(function, file): (&str, &str)| {
            is_library(
                &Place {
                    function: Some(function.into()),
                    source: Some(SourceLine { file: file.into(), line: 1 }),
                    address: None,
                },
                file.ends_with(".rs") || function.contains("mpi::"),
            )
        };
        let libraries = [
            ("mpi::point_to_point::Destination::send", ""),
            ("<T as mpi::collective::Root>::broadcast_into", ""),
            ("<mpi::request::WaitGuard<D,S> as core::ops::drop::Drop>::drop", ""),
            ("send<u8>", "/deps/mpi-0.8.2/src/point_to_point.rs"),
            ("fold", "/rustc/0123/library/core/src/iter/traits/iterator.rs"),
            ("MPI::Comm::Barrier() const", ""),
            ("MPI_Send", ""),
            ("void std::for_each<int*>(int*, int*)", ""),
        ];
        let users = [
            ("<app::Grid as core::ops::drop::Drop>::drop", "src/grid.rs"),
            ("<mpi::topology::SimpleCommunicator as app::Halo>::swap", "src/halo.rs"),
            ("<[f64] as app::Dot>::dot", "src/dot.rs"),
            ("app::mpi::swap", "/w/app/src/mpi/mod.rs"),
            ("core::swap(int)", "core.cpp"),
            ("mpi_exchange", "/w/mpi-3/src/halo.c"),
            ("MPI_Exchange", "halo.c"),
            ("core_loop", "/w/mpi-tools/src/main.rs"),
        ];
        assert_eq!((libraries.map(of), users.map(of)), ([true; 8], [false; 8]));
    }
}
