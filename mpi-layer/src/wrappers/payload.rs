//! The bytes of each kind of collective: the buffers that are significant on this rank, its own
//! block included, and the same with `MPI_IN_PLACE` as without.

use std::{
    cell::LazyCell,
    ffi::{c_int, c_void},
    iter,
};

use mpi::ffi::*;
use mpiscope_core::profile::Bytes;

use super::{
    arguments::{PeerBlocks, TransferMode, TypedCount},
    blocks::BlockSink,
    booking::Booker,
    neighbours::Neighbours,
};
use crate::ffi::{communicator::Communicator, constants};

/// A collective's buffers, as the function table groups them. A pointer is to the buffer that may
/// be `MPI_IN_PLACE`, and a number is the root.
#[derive(Clone, Copy)]
pub enum CollectiveBuffers {
    Barrier,
    Bcast(TypedCount, c_int),
    Gather(*mut c_void, TypedCount, PeerBlocks, c_int),
    Scatter(PeerBlocks, *mut c_void, TypedCount, c_int),
    Allgather(*mut c_void, TypedCount, PeerBlocks),
    Alltoall(*mut c_void, PeerBlocks, PeerBlocks),
    Reduce(TypedCount, c_int),
    Allreduce(TypedCount),
    Exscan(TypedCount),
    ReduceScatter(PeerBlocks),
    NeighborAllgather(TypedCount, PeerBlocks),
    NeighborAlltoall(PeerBlocks, PeerBlocks),
}

impl CollectiveBuffers {
    pub fn are_of_neighbours(self) -> bool {
        matches!(self, Self::NeighborAllgather(..) | Self::NeighborAlltoall(..))
    }

    pub fn has_root_here(self, comm: &Communicator) -> bool {
        let (Self::Bcast(.., root)
        | Self::Gather(.., root)
        | Self::Scatter(.., root)
        | Self::Reduce(.., root)) = self
        else {
            return false;
        };
        matches!(RootedRole::of(comm, root), RootedRole::Root | RootedRole::RemoteRoot)
    }
}

/// A collective call that has succeeded.
///
/// Every method is unsafe for one reason: its arguments must be those of that call.
pub struct CollectiveCall<'a> {
    pub comm: &'a Communicator,
    pub raw: MPI_Comm,
    pub booker: Booker<'a>,
    pub mode: TransferMode,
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

impl RootedRole {
    fn of(comm: &Communicator, root: c_int) -> Self {
        match comm.is_inter() {
            false if root == comm.rank => Self::Root,
            true if root == constants::root() => Self::RemoteRoot,
            true if root == constants::proc_null() => Self::Bystander,
            _ => Self::Member,
        }
    }
}

fn each_way(bytes: u64) -> Bytes {
    both(bytes, bytes)
}

fn both(incoming: u64, outgoing: u64) -> Bytes {
    Bytes { incoming, outgoing }
}

#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "each body only sizes the arguments that its caller vouches for"
)]
impl CollectiveCall<'_> {
    /// Also books each block that has come to its sender, where the blocks differ by peer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn bytes(self, buffers: CollectiveBuffers) -> Bytes {
        use {CollectiveBuffers::*, RootedRole::*};
        let role = |root| RootedRole::of(self.comm, root);
        match buffers {
            Barrier => Bytes::NONE,
            Bcast(buffer, root) => match role(root) {
                Root | RemoteRoot => Bytes::outgoing(buffer.bytes()),
                Member => Bytes::incoming(buffer.bytes()),
                Bystander => Bytes::NONE,
            },
            Gather(own, send, receive, root) => match role(root) {
                Root => both(self.received_from_all(receive), self.own(own, send, receive)),
                RemoteRoot => Bytes::incoming(self.received_from_all(receive)),
                Member => Bytes::outgoing(send.bytes()),
                Bystander => Bytes::NONE,
            },
            Scatter(send, own, receive, root) => {
                let bytes = match role(root) {
                    Root => both(self.own(own, receive, send), self.all(send)),
                    RemoteRoot => Bytes::outgoing(self.all(send)),
                    Member => Bytes::incoming(receive.bytes()),
                    Bystander => Bytes::NONE,
                };
                if send.vary()
                    && bytes.incoming > 0
                    && let Some(sink) = BlockSink::new(self.booker, self.raw, self.mode)
                {
                    sink.add(root, bytes.incoming);
                }
                bytes
            }
            Allgather(own, send, receive) => {
                both(self.received_from_all(receive), self.own(own, send, receive))
            }
            Alltoall(own, send, receive) => {
                let incoming = self.received_from_all(receive);
                both(incoming, if own == constants::in_place() { incoming } else { self.all(send) })
            }
            Reduce(values, root) => match role(root) {
                Root => each_way(values.bytes()),
                RemoteRoot => Bytes::incoming(values.bytes()),
                Member => Bytes::outgoing(values.bytes()),
                Bystander => Bytes::NONE,
            },
            // Rank 0 gets no result.
            Exscan(values) if self.comm.rank == 0 => Bytes::outgoing(values.bytes()),
            Allreduce(values) | Exscan(values) => each_way(values.bytes()),
            // Its counts are those of the local group, also on an intercommunicator.
            ReduceScatter(results) => {
                both(results.bytes(iter::once(self.comm.rank)), results.bytes(0..self.comm.size))
            }
            NeighborAllgather(send, receive) => {
                let neighbours = Neighbours::of(self.raw, self.comm.rank);
                let outgoing = neighbours.destinations().next().map_or(0, |_| send.bytes());
                both(self.by_sender(receive, &mut neighbours.sources()), outgoing)
            }
            NeighborAlltoall(send, receive) => {
                let neighbours = Neighbours::of(self.raw, self.comm.rank);
                let outgoing = send.bytes(neighbours.destinations());
                both(self.by_sender(receive, &mut neighbours.sources()), outgoing)
            }
        }
    }

    unsafe fn all(&self, blocks: PeerBlocks) -> u64 {
        blocks.bytes(0..self.comm.peers())
    }

    /// Books each block that is not empty to its sender, and gives the bytes of all. `senders` has each
    /// block's index, and its sender's rank in the communicator.
    unsafe fn by_sender(
        &self,
        blocks: PeerBlocks,
        senders: &mut dyn Iterator<Item = (c_int, c_int)>,
    ) -> u64 {
        let (mut size_of, mut all) = (blocks.sizes(), 0_u64);
        let sink = LazyCell::new(|| BlockSink::new(self.booker, self.raw, self.mode));
        for (index, from) in senders {
            let bytes = size_of(index);
            all = all.saturating_add(bytes);
            if bytes > 0
                && let Some(sink) = &*sink
            {
                sink.add(from, bytes);
            }
        }
        all
    }

    unsafe fn received_from_all(&self, blocks: PeerBlocks) -> u64 {
        match blocks.vary() {
            true => self.by_sender(blocks, &mut (0..self.comm.peers()).map(|rank| (rank, rank))),
            false => self.all(blocks),
        }
    }

    /// This rank's own block, which `MPI_IN_PLACE` leaves among the others.
    unsafe fn own(&self, buffer: *mut c_void, block: TypedCount, among: PeerBlocks) -> u64 {
        if buffer == constants::in_place() {
            among.bytes(iter::once(self.comm.rank))
        } else {
            block.bytes()
        }
    }
}
