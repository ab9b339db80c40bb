//! Lets a harness that knows nothing of MPI, such as criterion, time a routine on all ranks.

use std::{
    hint::black_box,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use mpi::{collective::SystemOperation, ffi, topology::SimpleCommunicator, traits::*};
use mpiscope_compare::harness::FAILURE;

use super::bencher::nanoseconds;
use crate::{
    api::comm::{AsComm, Comm},
    ffi::abort::expect_success,
};

/// Sent in place of a number of iterations.
const DISMISSED: u64 = u64::MAX;

/// Runs `lead` on rank 0 of `communicator`, while the other ranks follow its orders. Collective.
///
/// `lead` gets a function that runs `routine` a given number of times on all ranks, and returns
/// the slowest rank's time: just what criterion's `iter_custom` takes. As rank 0 alone chooses the
/// numbers, the ranks can't disagree and deadlock. A panic on any rank aborts the job.
///
/// ```no_run
/// use mpi::traits::*;
///
/// let universe = mpi::initialize().unwrap();
/// let world = universe.world();
/// mpiscope::bench::lockstep(&world, || world.barrier(), |time| {
///     // With criterion: criterion.bench_function("barrier", |b| b.iter_custom(&mut *time));
///     println!("{:?} each", time(1000) / 1000);
/// });
/// ```
pub fn lockstep<T, Version>(
    communicator: &impl AsComm<Version>,
    mut routine: impl FnMut() -> T,
    lead: impl FnOnce(&mut dyn FnMut(u64) -> Duration),
) {
    let own = duplicate(communicator.as_comm());
    let mut obey = |mut iterations: u64| {
        own.process_at_rank(0).broadcast_into(&mut iterations);
        (iterations != DISMISSED).then(|| {
            own.barrier();
            let start = Instant::now();
            (0..iterations).for_each(|_| drop(black_box(routine())));
            let (elapsed_ns, mut slowest_ns) = (nanoseconds(start.elapsed()), 0);
            own.all_reduce_into(&elapsed_ns, &mut slowest_ns, SystemOperation::max());
            Duration::from_nanos(slowest_ns)
        })
    };
    let finished = catch_unwind(AssertUnwindSafe(|| {
        if own.rank() == 0 {
            lead(&mut |iterations| obey(iterations.min(DISMISSED - 1)).unwrap_or_default());
        }
        while obey(DISMISSED).is_some() {}
    }));
    if finished.is_err() {
        own.abort(FAILURE.into());
    }
}

fn duplicate(comm: Comm) -> SimpleCommunicator {
    let mut raw = comm.handle().raw;
    // SAFETY: the view borrows a live communicator, and the copy has no other owner.
    unsafe {
        expect_success("MPI_Comm_dup", ffi::MPI_Comm_dup(raw, &mut raw));
        SimpleCommunicator::from_raw(raw)
    }
}
