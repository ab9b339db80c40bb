//! Finds a communicator by its handle. Nothing here but the start makes an MPI call.

use std::{
    ffi::{c_int, c_void},
    ptr,
    sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, atomic::AtomicI32},
};

use mpi::ffi::*;
use mpiscope_core::{measure::communicators::CommunicatorNumber, profile::CommunicatorState};
use rustc_hash::FxHashMap;

use super::{
    group::Group,
    lineage::Lineage,
    numbers,
    record::{Communicator, CommunicatorRef, Groups},
};
use crate::{
    ffi::{
        constants::{self, SUCCESS},
        handles::{Handle, HandleKey, HandleSlots},
        library::never_copy,
    },
    sys::{BRIEFLY, locked, locked_within},
};

#[derive(Default)]
pub(super) struct CommunicatorTable {
    pub by_handle: FxHashMap<HandleKey, Arc<Communicator>>,
    /// For communicators without a known parent: how many each set of members has made.
    pub made: FxHashMap<u64, u64>,
    /// Those that have been begun by `MPI_Comm_idup`, and not yet used.
    pub expected: FxHashMap<HandleKey, Lineage>,
    pub attribute_key: c_int,
}

static WORLD: OnceLock<Communicator> = OnceLock::new();
static KNOWN: LazyLock<Mutex<CommunicatorTable>> = LazyLock::new(Mutex::default);

/// For translated peers: the first world rank and the stride, which is 0 if they are not evenly
/// spaced. Changed under the lock of `KNOWN`.
pub(super) static STRIDES: HandleSlots<[AtomicI32; 2], 128> =
    HandleSlots::new([const { [AtomicI32::new(0), AtomicI32::new(0)] }; 128]);

pub(super) fn known() -> MutexGuard<'static, CommunicatorTable> {
    locked(&KNOWN)
}

/// Called once MPI is running.
pub fn start() -> &'static Communicator {
    let (mut rank, mut size) = (0, 1);
    // SAFETY: MPI is running, and the pointers are to live locals.
    unsafe {
        PMPI_Comm_rank(constants::comm_world(), &mut rank);
        PMPI_Comm_size(constants::comm_world(), &mut size);
    }
    start_as(rank, size)
}

/// Takes this process's place in the world, as a program that has only sessions has no `MPI_COMM_WORLD` to ask.
pub fn start_as(rank: c_int, size: c_int) -> &'static Communicator {
    let mut key = 0;
    // SAFETY: MPI is running, and the pointer is to a live local.
    unsafe { PMPI_Comm_create_keyval(Some(never_copy), Some(forget), &mut key, ptr::null_mut()) };
    known().attribute_key = key;
    let local = Group::Strided { first: 0, stride: 1, size }.into();
    let groups = Arc::new(Groups { local, remote: None });
    let world = WORLD.get_or_init(|| Communicator::new(Lineage::world(), rank, size, groups));
    numbers::start(world.facts(), [constants::comm_world().key(), constants::comm_self().key()]);
    world
}

extern "C" fn forget(comm: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    let mut table = known();
    table.by_handle.remove(&comm.key());
    STRIDES.release(comm.key());
    drop(table);
    numbers::release(comm.key());
    SUCCESS
}

pub fn rename(comm: MPI_Comm, name: String) {
    numbers::rename(comm.key(), name, &|| Some(find(comm)?.facts()));
}

/// The recorder's number for it. Makes no MPI call, so any handle will do.
#[inline]
pub fn number(comm: MPI_Comm) -> CommunicatorNumber {
    #[inline(never)]
    fn of_other(comm: MPI_Comm) -> CommunicatorNumber {
        numbers::recent(comm.key())
            .unwrap_or_else(|| numbers::of(comm.key(), &|| Some(find(comm)?.facts())))
    }
    if comm == constants::comm_world() { numbers::WORLD } else { of_other(comm) }
}

/// Makes no MPI call, so any handle will do.
#[inline]
pub fn find(comm: MPI_Comm) -> Option<CommunicatorRef> {
    if comm == constants::comm_world() {
        WORLD.get().map(CommunicatorRef::World)
    } else {
        find_other(comm)
    }
}

#[inline(never)]
fn find_other(comm: MPI_Comm) -> Option<CommunicatorRef> {
    known().by_handle.get(&comm.key()).cloned().map(CommunicatorRef::Other)
}

/// [`find`] for a checkpoint: a thread that a signal has stopped may hold the table for good.
pub fn find_soon(comm: HandleKey) -> Option<CommunicatorRef> {
    match comm == constants::comm_world().key() {
        true => WORLD.get().map(CommunicatorRef::World),
        false => locked_within(&KNOWN, BRIEFLY)?
            .by_handle
            .get(&comm)
            .cloned()
            .map(CommunicatorRef::Other),
    }
}

/// Every live communicator, for a checkpoint. Makes no MPI call.
pub fn states() -> Vec<CommunicatorState> {
    let others = locked_within(&KNOWN, BRIEFLY)
        .map(|table| Vec::from_iter(table.by_handle.values().cloned()));
    let others = others.iter().flatten().map(Arc::as_ref);
    WORLD.get().into_iter().chain(others).map(Communicator::state).collect()
}
