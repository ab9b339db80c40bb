//! The barriers that we add to a run: before timed phases, and under `MPISCOPE_SYNC=on`.
//!
//! Only agreed settings and the communicator decide whether one is taken, so that either all of
//! its members take it or none does.

use mpi::ffi::{MPI_Comm, PMPI_Barrier};

use super::{comm_handle::CommHandle, communicator};
use crate::state::{phase::Phase, switches::Switch};

/// A communicator on which every member has agreed on our settings.
///
/// # Safety
/// `comm` is valid or null.
unsafe fn agreed(comm: MPI_Comm) -> Option<communicator::CommunicatorRef> {
    let allowed = Phase::Parallel.is_current() && Switch::PhaseBarriers.is_on();
    // SAFETY: passed on from the caller.
    allowed
        .then(|| unsafe { communicator::inspect(comm) })
        .flatten()
        .filter(|comm| comm.is_within_world)
}

/// Takes the barrier before a timed phase, while the guard that `start_timing` gives lives.
/// Gives the communicator if it has.
pub fn before_phase<G>(
    comm: CommHandle,
    start_timing: impl FnOnce() -> G,
) -> Option<communicator::CommunicatorRef> {
    // SAFETY: the handle borrows a live communicator.
    unsafe {
        agreed(comm.raw).inspect(|_| {
            let _timing = start_timing();
            PMPI_Barrier(comm.raw);
        })
    }
}

/// How long this rank waited for the others to reach a collective.
#[cfg(intercepts)]
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub idle_ns: u64,
    pub came_last: bool,
}

/// The rank that came last waits least, and what it waits is the cost of the barrier itself. So
/// no clocks have to agree.
///
/// # Safety
/// `comm` is valid or null.
#[cfg(intercepts)]
#[cold]
pub unsafe fn before_collective(comm: MPI_Comm) -> Option<Arrival> {
    use super::{constants, error::check};

    const RANK_BITS: u32 = 24;
    const LONGEST_NS: u64 = u64::MAX >> (RANK_BITS + 1);
    // SAFETY: passed on from the caller.
    let members = unsafe { agreed(comm) }.filter(|members| !members.is_inter())?;
    let start = std::time::Instant::now();
    // SAFETY: `agreed` has inspected the communicator.
    check(unsafe { PMPI_Barrier(comm) }).ok()?;
    let waited_ns = start.elapsed().as_nanos() as u64;

    let own = ((LONGEST_NS - waited_ns.min(LONGEST_NS)) << RANK_BITS)
        | (members.rank as u64 % (1 << RANK_BITS));
    let mut last = 0_u64;
    let (from, into) = ((&raw const own).cast(), (&raw mut last).cast());
    // SAFETY: `agreed` has inspected the communicator, and both pointers are to one live u64.
    check(unsafe {
        mpi::ffi::PMPI_Allreduce(from, into, 1, constants::uint64(), constants::maximum(), comm)
    })
    .ok()?;
    let least_ns = LONGEST_NS - (last >> RANK_BITS);
    Some(Arrival {
        idle_ns: waited_ns.saturating_sub(least_ns),
        came_last: last == own && members.size > 1,
    })
}
