//! Asks MPI about a communicator that is new to us, and enters it in the table.

use std::{
    ffi::c_int,
    hash::BuildHasher,
    ptr,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use mpi::ffi::*;
use rustc_hash::FxBuildHasher;

use super::{
    group::Group,
    lineage::{Descent, Lineage},
    numbers,
    record::{Communicator, CommunicatorRef, Groups},
    table::{find, known},
};
use crate::ffi::{constants, error::check, handles::Handle};

/// Finds a communicator, or else learns it.
///
/// # Safety
/// MPI is running, and `comm` is valid or null.
#[inline]
pub unsafe fn inspect(comm: MPI_Comm) -> Option<CommunicatorRef> {
    // SAFETY: passed on from the caller.
    find(comm).or_else(|| unsafe { learn(comm, None) })
}

/// Learns a communicator that only its own members have made. Threads may make several of the same
/// members at once, in any order, and then only the `tag` of their calls tells which is which.
///
/// # Safety
/// As for [`inspect`].
pub unsafe fn inspect_tagged(comm: MPI_Comm, tag: u64) -> Option<CommunicatorRef> {
    // SAFETY: passed on from the caller.
    find(comm).or_else(|| unsafe { learn(comm, Some(tag)) })
}

/// Learns a new communicator from its parent, which numbers it alike on all its members.
///
/// # Safety
/// A call has just made `comm`, or null, of `parent`.
pub unsafe fn inherit(
    comm: MPI_Comm,
    parent: MPI_Comm,
    descent: Descent,
) -> Option<CommunicatorRef> {
    // SAFETY: passed on from the caller, and a null communicator is not inspected.
    unsafe {
        let parent = inspect(parent)?;
        let serial = parent.offspring.fetch_add(1, Relaxed);
        match descent {
            _ if comm == constants::comm_null() => None,
            Descent::Duplicate => {
                register(comm, parent.lineage.child(descent, serial, None), parent.groups.clone())
            }
            _ if parent.is_inter() || !parent.is_within_world => inspect(comm),
            _ => {
                let first = Group::translate(comm, PMPI_Comm_group, 1)?;
                register(comm, parent.lineage.child(descent, serial, Some(&first)), Arc::default())
            }
        }
    }
}

/// For `MPI_Comm_idup`, whose communicator can't be asked anything until the request has completed.
///
/// # Safety
/// A call has just accepted `parent`.
pub unsafe fn expect_duplicate(comm: MPI_Comm, parent: MPI_Comm) {
    const MOST_EXPECTED: usize = 4096;
    // SAFETY: passed on from the caller.
    let Some(parent) = (unsafe { inspect(parent) }) else { return };
    let lineage =
        parent.lineage.child(Descent::Duplicate, parent.offspring.fetch_add(1, Relaxed), None);
    let mut table = known();
    if table.expected.len() < MOST_EXPECTED {
        table.expected.insert(comm.key(), lineage);
    }
}

/// For a communicator whose parent is not known, or tells too little.
#[cold]
unsafe fn learn(comm: MPI_Comm, tag: Option<u64>) -> Option<CommunicatorRef> {
    const MOST_NUMBERED_SETS: usize = 4096;
    if comm == constants::comm_null() {
        return None;
    }
    let mut is_inter = 0;
    // SAFETY: `comm` is valid, and the pointer is to a live local.
    let (local, remote) = unsafe {
        check(PMPI_Comm_test_inter(comm, &mut is_inter)).ok()?;
        let translate = |group_of| Group::translate(comm, group_of, c_int::MAX);
        let remote = if is_inter != 0 { Some(translate(PMPI_Comm_remote_group)?) } else { None };
        (translate(PMPI_Comm_group)?, remote)
    };
    // Both sides of an intercommunicator must hash its groups in the same order.
    let groups = [Some(&local).min(remote.as_ref()), Some(&local).max(remote.as_ref())];
    let (members, mut table) = (FxBuildHasher.hash_one(groups), known());
    let lineage = table.expected.remove(&comm.key()).unwrap_or_else(|| {
        let mut count =
            |key| match table.made.len() < MOST_NUMBERED_SETS || table.made.contains_key(&key) {
                true => *table.made.entry(key).and_modify(|made| *made += 1).or_default(),
                false => 0,
            };
        let lineage = Lineage::of_groups(members, count(members), &local, remote.as_ref());
        match tag.map(|tag| FxBuildHasher.hash_one((members, tag))) {
            Some(key) => lineage.identified_by(key, count(key)),
            None => lineage,
        }
    });
    drop(table);
    // SAFETY: `comm` is valid.
    unsafe { register(comm, lineage, Arc::new(Groups { local: local.into(), remote })) }
}

/// # Safety
/// `comm` is valid.
unsafe fn register(
    comm: MPI_Comm,
    lineage: Lineage,
    groups: Arc<Groups>,
) -> Option<CommunicatorRef> {
    let (mut rank, mut size) = (0, 0);
    // SAFETY: `comm` is valid, and the pointers are to live locals.
    unsafe {
        check(PMPI_Comm_rank(comm, &mut rank)).ok()?;
        check(PMPI_Comm_size(comm, &mut size)).ok()?;
    }
    let mut table = known();
    if let Some(learnt_meanwhile) = table.by_handle.get(&comm.key()) {
        return Some(CommunicatorRef::Other(learnt_meanwhile.clone()));
    }
    table.by_handle.try_reserve(1).ok()?;
    let new = Arc::new(Communicator::new(lineage, rank, size, groups));
    table.by_handle.insert(comm.key(), new.clone());
    table.expected.remove(&comm.key());
    let key = table.attribute_key;
    drop(table);
    numbers::describe(comm.key(), new.facts());
    // SAFETY: `comm` is valid, and the key is ours.
    unsafe { PMPI_Comm_set_attr(comm, key, ptr::null_mut()) };
    Some(CommunicatorRef::Other(new))
}
