//! Starts MPI in a program that also builds without it.

use std::{fmt, marker::PhantomData};

use super::comm::Comm;

/// Keeps MPI running until it drops. In the serial build it does nothing.
///
/// A program that always has MPI can go on using `mpi::initialize()`.
///
/// ```no_run
/// let _profile = mpiscope::init();
/// let universe = mpiscope::Universe::start();
/// println!("rank {} of {}", universe.world().rank(), universe.world().size());
/// ```
#[must_use = "MPI ends when this drops; bind it, as in `let universe = ...`"]
pub struct Universe {
    #[cfg(feature = "mpi")]
    _mpi: Option<mpi::environment::Universe>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Universe {
    /// Starts MPI, for calls from this thread alone. If MPI is already running, it is left to
    /// whoever started it.
    pub fn start() -> Self {
        Self {
            #[cfg(feature = "mpi")]
            _mpi: mpi::initialize_with_threading(mpi::Threading::Funneled).map(|(mpi, _)| mpi),
            _stays_on_its_thread: PhantomData,
        }
    }

    /// All ranks of the job.
    pub fn world(&self) -> Comm<'_> {
        Comm::world()
    }
}

impl fmt::Debug for Universe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Universe").finish_non_exhaustive()
    }
}
