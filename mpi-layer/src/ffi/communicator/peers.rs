//! Translates the ranks of a communicator into world ranks, once a message first needs a peer.

use std::{ffi::c_int, sync::atomic::Ordering::Relaxed};

use mpi::ffi::{MPI_Comm, PMPI_Comm_group};
use mpiscope_core::profile::Rank;

use super::{
    group::Group,
    learning::inspect,
    record::CommunicatorRef,
    table::{STRIDES, find, known},
};
use crate::ffi::{constants, handles::Handle};

/// Finds or learns a communicator, and makes it ready to tell its peers' world ranks.
///
/// # Safety
/// As for [`inspect`].
#[inline(never)]
pub unsafe fn with_peers(comm: MPI_Comm) -> Option<CommunicatorRef> {
    // SAFETY: passed on from the caller, and a null communicator gets no further.
    let found = unsafe {
        let found = inspect(comm)?;
        if found.peer_group().is_none() {
            let _ = found.groups.local.set(Group::translate(comm, PMPI_Comm_group, c_int::MAX)?);
        }
        found
    };
    if comm != constants::comm_world() && STRIDES.is_free(comm.key()) {
        let spacing = match found.peer_group()? {
            &Group::Strided { first, stride, .. } => [first, stride],
            Group::Listed(_) => [0, 0],
        };
        let _changing = known();
        STRIDES.claim(comm.key(), |kept| {
            kept.iter().zip(spacing).for_each(|(kept, value)| kept.store(value, Relaxed))
        });
    }
    Some(found)
}

/// Lets a call that is about to wait on `comm` name its peer. Any handle will do.
#[inline]
pub fn prepare_peers(comm: MPI_Comm) {
    #[inline(never)]
    fn of_other(comm: MPI_Comm) {
        if STRIDES.get(comm.key()).is_none() && find(comm).is_some() {
            // SAFETY: a communicator is valid for as long as it is in the table.
            unsafe { with_peers(comm) };
        }
    }
    if comm != constants::comm_world() {
        of_other(comm);
    }
}

/// The world rank of a peer. For most communicators it takes no lock.
///
/// # Safety
/// A call has just accepted `comm`, and `peer` is one of its ranks or a sentinel.
#[inline]
pub unsafe fn world_rank(comm: MPI_Comm, peer: c_int) -> Option<Rank> {
    #[inline(never)]
    unsafe fn in_other(comm: MPI_Comm, peer: c_int) -> Option<Rank> {
        match STRIDES.get(comm.key()).map(|kept| kept.each_ref().map(|value| value.load(Relaxed))) {
            Some([first, stride]) if stride != 0 => {
                Some(Rank(first.wrapping_add(stride.wrapping_mul(peer)) as u32))
            }
            // SAFETY: passed on from the caller.
            _ => unsafe { with_peers(comm) }?.world_rank(peer),
        }
    }
    let rank = Rank(peer.try_into().ok()?);
    // SAFETY: passed on from the caller.
    if comm == constants::comm_world() { Some(rank) } else { unsafe { in_other(comm, peer) } }
}
