//! What the features and libraries of this build let the harness do.

use mpiscope_compare::harness::{Fallible, Target, counting::INSTALL_VALGRIND};

pub fn this_target() -> Fallible<Target> {
    // MPI answers this without being started.
    #[cfg(feature = "mpi")]
    let library = Some(mpi::environment::library_version().unwrap_or_default());
    #[cfg(not(feature = "mpi"))]
    let library = None;
    Ok(Target::current(library, counting_obstacle())?)
}

fn counting_obstacle() -> Option<String> {
    let obstacle = if cfg!(not(target_os = "linux")) {
        "works only on Linux".into()
    } else if cfg!(all(feature = "mpi", not(intercepts))) {
        "needs mpiscope's feature `intercept`, to leave MPI's spinning out".into()
    } else if cfg!(not(any(feature = "mpi", feature = "instructions"))) {
        "needs mpiscope's feature `instructions` in a build without MPI".into()
    } else if !crabgrind::VALGRIND_AVAILABLE {
        format!(
            "needs valgrind's headers when the benchmark is built: {INSTALL_VALGRIND}, and run \
             `cargo clean --release -p crabgrind`"
        )
    } else {
        return None;
    };
    Some(obstacle)
}
