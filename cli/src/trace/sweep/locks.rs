//! Tells whom the calls of a window's passive-target epoch wait for.
//!
//! A library may take a lock in `MPI_Win_lock`, or only in a flush or the unlock, and may need the
//! target to be in MPI. Nor is the order of the holders fixed. So a call is tied only to what it
//! was seen to wait for: the last release of a lock that excludes its own, or its target's return to MPI.

use std::collections::BTreeMap;

use mpiscope_analysis::summary::WaitKind;
use mpiscope_core::{
    measure::trace::{LockAction, WindowLock},
    profile::Rank,
};
use rustc_hash::FxHashSet;

use super::{
    follower::Follower,
    ties::{Arrival, BRIEF_NS, SLOW_LATENCY_NS, Ties},
};
use crate::trace::model::Ns;

/// One call of an epoch.
#[derive(Clone, Copy)]
pub struct LockCall {
    rank: Rank,
    lock: WindowLock,
    is_exclusive: bool,
}

impl LockCall {
    fn excludes(&self, other: &Self) -> bool {
        let targets = self.lock.target.zip(other.lock.target);
        self.rank != other.rank
            && self.lock.window == other.lock.window
            && targets.is_none_or(|(own, theirs)| own == theirs)
            && (self.is_exclusive || other.is_exclusive)
    }
}

/// What may let a waiting call go on.
enum Relief {
    Release(LockCall),
    Return(Rank),
}

pub struct Locks<F: Follower> {
    /// By holder, window and target.
    exclusive: FxHashSet<(Rank, u64, Option<Rank>)>,
    /// The newest, by time and number. A call ends soon after its own.
    reliefs: BTreeMap<(Ns, u64), (Relief, Arrival<F>)>,
    count: u64,
    most_reliefs: usize,
}

impl<F: Follower> Locks<F> {
    pub fn new(threads: usize) -> Self {
        Self {
            exclusive: FxHashSet::default(),
            reliefs: BTreeMap::new(),
            count: 0,
            most_reliefs: 256 + 4 * threads,
        }
    }

    fn note(&mut self, relief: Relief, arrival: &Arrival<F>) {
        self.count += 1;
        self.reliefs.insert((arrival.ns, self.count), (relief, arrival.clone()));
        if self.reliefs.len() > self.most_reliefs {
            self.reliefs.pop_first();
        }
    }

    /// For the entry to any call that makes progress.
    pub fn enter_mpi(&mut self, rank: Rank, arrival: &Arrival<F>) {
        if arrival.ns - arrival.away_since_ns > SLOW_LATENCY_NS {
            self.note(Relief::Return(rank), arrival);
        }
    }

    pub fn enter(&mut self, rank: Rank, lock: WindowLock, arrival: &Arrival<F>) -> LockCall {
        let key = (rank, lock.window, lock.target);
        if lock.action == LockAction::Exclusive {
            self.exclusive.insert(key);
        }
        let call = LockCall { rank, lock, is_exclusive: self.exclusive.contains(&key) };
        if lock.action == LockAction::Unlock {
            self.exclusive.remove(&key);
            self.note(Relief::Release(call), arrival);
        }
        call
    }

    pub fn end(&self, call: &LockCall, ties: &mut Ties<F>) {
        let from_ns = ties.entry_ns + BRIEF_NS;
        if from_ns >= ties.exit_ns {
            return;
        }
        let is_awaited = |(relief, _): &&(Relief, _)| match relief {
            Relief::Release(other) => call.excludes(other),
            Relief::Return(rank) => call.lock.target == Some(*rank) && call.rank != *rank,
        };
        match self.reliefs.range((from_ns, 0)..(ties.exit_ns, 0)).map(|it| it.1).rfind(is_awaited) {
            Some((_, arrival)) => ties.add(arrival, WaitKind::Lock),
            // Any of its targets may have been away.
            None => ties.lacks_partner |= call.lock.target.is_none(),
        }
    }
}
