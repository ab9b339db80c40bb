//! The bytes of each kind of collective: the buffers that are significant on this rank, its own
//! block included, and the same with `MPI_IN_PLACE` as without.

use std::{
    cell::Cell,
    ffi::{c_int, c_void},
    iter,
};

use mpi::ffi::*;
use mpiscope_core::profile::Bytes;

use super::{
    arguments::{Blocks, TypedCount},
    blocks::BlockSink,
    neighbours::Neighbours,
};
use crate::ffi::{
    communicator::{self, Communicator},
    constants,
};

/// The communicator of a collective call that has succeeded.
///
/// Every method is unsafe for one reason: its arguments must be those of that call.
pub struct CollectiveCall<'a> {
    pub comm: &'a Communicator,
    pub raw: MPI_Comm,
    pub sink: &'a BlockSink<'a>,
    /// Set if this rank turns out to be the root.
    pub is_root: &'a Cell<bool>,
}

/// This rank's part in a collective with a root (MPI 4.0, section 6.2.2).
enum RootedRole {
    /// The root, which also has a block of its own.
    Root,
    /// The root of an intercommunicator, which serves only the other group.
    RemoteRoot,
    Member,
    /// In the group of a remote root.
    Bystander,
}

fn both(incoming: u64, outgoing: u64) -> Bytes {
    Bytes { incoming, outgoing }
}

#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "each body only sizes the arguments that its caller vouches for"
)]
impl CollectiveCall<'_> {
    fn part(&self, root: c_int) -> RootedRole {
        let part = match self.comm.is_inter() {
            false if root == self.comm.rank => RootedRole::Root,
            true if root == constants::root() => RootedRole::RemoteRoot,
            true if root == constants::proc_null() => RootedRole::Bystander,
            _ => RootedRole::Member,
        };
        self.is_root.set(matches!(part, RootedRole::Root | RootedRole::RemoteRoot));
        part
    }

    unsafe fn all(&self, blocks: Blocks) -> u64 {
        blocks.bytes(0..self.comm.peers())
    }

    /// Books blocks, each with its sender's rank in the communicator and its bytes. Empty ones are left out.
    unsafe fn book(&self, blocks: &mut dyn Iterator<Item = (c_int, u64)>) {
        let mut blocks = blocks.filter(|&(_, bytes)| bytes > 0).peekable();
        if let Some(comm) = blocks.peek().and_then(|_| communicator::with_peers(self.raw)) {
            self.sink
                .add(&mut blocks.filter_map(|(from, bytes)| Some((comm.world_rank(from)?, bytes))));
        }
    }

    /// Books the blocks with these indices to these ranks, and gives their bytes.
    unsafe fn by_sender(
        &self,
        blocks: Blocks,
        senders: &mut dyn Iterator<Item = (c_int, c_int)>,
    ) -> u64 {
        let (mut size_of, mut all) = (blocks.sizes(), 0_u64);
        let mut sized = senders
            .map(|(index, from)| (from, size_of(index)))
            .inspect(|&(_, bytes)| all = all.saturating_add(bytes));
        self.book(&mut sized);
        sized.for_each(drop);
        all
    }

    unsafe fn received_from_all(&self, blocks: Blocks) -> u64 {
        match blocks.vary() {
            true => self.by_sender(blocks, &mut (0..self.comm.peers()).map(|rank| (rank, rank))),
            false => self.all(blocks),
        }
    }

    /// This rank's own block, which `MPI_IN_PLACE` leaves among the others.
    unsafe fn own(&self, buffer: *mut c_void, block: TypedCount, among: Blocks) -> u64 {
        if buffer == constants::in_place() {
            among.bytes(iter::once(self.comm.rank))
        } else {
            block.bytes()
        }
    }

    pub unsafe fn nothing(&self) -> Bytes {
        Bytes::NONE
    }

    pub unsafe fn bcast(&self, buffer: TypedCount, root: c_int) -> Bytes {
        match self.part(root) {
            RootedRole::Root | RootedRole::RemoteRoot => Bytes::outgoing(buffer.bytes()),
            RootedRole::Member => Bytes::incoming(buffer.bytes()),
            RootedRole::Bystander => Bytes::NONE,
        }
    }

    pub unsafe fn gather(
        &self,
        send_buffer: *mut c_void,
        send: TypedCount,
        receive: Blocks,
        root: c_int,
    ) -> Bytes {
        match self.part(root) {
            RootedRole::Root => self.allgather(send_buffer, send, receive),
            RootedRole::RemoteRoot => Bytes::incoming(self.received_from_all(receive)),
            RootedRole::Member => Bytes::outgoing(send.bytes()),
            RootedRole::Bystander => Bytes::NONE,
        }
    }

    pub unsafe fn scatter(
        &self,
        send: Blocks,
        receive_buffer: *mut c_void,
        receive: TypedCount,
        root: c_int,
    ) -> Bytes {
        let bytes = match self.part(root) {
            RootedRole::Root => both(self.own(receive_buffer, receive, send), self.all(send)),
            RootedRole::RemoteRoot => Bytes::outgoing(self.all(send)),
            RootedRole::Member => Bytes::incoming(receive.bytes()),
            RootedRole::Bystander => Bytes::NONE,
        };
        if send.vary() {
            self.book(&mut iter::once((root, bytes.incoming)));
        }
        bytes
    }

    pub unsafe fn allgather(
        &self,
        send_buffer: *mut c_void,
        send: TypedCount,
        receive: Blocks,
    ) -> Bytes {
        both(self.received_from_all(receive), self.own(send_buffer, send, receive))
    }

    pub unsafe fn alltoall(
        &self,
        send_buffer: *mut c_void,
        send: Blocks,
        receive: Blocks,
    ) -> Bytes {
        let incoming = self.received_from_all(receive);
        both(incoming, if send_buffer == constants::in_place() { incoming } else { self.all(send) })
    }

    pub unsafe fn reduce(&self, values: TypedCount, root: c_int) -> Bytes {
        match self.part(root) {
            RootedRole::Root => self.allreduce(values),
            RootedRole::RemoteRoot => Bytes::incoming(values.bytes()),
            RootedRole::Member => Bytes::outgoing(values.bytes()),
            RootedRole::Bystander => Bytes::NONE,
        }
    }

    pub unsafe fn allreduce(&self, values: TypedCount) -> Bytes {
        let bytes = values.bytes();
        both(bytes, bytes)
    }

    /// Rank 0 gets no result.
    pub unsafe fn exscan(&self, values: TypedCount) -> Bytes {
        let bytes = values.bytes();
        both(if self.comm.rank == 0 { 0 } else { bytes }, bytes)
    }

    /// Its counts are those of the local group, also on an intercommunicator.
    pub unsafe fn reduce_scatter(&self, results: Blocks) -> Bytes {
        both(results.bytes(iter::once(self.comm.rank)), results.bytes(0..self.comm.size))
    }

    pub unsafe fn neighbor_allgather(&self, send: TypedCount, receive: Blocks) -> Bytes {
        let neighbours = Neighbours::of(self.raw, self.comm.rank);
        let outgoing = neighbours.destinations().next().map_or(0, |_| send.bytes());
        both(self.by_sender(receive, &mut neighbours.sources()), outgoing)
    }

    pub unsafe fn neighbor_alltoall(&self, send: Blocks, receive: Blocks) -> Bytes {
        let neighbours = Neighbours::of(self.raw, self.comm.rank);
        both(
            self.by_sender(receive, &mut neighbours.sources()),
            send.bytes(neighbours.destinations()),
        )
    }
}
