//! What an MPI call adds to the trace once it has returned.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[cfg(intercepts)]
use mpiscope_core::{
    measure::trace::{Channel, Message},
    profile::CommunicatorId,
};
use mpiscope_core::{
    measure::trace::{Collective, Event, PostNumber, is_tracing},
    run::Writer,
};

#[cfg(intercepts)]
use super::sequences::{self, ChannelEnd};
use crate::ffi::communicator::Communicator;

/// What a request keeps for the call that will complete it.
#[cfg(intercepts)]
#[derive(Clone, Copy, Debug)]
pub struct TracedPost {
    /// `None` if no event has told of its start.
    post: Option<std::num::NonZeroU64>,
    /// The communicator itself may be freed by then.
    pub communicator: CommunicatorId,
}

#[cfg(intercepts)]
impl TracedPost {
    pub const NONE: Self = Self { post: None, communicator: CommunicatorId::WORLD };

    pub fn new(post: Option<PostNumber>, communicator: CommunicatorId) -> Self {
        Self { post: post.and_then(|post| post.0.try_into().ok()), communicator }
    }

    pub fn post(self) -> Option<PostNumber> {
        self.post.map(|post| PostNumber(post.get()))
    }
}

/// Exists only while there is a trace.
#[derive(Clone, Copy)]
pub struct Tracer<'a>(&'a Writer);

fn next_post() -> PostNumber {
    static POSTED: AtomicU64 = AtomicU64::new(0);
    PostNumber(POSTED.fetch_add(1, Relaxed) + 1)
}

impl<'a> Tracer<'a> {
    #[inline]
    pub fn of(writer: &'a Writer) -> Option<Self> {
        is_tracing().then_some(Self(writer))
    }

    /// For the barrier before a phase, which all members take.
    pub fn own_barrier(self, comm: &Communicator) {
        self.collective(comm, comm.count_collective(), true, false, 0);
    }

    pub fn collective(
        self,
        comm: &Communicator,
        sequence: u64,
        is_blocking: bool,
        is_root: bool,
        bytes: u64,
    ) -> PostNumber {
        let (post, communicator) = (next_post(), comm.lineage.id);
        let (members, own_rank) = (comm.members(), comm.rank as u32);
        self.write(Event::Collective(Collective {
            post,
            is_blocking,
            communicator,
            sequence,
            members,
            own_rank,
            is_root,
            bytes,
        }));
        post
    }
}

#[cfg(intercepts)]
impl Tracer<'_> {
    pub fn send(self, channel: Channel, bytes: u64, is_blocking: bool) -> PostNumber {
        let (post, sequence) = (next_post(), sequences::take(channel, ChannelEnd::Sent));
        self.write(Event::Send(Message { post, is_blocking, channel, sequence, bytes }));
        post
    }

    pub fn post_receive(self) -> PostNumber {
        let post = next_post();
        self.write(Event::ReceivePosted(post));
        post
    }

    /// `posted` is `None` for a blocking receive.
    pub fn received(self, posted: Option<PostNumber>, channel: Channel, bytes: u64) {
        let (post, sequence) =
            (posted.unwrap_or_else(next_post), sequences::take(channel, ChannelEnd::Received));
        self.write(Event::Received(Message {
            post,
            is_blocking: posted.is_none(),
            channel,
            sequence,
            bytes,
        }));
    }

    pub fn probed(self, channel: Channel, bytes: u64) {
        let (post, sequence) = (next_post(), sequences::peek(channel));
        self.write(Event::Probed(Message { post, is_blocking: true, channel, sequence, bytes }));
    }

    pub fn completed(self, post: PostNumber) {
        self.write(Event::Completed(post));
    }

    fn write(self, event: Event) {
        self.0.measurements().trace.write(self.0, event);
    }
}
