//! The bytes of each kind of collective: the buffers that are significant on this rank, its own
//! block included, and the same with `MPI_IN_PLACE` as without.

use std::{
    ffi::{c_int, c_void},
    iter,
};

use mpi::ffi::*;
use mpiscope_core::profile::Bytes;

use super::arguments::{Blocks, TypedCount};
use crate::ffi::{communicator::Communicator, constants};

/// The communicator of a collective call that has succeeded.
///
/// Every method is unsafe for one reason: its arguments must be those of that call.
pub struct CollectiveCall<'a> {
    pub comm: &'a Communicator,
    pub raw: MPI_Comm,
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
        match self.comm.is_inter() {
            false if root == self.comm.rank => RootedRole::Root,
            true if root == constants::root() => RootedRole::RemoteRoot,
            true if root == constants::proc_null() => RootedRole::Bystander,
            _ => RootedRole::Member,
        }
    }

    unsafe fn all(&self, blocks: Blocks) -> u64 {
        blocks.bytes(0..self.comm.peers())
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
            RootedRole::RemoteRoot => Bytes::incoming(self.all(receive)),
            RootedRole::Member => Bytes::outgoing(send.bytes()),
            RootedRole::Bystander => Bytes::NONE,
        }
    }

    /// A gather, the other way round.
    pub unsafe fn scatter(
        &self,
        send: Blocks,
        receive_buffer: *mut c_void,
        receive: TypedCount,
        root: c_int,
    ) -> Bytes {
        let Bytes { incoming, outgoing } = self.gather(receive_buffer, receive, send, root);
        both(outgoing, incoming)
    }

    pub unsafe fn allgather(
        &self,
        send_buffer: *mut c_void,
        send: TypedCount,
        receive: Blocks,
    ) -> Bytes {
        both(self.all(receive), self.own(send_buffer, send, receive))
    }

    pub unsafe fn alltoall(
        &self,
        send_buffer: *mut c_void,
        send: Blocks,
        receive: Blocks,
    ) -> Bytes {
        let incoming = self.all(receive);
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
        let (sources, destinations) = self.neighbours();
        both(
            receive.bytes(sources.into_iter()),
            if destinations.is_empty() { 0 } else { send.bytes() },
        )
    }

    pub unsafe fn neighbor_alltoall(&self, send: Blocks, receive: Blocks) -> Bytes {
        let (sources, destinations) = self.neighbours();
        both(receive.bytes(sources.into_iter()), send.bytes(destinations.into_iter()))
    }

    /// The indices of the blocks that come from and go to a real rank (MPI 4.0, section 8.6).
    unsafe fn neighbours(&self) -> (Vec<c_int>, Vec<c_int>) {
        let (mut topology, mut count) = (0, 0);
        PMPI_Topo_test(self.raw, &mut topology);
        let (sources, destinations) = if topology == constants::cartesian() {
            PMPI_Cartdim_get(self.raw, &mut count);
            let shift = |dimension| {
                let (mut below, mut above) = (0, 0);
                PMPI_Cart_shift(self.raw, dimension, 1, &mut below, &mut above);
                [below, above]
            };
            let ranks: Vec<c_int> = (0..count).flat_map(shift).collect();
            (ranks.clone(), ranks)
        } else if topology == constants::graph() {
            PMPI_Graph_neighbors_count(self.raw, self.comm.rank, &mut count);
            (vec![0; count as usize], vec![0; count as usize])
        } else if topology == constants::distributed_graph() {
            let (mut ins, mut outs) = (0, 0);
            PMPI_Dist_graph_neighbors_count(self.raw, &mut ins, &mut outs, &mut count);
            // One spare entry each, so that no pointer dangles.
            let [mut sources, mut in_weights, mut destinations, mut out_weights] =
                [ins, ins, outs, outs].map(|degree| vec![0; degree as usize + 1]);
            let (from, to) = (sources.as_mut_ptr(), destinations.as_mut_ptr());
            PMPI_Dist_graph_neighbors(
                self.raw,
                ins,
                from,
                in_weights.as_mut_ptr(),
                outs,
                to,
                out_weights.as_mut_ptr(),
            );
            sources.pop();
            destinations.pop();
            (sources, destinations)
        } else {
            (Vec::new(), Vec::new())
        };
        let real = |ranks: Vec<c_int>| {
            (0..)
                .zip(ranks)
                .filter(|&(_, rank)| rank != constants::proc_null())
                .map(|(index, _)| index)
                .collect()
        };
        (real(sources), real(destinations))
    }
}
