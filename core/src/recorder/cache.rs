//! How a thread finds its counters and labels: small direct-mapped caches before hash tables.

use std::{
    cell::{Cell, RefCell},
    ptr,
};

use rustc_hash::FxHashMap;

use super::{
    allocation::allocating,
    counters::{Counters, PeerCounters},
    frame::FrameKind,
    paths::{self, CallPath, LabelId},
    pauses,
    thread_record::ThreadRecord,
};
use crate::{label::Label, limits, profile::Rank};

const RECENT_PATHS: usize = 512;
const RECENT_PEERS: usize = 64;

#[derive(Debug)]
pub(super) struct LookupCache {
    record: &'static ThreadRecord,
    recent_paths: [Cell<(u64, &'static Counters)>; RECENT_PATHS],
    recent_peers: [Cell<Option<&'static PeerCounters>>; RECENT_PEERS],
    tables: RefCell<LookupTables>,
}

#[derive(Debug, Default)]
struct LookupTables {
    counters: FxHashMap<u64, &'static Counters>,
    peers: FxHashMap<Rank, &'static PeerCounters>,
    labels_by_address: FxHashMap<usize, LabelId>,
    labels_by_name: FxHashMap<Box<str>, LabelId>,
}

impl LookupCache {
    pub fn new(record: &'static ThreadRecord, root: &'static Counters) -> Self {
        Self {
            record,
            recent_paths: std::array::from_fn(|_| Cell::new((u64::MAX, root))),
            recent_peers: [const { Cell::new(None) }; RECENT_PEERS],
            tables: RefCell::default(),
        }
    }

    #[inline(always)]
    fn recent(&self, key: u64) -> &Cell<(u64, &'static Counters)> {
        &self.recent_paths[key as usize % RECENT_PATHS]
    }

    /// Never finds an MPI call inside another.
    #[inline(always)]
    pub fn recent_child(&self, parent: &Counters, label: LabelId) -> Option<&'static Counters> {
        let key = parent.child_keys.of(label);
        let (found, counters) = self.recent(key).get();
        (found == key).then_some(counters)
    }

    /// `None` if the call folds into its parent.
    #[cold]
    pub fn child_from_table(
        &self,
        parent: &Counters,
        label: LabelId,
        kind: FrameKind,
    ) -> Option<&'static Counters> {
        let counters = self.look_up(parent.path, label)?;
        if ptr::eq(counters, parent) {
            parent.untimed_calls.add((kind == FrameKind::Call && !pauses::is_paused()).into());
            return None;
        }
        if !(parent.path.within_mpi && label.is_function()) {
            let key = parent.child_keys.of(label);
            self.recent(key).set((key, counters));
        }
        Some(counters)
    }

    #[inline]
    pub fn counters(&self, path: &'static CallPath) -> Option<&'static Counters> {
        match self.recent(path.parent?.child_keys().of(path.label_id)).get() {
            (_, counters) if ptr::eq(counters.path, path) => Some(counters),
            _ => self.own_counters(path),
        }
    }

    fn look_up(&self, parent: &'static CallPath, label: LabelId) -> Option<&'static Counters> {
        let key = parent.child_keys().of(label);
        if let Some(counters) = self.tables.try_borrow().ok()?.counters.get(&key) {
            return Some(counters);
        }
        let counters = self.own_counters(allocating(|| paths::child(parent, label))?)?;
        // Past a limit, endless keys lead to the same overflow entries; remember only so many.
        self.change_tables(|tables| {
            if tables.counters.len() < 4 * limits::PATHS {
                tables.counters.insert(key, counters);
            }
        });
        Some(counters)
    }

    #[inline(never)]
    fn own_counters(&self, path: &'static CallPath) -> Option<&'static Counters> {
        let key = path.parent?.child_keys().of(path.label_id);
        let new = || self.record.counters.push(Counters::new(path, self.record.number));
        self.change_tables(|tables| *tables.counters.entry(key).or_insert_with(new))
    }

    fn change_tables<R>(&self, change: impl FnOnce(&mut LookupTables) -> R) -> Option<R> {
        allocating(|| self.tables.try_borrow_mut().ok().map(|mut tables| change(&mut tables)))?
    }

    pub fn label_at(&self, address: usize, label: &dyn Fn() -> Label) -> LabelId {
        let tables = self.tables.try_borrow().ok();
        tables.and_then(|tables| tables.labels_by_address.get(&address).copied()).unwrap_or_else(
            || {
                let id = LabelId::intern(label);
                self.change_tables(|tables| tables.labels_by_address.insert(address, id));
                id
            },
        )
    }

    pub fn label_named(&self, name: &str) -> LabelId {
        let tables = self.tables.try_borrow().ok();
        tables.and_then(|tables| tables.labels_by_name.get(name).copied()).unwrap_or_else(|| {
            let id = LabelId::intern(&|| Label::region(name));
            if id != LabelId::OVERFLOW {
                self.change_tables(|tables| tables.labels_by_name.insert(name.into(), id));
            }
            id
        })
    }

    #[inline(always)]
    pub fn peer(&self, peer: Rank) -> Option<&'static PeerCounters> {
        let recent = self.recent_peers[peer.0 as usize % RECENT_PEERS].get();
        recent.filter(|counters| counters.peer == peer).or_else(|| self.peer_from_table(peer))
    }

    #[inline(never)]
    fn peer_from_table(&self, peer: Rank) -> Option<&'static PeerCounters> {
        let new = || self.record.peers.push(PeerCounters { peer, ..PeerCounters::default() });
        let counters = self.change_tables(|tables| *tables.peers.entry(peer).or_insert_with(new));
        self.recent_peers[peer.0 as usize % RECENT_PEERS].set(counters);
        counters
    }
}
