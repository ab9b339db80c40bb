//! What we know of each communicator: above all, its members' world ranks.
//!
//! Handles get reused, so an attribute on each communicator tells us when it is freed, whoever does it.
//! Members are translated only once a message needs a peer, and duplicates share the result.

#![cfg_attr(not(intercepts), allow(dead_code))]

use std::{
    ffi::{c_int, c_void},
    hash::BuildHasher,
    ops::Deref,
    ptr,
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, OnceLock,
        atomic::{AtomicI32, AtomicU64, Ordering::Relaxed},
    },
};

use mpi::ffi::*;
use mpiscope_core::{
    measure::communicators::{CommunicatorFacts, CommunicatorNumber},
    profile::{CommunicatorState, Rank, RankSet},
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    communicator_numbers as numbers,
    constants::{self, SUCCESS},
    error::check,
    group::Group,
    handles::{Handle, HandleKey, HandleSlots},
    library::never_copy,
    lineage::{Descent, Lineage},
};
use crate::sys::{locked, locked_soon};

#[derive(Debug)]
pub struct Communicator {
    pub lineage: Lineage,
    /// In the local group, as is `size`.
    pub rank: c_int,
    pub size: c_int,
    /// False if it holds processes of another job, which has settings of its own.
    pub is_within_world: bool,
    /// How many collectives this rank has entered on it.
    collectives: AtomicU64,
    /// How many times all its members have made communicators of it.
    offspring: AtomicU64,
    groups: Arc<Groups>,
}

#[derive(Debug, Default)]
struct Groups {
    local: OnceLock<Group>,
    /// Translated at once, as is the local group beside it.
    remote: Option<Group>,
}

impl Communicator {
    /// Returns the number of this one. Collectives on one communicator never start at the same time.
    #[inline(always)]
    pub fn count_collective(&self) -> u64 {
        let number = self.collectives.load(Relaxed) + 1;
        self.collectives.store(number, Relaxed);
        number
    }

    pub fn is_inter(&self) -> bool {
        self.groups.remote.is_some()
    }

    /// How many ranks a rank argument can name: those of the remote group, if there is one.
    pub fn peers(&self) -> c_int {
        self.groups.remote.as_ref().map_or(self.size, Group::size)
    }

    #[inline(always)]
    fn peer_group(&self) -> Option<&Group> {
        self.groups.remote.as_ref().or(self.groups.local.get())
    }

    /// `None` for a sentinel, for a process of another job, and before [`with_peers`].
    #[inline(always)]
    pub fn world_rank(&self, peer: c_int) -> Option<Rank> {
        self.peer_group()?.world_rank(peer)
    }

    /// Of both groups, if it has two.
    pub fn members(&self) -> u32 {
        (self.size + self.groups.remote.as_ref().map_or(0, Group::size)) as u32
    }

    fn facts(&self) -> CommunicatorFacts {
        let Lineage { id, origin } = self.lineage.clone();
        CommunicatorFacts { id, size: self.members(), origin, given_name: None }
    }

    fn state(&self) -> CommunicatorState {
        let groups = self.groups.local.get().into_iter().chain(&self.groups.remote);
        let members = groups.fold(RankSet::default(), |all, group| all.union(&group.members()));
        CommunicatorState {
            id: self.lineage.id,
            members,
            collectives: self.collectives.load(Relaxed),
        }
    }
}

/// Outlives the communicator, as a request on it may.
#[derive(Clone, Debug)]
pub enum CommunicatorRef {
    World(&'static Communicator),
    Other(Arc<Communicator>),
}

impl Deref for CommunicatorRef {
    type Target = Communicator;

