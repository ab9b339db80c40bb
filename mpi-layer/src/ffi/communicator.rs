//! What we know of each communicator: above all, its members' world ranks.
//!
//! Handles get reused, so an attribute on each communicator tells us when it is freed, whoever does it.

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
    thread,
    time::Duration,
};

use mpi::ffi::*;
use mpiscope_core::profile::{CommunicatorId, CommunicatorState, Rank};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    constants::{self, SUCCESS},
    error::check,
    handles::{Handle, HandleKey, HandleSlots},
    library::never_copy,
};
use crate::sys::locked;

#[derive(Debug)]
pub struct Communicator {
    pub id: CommunicatorId,
    /// In the local group, as is `size`.
    pub rank: c_int,
    pub size: c_int,
    /// False if it holds processes of another job, which has settings of its own.
    pub is_within_world: bool,
    /// How many collectives this rank has entered on it. Counted only for checkpoints.
    pub collectives: AtomicU64,
    local: Group,
    remote: Option<Group>,
}

/// World ranks by rank in a group. Most groups are evenly spaced, and take no memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Group {
    Strided {
        first: c_int,
        stride: c_int,
        size: c_int,
    },
    /// Negative for a process outside the world.
    Listed(Vec<c_int>),
}

impl Group {
    fn of(world_ranks: Vec<c_int>) -> Self {
        let first = world_ranks.first().copied().unwrap_or(0);
        let stride = world_ranks.get(1).map_or(1, |second| second - first);
        match world_ranks.iter().all(|&rank| rank >= 0)
            && world_ranks.is_sorted_by(|a, b| b - a == stride)
        {
            true => Self::Strided { first, stride, size: world_ranks.len() as c_int },
            false => Self::Listed(world_ranks),
        }
    }

    fn size(&self) -> c_int {
        match self {
            Self::Strided { size, .. } => *size,
            Self::Listed(ranks) => ranks.len() as c_int,
        }
    }

    #[inline(always)]
    fn world_rank(&self, rank: c_int) -> Option<Rank> {
        let world_rank = match self {
            Self::Strided { first, stride, size } => {
                (0..*size).contains(&rank).then(|| first + stride * rank)?
            }
            Self::Listed(ranks) => *ranks.get(usize::try_from(rank).ok()?)?,
        };
        world_rank.try_into().ok().map(Rank)
    }

    fn world_ranks(&self) -> impl Iterator<Item = Option<Rank>> {
        (0..self.size()).map(|rank| self.world_rank(rank))
    }
}

impl Communicator {
    pub fn is_inter(&self) -> bool {
        self.remote.is_some()
    }

    /// How many ranks a rank argument can name: those of the remote group, if there is one.
    pub fn peers(&self) -> c_int {
        self.remote.as_ref().map_or(self.size, Group::size)
    }

    /// `None` for a sentinel, and for a process of another job.
    #[inline(always)]
    pub fn world_rank(&self, peer: c_int) -> Option<Rank> {
        self.remote.as_ref().unwrap_or(&self.local).world_rank(peer)
    }

    pub fn own_world_rank(&self) -> Rank {
        self.local.world_rank(self.rank).unwrap_or_default()
    }

    fn members(&self) -> impl Iterator<Item = Option<Rank>> {
        self.local.world_ranks().chain(self.remote.iter().flat_map(Group::world_ranks))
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
    /// How many communicators each set of members has made, which numbers them alike on all.
    made: FxHashMap<u64, u64>,
    attribute_key: c_int,
}

static WORLD: OnceLock<Communicator> = OnceLock::new();
static KNOWN: LazyLock<Mutex<CommunicatorTable>> = LazyLock::new(Mutex::default);

/// The first world rank and the stride of evenly spaced peers. Changed under the lock of `KNOWN`.
static STRIDES: HandleSlots<[AtomicI32; 2], 128> =
    HandleSlots::new([const { [AtomicI32::new(0), AtomicI32::new(0)] }; 128]);

fn known() -> MutexGuard<'static, CommunicatorTable> {
    locked(&KNOWN)
}

/// Called once MPI is running.
pub fn start() -> &'static Communicator {
    let (mut rank, mut size, mut key) = (0, 1, 0);
    // SAFETY: MPI is running, and the pointers are to live locals.
    unsafe {
        PMPI_Comm_rank(constants::comm_world(), &mut rank);
        PMPI_Comm_size(constants::comm_world(), &mut size);
        PMPI_Comm_create_keyval(Some(never_copy), Some(forget), &mut key, ptr::null_mut());
    }
    known().attribute_key = key;
    WORLD.get_or_init(|| Communicator {
        id: CommunicatorId::WORLD,
        rank,
        size,
        is_within_world: true,
        collectives: AtomicU64::new(0),
        local: Group::Strided { first: 0, stride: 1, size },
        remote: None,
    })
}

