//! What we know of one communicator.

use std::{
    ffi::c_int,
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use mpiscope_core::{
    measure::communicators::CommunicatorFacts,
    profile::{CommunicatorState, Rank, RankSet},
};

use super::{group::Group, lineage::Lineage};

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
    pub(super) offspring: AtomicU64,
    /// How many traced calls have made a communicator, a window, a file or a persistent request of it.
    makings: AtomicU64,
    pub(super) groups: Arc<Groups>,
}

#[derive(Debug, Default)]
pub(super) struct Groups {
    pub local: OnceLock<Group>,
    /// Translated at once, as is the local group beside it.
    pub remote: Option<Group>,
}

impl Communicator {
    pub(super) fn new(lineage: Lineage, rank: c_int, size: c_int, groups: Arc<Groups>) -> Self {
        let is_within_world =
            groups.local.get().into_iter().chain(&groups.remote).all(Group::is_within_world);
        let (collectives, offspring, makings) = Default::default();
        Self { lineage, rank, size, is_within_world, collectives, offspring, makings, groups }
    }

    /// Returns the number of this one. Collectives on one communicator never start at the same time.
    #[inline]
    pub fn count_collective(&self) -> u64 {
        let number = self.collectives.load(Relaxed) + 1;
        self.collectives.store(number, Relaxed);
        number
    }

    /// Returns the number of this one, from 1.
    pub fn count_making(&self) -> u64 {
        self.makings.fetch_add(1, Relaxed) + 1
    }

    pub fn is_inter(&self) -> bool {
        self.groups.remote.is_some()
    }

    /// How many ranks a rank argument can name: those of the remote group, if there is one.
    pub fn peers(&self) -> c_int {
        self.groups.remote.as_ref().map_or(self.size, Group::size)
    }

    #[inline]
    pub(super) fn peer_group(&self) -> Option<&Group> {
        self.groups.remote.as_ref().or(self.groups.local.get())
    }

    /// `None` for a sentinel, for a process of another job, and before [`with_peers`](super::with_peers).
    #[inline]
    pub fn world_rank(&self, peer: c_int) -> Option<Rank> {
        self.peer_group()?.world_rank(peer)
    }

    /// Of both groups, if it has two.
    pub fn members(&self) -> u32 {
        (self.size + self.groups.remote.as_ref().map_or(0, Group::size)) as u32
    }

    pub(super) fn facts(&self) -> CommunicatorFacts {
        let Lineage { id, origin } = self.lineage.clone();
        CommunicatorFacts { id, size: self.members(), origin, given_name: None }
    }

    pub(super) fn state(&self) -> CommunicatorState {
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

    #[inline]
    fn deref(&self) -> &Communicator {
        match self {
            Self::World(world) => world,
            Self::Other(other) => other,
        }
    }
}
