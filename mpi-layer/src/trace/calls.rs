//! What an MPI call adds to the trace once it has returned.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mpiscope_core::{
    measure::trace::{Collective, Event, PostNumber, is_tracing},
    run::Writer,
};

use crate::ffi::communicator::Communicator;

/// Exists only while there is a trace.
#[derive(Clone, Copy)]
pub struct Tracer<'a>(&'a Writer);

/// Numbers the start of a transfer, so that the event of its end can refer to it.
pub fn next_post() -> PostNumber {
    static POSTED: AtomicU64 = AtomicU64::new(0);
    PostNumber(POSTED.fetch_add(1, Relaxed) + 1)
}

impl<'a> Tracer<'a> {
    #[inline]
    pub fn of(writer: &'a Writer) -> Option<Self> {
        is_tracing().then_some(Self(writer))
    }

    pub fn write(self, event: Event) {
        self.0.measurements().trace.write(self.0, event);
    }

    /// For the barrier before a phase, which all members take.
    pub fn own_barrier(self, comm: &Communicator) {
        self.collective(member_of(comm, comm.count_collective()));
    }

    /// Gives it a post of its own.
    pub fn collective(self, collective: Collective) -> PostNumber {
        let post = next_post();
        self.write(Event::Collective(Collective { post, ..collective }));
        post
    }
}

/// This rank's part in a blocking collective without a root or data, and as yet without a post.
pub fn member_of(comm: &Communicator, sequence: u64) -> Collective {
    Collective {
        post: PostNumber::default(),
        is_blocking: true,
        communicator: comm.lineage.id,
        series: None,
        sequence,
        members: comm.members(),
        own_rank: comm.rank as u32,
        is_root: false,
        bytes: 0,
    }
}