    #[inline(always)]
    fn deref(&self) -> &Communicator {
        match self {
            Self::World(world) => world,
            Self::Other(other) => other,
        }
    }
}

#[derive(Default)]
struct CommunicatorTable {
    by_handle: FxHashMap<HandleKey, Arc<Communicator>>,
    /// For communicators without a known parent: how many each set of members has made.
    made: FxHashMap<u64, u64>,
    /// Those that have been begun by `MPI_Comm_idup`, and not yet used.
    expected: FxHashMap<HandleKey, Lineage>,
    attribute_key: c_int,
}

static WORLD: OnceLock<Communicator> = OnceLock::new();
static KNOWN: LazyLock<Mutex<CommunicatorTable>> = LazyLock::new(Mutex::default);

/// For translated peers: the first world rank and the stride, which is 0 if they are not evenly
/// spaced. Changed under the lock of `KNOWN`.
static STRIDES: HandleSlots<[AtomicI32; 2], 128> =
    HandleSlots::new([const { [AtomicI32::new(0), AtomicI32::new(0)] }; 128]);

fn known() -> MutexGuard<'static, CommunicatorTable> {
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

/// The same for a program that has only sessions, and so no `MPI_COMM_WORLD` to ask.
pub fn start_as(rank: c_int, size: c_int) -> &'static Communicator {
    let mut key = 0;
    // SAFETY: MPI is running, and the pointer is to a live local.
    unsafe { PMPI_Comm_create_keyval(Some(never_copy), Some(forget), &mut key, ptr::null_mut()) };
    known().attribute_key = key;
    let world = WORLD.get_or_init(|| Communicator {
        lineage: Lineage::world(),
        rank,
        size,
        is_within_world: true,
        collectives: AtomicU64::new(0),
        offspring: AtomicU64::new(0),
        groups: Arc::new(Groups {
            local: Group::Strided { first: 0, stride: 1, size }.into(),
            remote: None,
        }),
    });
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
#[inline(always)]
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

/// # Safety
/// MPI is running, and `comm` is valid or null.
#[inline(always)]
pub unsafe fn inspect(comm: MPI_Comm) -> Option<CommunicatorRef> {
    // SAFETY: passed on from the caller.
    find(comm).or_else(|| unsafe { learn(comm) })
}

/// The same, ready to tell its peers' world ranks.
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
#[inline(always)]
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

/// [`Communicator::world_rank`], without a lock for most communicators.
///
/// # Safety
/// A call has just accepted `comm`, and `peer` is one of its ranks or a sentinel.
#[inline(always)]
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
unsafe fn learn(comm: MPI_Comm) -> Option<CommunicatorRef> {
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
        let serial =
            match table.made.len() < MOST_NUMBERED_SETS || table.made.contains_key(&members) {
                true => *table.made.entry(members).and_modify(|made| *made += 1).or_default(),
                false => 0,
            };
        Lineage::of_groups(members, serial, &local, remote.as_ref())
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
    let is_within_world =
        groups.local.get().into_iter().chain(&groups.remote).all(Group::is_within_world);
    let (collectives, offspring) = (AtomicU64::new(0), AtomicU64::new(0));
    let mut table = known();
    if let Some(learnt_meanwhile) = table.by_handle.get(&comm.key()) {
        return Some(CommunicatorRef::Other(learnt_meanwhile.clone()));
    }
    table.by_handle.try_reserve(1).ok()?;
    let new = Arc::new(Communicator {
        lineage,
        rank,
        size,
        is_within_world,
        collectives,
        offspring,
        groups,
    });
    table.by_handle.insert(comm.key(), new.clone());
    table.expected.remove(&comm.key());
    let key = table.attribute_key;
    drop(table);
    numbers::describe(comm.key(), new.facts());
    // SAFETY: `comm` is valid, and the key is ours.
    unsafe { PMPI_Comm_set_attr(comm, key, ptr::null_mut()) };
    Some(CommunicatorRef::Other(new))
}

/// [`find`] for a checkpoint: a thread that a signal has stopped may hold the table for good.
pub fn find_soon(comm: HandleKey) -> Option<CommunicatorRef> {
    match comm == constants::comm_world().key() {
        true => WORLD.get().map(CommunicatorRef::World),
        false => locked_soon(&KNOWN)?.by_handle.get(&comm).cloned().map(CommunicatorRef::Other),
    }
}

/// Every live communicator, for a checkpoint. Makes no MPI call.
pub fn states() -> Vec<CommunicatorState> {
    let others = locked_soon(&KNOWN).map(|table| Vec::from_iter(table.by_handle.values().cloned()));
    let others = others.iter().flatten().map(Arc::as_ref);
    WORLD.get().into_iter().chain(others).map(Communicator::state).collect()
}