extern "C" fn forget(comm: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    let mut table = known();
    table.by_handle.remove(&comm.key());
    STRIDES.release(comm.key());
    SUCCESS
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

/// [`Communicator::world_rank`], without a lock for most communicators.
///
/// # Safety
/// A call has just accepted `comm`, and `peer` is one of its ranks or a sentinel.
#[inline(always)]
pub unsafe fn world_rank(comm: MPI_Comm, peer: c_int) -> Option<Rank> {
    #[inline(never)]
    unsafe fn in_other(comm: MPI_Comm, peer: c_int) -> Option<Rank> {
        match STRIDES.get(comm.key()) {
            Some([first, stride]) => Some(Rank(
                first.load(Relaxed).wrapping_add(stride.load(Relaxed).wrapping_mul(peer)) as u32,
            )),
            // SAFETY: passed on from the caller.
            None => unsafe { inspect(comm) }?.world_rank(peer),
        }
    }
    let rank = Rank(peer.try_into().ok()?);
    // SAFETY: passed on from the caller.
    if comm == constants::comm_world() { Some(rank) } else { unsafe { in_other(comm, peer) } }
}

#[cold]
unsafe fn learn(comm: MPI_Comm) -> Option<CommunicatorRef> {
    if comm == constants::comm_null() {
        return None;
    }
    let (mut rank, mut is_inter) = (0, 0);
    // SAFETY: `comm` is valid, and the pointers are to live locals.
    let (local, remote) = unsafe {
        check(PMPI_Comm_rank(comm, &mut rank)).ok()?;
        check(PMPI_Comm_test_inter(comm, &mut is_inter)).ok()?;
        let remote =
            if is_inter != 0 { Some(translate(comm, PMPI_Comm_remote_group)?) } else { None };
        (translate(comm, PMPI_Comm_group)?, remote)
    };
    // Both sides of an intercommunicator must hash its groups in the same order.
    let groups = [Some(&local).min(remote.as_ref()), Some(&local).max(remote.as_ref())];
    let members_hash = FxBuildHasher.hash_one(groups);

    let mut table = known();
    if let Some(learnt_meanwhile) = table.by_handle.get(&comm.key()) {
        return Some(CommunicatorRef::Other(learnt_meanwhile.clone()));
    }
    let serial = table.made.entry(members_hash).and_modify(|made| *made += 1).or_default();
    let id = CommunicatorId(FxBuildHasher.hash_one((members_hash, *serial)) >> 1 | 2);
    let mut learnt = Communicator {
        id,
        rank,
        size: local.size(),
        is_within_world: false,
        collectives: AtomicU64::new(0),
        local,
        remote,
    };
    let is_within_world = learnt.members().all(|member| member.is_some());
    learnt.is_within_world = is_within_world;
    let (learnt, key) = (Arc::new(learnt), table.attribute_key);
    table.by_handle.insert(comm.key(), learnt.clone());
    if let Group::Strided { first, stride, .. } = *learnt.remote.as_ref().unwrap_or(&learnt.local) {
        STRIDES.claim(comm.key(), |kept| {
            kept[0].store(first, Relaxed);
            kept[1].store(stride, Relaxed);
        });
    }
    drop(table);
    // SAFETY: `comm` is valid, and the key is ours.
    unsafe { PMPI_Comm_set_attr(comm, key, ptr::null_mut()) };
    Some(CommunicatorRef::Other(learnt))
}

/// # Safety
/// `comm` is valid, and has the group that `group_of` asks for.
unsafe fn translate(
    comm: MPI_Comm,
    group_of: unsafe extern "C" fn(MPI_Comm, *mut MPI_Group) -> c_int,
) -> Option<Group> {
    let (mut group, mut world, mut size) = (constants::group_null(), constants::group_null(), 0);
    // SAFETY: both arrays have the group's size, and each group is freed once.
    unsafe {
        check(group_of(comm, &mut group)).ok()?;
        PMPI_Comm_group(constants::comm_world(), &mut world);
        PMPI_Group_size(group, &mut size);
        let (ranks, mut world_ranks) = (Vec::from_iter(0..size), vec![-1; size as usize]);
        PMPI_Group_translate_ranks(group, size, ranks.as_ptr(), world, world_ranks.as_mut_ptr());
        PMPI_Group_free(&mut group);
        PMPI_Group_free(&mut world);
        Some(Group::of(world_ranks))
    }
}

/// Every live communicator, for a checkpoint. Makes no MPI call.
///
/// A thread that a signal has stopped may hold the table; then only the world is listed.
pub fn states() -> Vec<CommunicatorState> {
    let try_once = |_| {
        let table = KNOWN.try_lock().inspect_err(|_| thread::sleep(Duration::from_micros(100)));
        Some(table.ok()?.by_handle.values().cloned().collect())
    };
    let others: Vec<_> = (0..100).find_map(try_once).unwrap_or_default();
    let state = |comm: &Communicator| CommunicatorState {
        id: comm.id,
        members: comm.members().flatten().collect(),
        collectives: comm.collectives.load(Relaxed),
    };
    WORLD.get().into_iter().chain(others.iter().map(Arc::as_ref)).map(state).collect()
}
