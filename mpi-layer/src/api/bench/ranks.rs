//! The harness's own use of MPI. Recording is paused meanwhile, so none of it shows in a profile.

use std::time::Duration;

#[cfg(feature = "mpi")]
use mpi::{collective::SystemOperation, traits::*};
use mpiscope_compare::harness::Fallible;
use mpiscope_core::profile::Profile;

use crate::{
    api::{builder::Builder, comm::Comm, control::pause, flush::aggregate, guard::Guard},
    state::settings::Report,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Threading(#[cfg(feature = "mpi")] pub Option<mpi::Threading>);

/// All ranks of the job, or the only one of a build without MPI. Dropping it ends MPI.
pub struct Ranks {
    #[cfg(feature = "mpi")]
    private: mpi::topology::SimpleCommunicator,
    #[cfg(feature = "mpi")]
    _universe: mpi::environment::Universe,
    _profile: Guard,
}

#[cfg_attr(not(feature = "mpi"), allow(unused_variables))]
impl Ranks {
    /// A sample disturbs the iteration that it falls in, so they are taken only to explain.
    pub fn profiler(samples_stacks: bool) -> Builder {
        let quiet = Builder::default().sample(false).report(Report::None).no_directory();
        if samples_stacks { quiet.sample_every(Duration::from_millis(1)) } else { quiet }
    }

    pub fn start(threading: Threading, profiler: Builder) -> Fallible<Self> {
        let profile = profiler.init();
        #[cfg(feature = "mpi")]
        let (universe, _) =
            mpi::initialize_with_threading(threading.0.unwrap_or(mpi::Threading::Funneled))
                .ok_or("MPI has started already: leave that to the harness")?;
        pause();
        Ok(Self {
            #[cfg(feature = "mpi")]
            private: universe.world().duplicate(),
            #[cfg(feature = "mpi")]
            _universe: universe,
            _profile: profile,
        })
    }

    pub fn rank(&self) -> u32 {
        Comm::world().rank()
    }

    pub fn size(&self) -> u32 {
        Comm::world().size()
    }

    pub fn ensure_size(&self, wanted: u32, title: &str) -> Fallible {
        let size = self.size();
        let problem = format!(
            "{title} found itself in a job of {size}. Does the launcher belong to the MPI that it was built \
             with? See --launcher and MPISCOPE_LAUNCHER"
        );
        if size == wanted { Ok(()) } else { Err(problem.into()) }
    }

    pub fn barrier(&self) {
        #[cfg(feature = "mpi")]
        self.private.barrier();
    }

    /// The greatest of each value over all ranks.
    pub fn greatest(&self, values: &[u64]) -> Vec<u64> {
        #[cfg_attr(not(feature = "mpi"), allow(unused_mut))]
        let mut greatest = values.to_vec();
        #[cfg(feature = "mpi")]
        self.private.all_reduce_into(values, &mut greatest[..], SystemOperation::max());
        greatest
    }

    /// Rank 0 gets the bytes of all ranks, in order, and the others get none.
    pub fn gather(&self, own: Vec<u8>) -> Vec<Vec<u8>> {
        #[cfg(feature = "mpi")]
        if self.rank() > 0 {
            self.private.process_at_rank(0).send(&own[..]);
            return Vec::new();
        }
        #[cfg_attr(not(feature = "mpi"), allow(unused_mut))]
        let mut all = vec![own];
        #[cfg(feature = "mpi")]
        all.extend(
            (1..self.private.size()).map(|rank| self.private.process_at_rank(rank).receive_vec().0),
        );
        all
    }

    /// Collective. Rank 0 gets what all have recorded since the last reset.
    pub fn profile(&self) -> Fallible<Option<Profile>> {
        let profile = aggregate(&Comm::world())?.map(|profile| profile.0);
        match profile.filter(|profile| profile.ranks.count() == self.size()) {
            None if self.rank() == 0 => {
                Err("benchmarks need the profiler: unset MPISCOPE, and build without `off`".into())
            }
            profile => Ok(profile),
        }
    }
}
