//! Where a thread is in its call tree, and how it finds counters and labels from there.

use std::{cell::Cell, iter::successors, num::NonZeroU64};

use super::cache::LookupCache;
use crate::{
    function::MpiFunction,
    label::Label,
    memory::try_leak,
    profile::Rank,
    recorder::{
        budget::{Purpose, noted},
        counters::{Attribute, AttributeValues, Counters},
        paths::{self, CallPath, LabelId, Source},
        pauses,
        shared::FrameContents,
        thread::{FrameKind, StackLevel, ThreadRecord, Token},
    },
};

/// Leaves no time before a thread's first call: when the thread began is not known.
const NO_CALL_YET: u64 = u64::MAX;

/// A call that has just been booked.
#[derive(Clone, Copy, Debug)]
pub struct EndedCall {
    pub counters: &'static Counters,
    pub ns: u64,
    /// In recorded time.
    pub(crate) start_ns: u64,
}

/// All of a `Writer` that doesn't open or close calls.
#[derive(Debug)]
pub struct CallTree {
    pub(crate) record: &'static ThreadRecord,
    /// The innermost open call, or the root.
    pub(super) top: Cell<&'static StackLevel>,
    last_token: Cell<u64>,
    /// The first call to start or end after this time on the clock runs the hook `alarm`. Work that
    /// is due now and then so costs a call one comparison.
    pub(crate) alarm_ns: Cell<u64>,
    /// For the caller: the call by which this thread is inside the library that is being recorded.
    pub in_library: Cell<Option<Token>>,
    /// For the caller: how many of this thread's open regions want to be told of those calls.
    pub watchers: Cell<u32>,
    /// This thread's last MPI call, or its root, and the recorded time at which that ended.
    last_call: Cell<(&'static Counters, u64)>,
    /// For an alarm that has just booked a run of calls that had no frames: one of them, and the run's length.
    pub(crate) untimed_run: Cell<Option<(&'static Counters, u64)>>,
    pub(crate) cache: LookupCache,
}

impl CallTree {
    pub(super) fn new(record: &'static ThreadRecord) -> Option<Self> {
        let root =
            noted(try_leak(Counters::new(&paths::ROOT, AttributeValues::NONE, record.number)))?;
        record.root.frame.open(FrameContents { token: 0, node: root, start: 0, extra: 0 });
        Some(Self {
            record,
            top: Cell::new(&record.root),
            last_token: Cell::new(u64::from(record.number) << Token::THREAD_SHIFT),
            alarm_ns: Cell::new(u64::MAX),
            in_library: Cell::new(None),
            watchers: Cell::new(0),
            last_call: Cell::new((root, NO_CALL_YET)),
            untimed_run: Cell::new(None),
            cache: LookupCache::new(record, root)?,
        })
    }

    #[inline]
    pub fn fresh_token(&self) -> Token {
        let token = self.last_token.get().wrapping_add(1);
        self.last_token.set(token);
        Token(Token::FRESH | token)
    }

    /// The counters of the innermost open call, or of the root.
    #[inline]
    pub(crate) fn innermost(&self) -> Option<&'static Counters> {
        self.top.get().frame.node()
    }

    /// The path of the innermost open call.
    #[inline]
    pub fn path(&self) -> &'static CallPath {
        self.innermost().map_or(&paths::ROOT, |counters| counters.path)
    }

    pub fn innermost_token(&self) -> Option<Token> {
        NonZeroU64::new(self.top.get().frame.token()).map(Token)
    }

    pub(super) fn innermost_kind(&self) -> FrameKind {
        FrameKind::unpack(self.top.get().frame.extra()).0
    }

    pub fn is_idle(&self) -> bool {
        self.top.get().below.is_none()
    }

    pub fn is_open(&self, token: Token) -> bool {
        self.level_of(token).is_some()
    }

    pub(super) fn level_of(&self, token: Token) -> Option<&'static StackLevel> {
        let mut downwards = successors(Some(self.top.get()), |level| level.below);
        downwards.find(|level| level.frame.token() == token.0.get())
    }

    /// Leaves readers a [`CallNote`](crate::recorder::CallNote) about a call that is open, or about to be.
    #[inline(always)]
    pub fn note_call(&self, token: Token, first: u64, rest: impl Iterator<Item = u64>) {
        self.record.note.set(token.0.get(), first, rest);
    }
}

/// Finding counters and labels.
impl CallTree {
    #[inline]
    pub(super) fn recent_child(&self, label: LabelId) -> Option<&'static Counters> {
        self.cache.recent_child(self.innermost()?, label)
    }

    /// The counters for a call inside the innermost open one; `None` if it folds into that one.
    #[inline]
    pub(super) fn child(&self, label: LabelId, kind: FrameKind) -> Option<&'static Counters> {
        let parent = self.innermost()?;
        let recent = self.cache.recent_child(parent, label);
        recent.or_else(|| self.cache.child_from_table(parent, label, kind))
    }

    /// The counters for an MPI call here; `None` inside an MPI operation, which holds its time.
    #[inline]
    pub fn counters_for(&self, function: MpiFunction) -> Option<&'static Counters> {
        let label = LabelId::of(function);
        self.recent_child(label).or_else(|| self.call_from_table(label))
    }

    #[cold]
    fn call_from_table(&self, label: LabelId) -> Option<&'static Counters> {
        (!self.path().within_mpi).then(|| self.child(label, FrameKind::Call))?
    }

    /// This thread's counters for a path that any thread has seen.
    #[inline]
    pub fn counters(&self, path: &'static CallPath) -> Option<&'static Counters> {
        self.cache.counters(path)
    }

    /// This thread's counters that differ from `first` only in this value. Most paths see just one,
    /// so the first to come takes `first` itself, as any does once there is no memory.
    #[inline]
    pub(crate) fn counters_by(
        &self,
        first: &'static Counters,
        attribute: Attribute,
        value: u32,
    ) -> &'static Counters {
        match first.attributes.has(attribute, value) {
            true => first,
            false => self.sibling(first, attribute, value),
        }
    }

    #[inline(never)]
    fn sibling(
        &self,
        first: &'static Counters,
        attribute: Attribute,
        value: u32,
    ) -> &'static Counters {
        if first.attributes.claim(attribute, value) {
            return first;
        }
        let recent = first.recent_sibling.get().filter(|it| it.attributes.has(attribute, value));
        let sibling = recent.or_else(|| {
            let values = first.attributes.values().with(attribute, value);
            self.cache.counters_with(first.path, values, Purpose::Histogram)
        });
        sibling.inspect(|sibling| first.recent_sibling.set(sibling)).unwrap_or(first)
    }

    /// This thread's counters for the path and attributes of these, which may be another thread's.
    #[inline]
    pub fn adopt(&self, counters: &'static Counters) -> Option<&'static Counters> {
        match counters.thread == self.record.number {
            true => Some(counters),
            false => self.adopt_from_other_thread(counters),
        }
    }

    #[cold]
    fn adopt_from_other_thread(&self, theirs: &'static Counters) -> Option<&'static Counters> {
        let values = Some(theirs.attributes.values()).filter(|&it| it != AttributeValues::NONE);
        let own = values.and_then(|it| self.cache.counters_with(theirs.path, it, Purpose::Region));
        own.or_else(|| self.counters(theirs.path))
    }

    /// The label of something with a fixed address, such as a span's metadata.
    pub fn label_at(
        &self,
        address: usize,
        label: &dyn Fn() -> Label,
        source: Option<Source>,
    ) -> LabelId {
        self.cache.label_at(address, label, source)
    }

    /// The label of a region that is named at run time.
    pub fn label_named(&self, name: &str, source: Option<Source>) -> LabelId {
        self.cache.label_named(name, source)
    }
}

/// What MPI calls book beside their time.
impl CallTree {
    /// Books the time from this thread's previous MPI call to one that has just ended.
    #[inline(always)]
    pub fn book_gap(&self, EndedCall { counters, ns, start_ns }: EndedCall) {
        let (previous, previous_end_ns) =
            self.last_call.replace((counters, start_ns.wrapping_add(ns)));
        let gap_ns = pauses::between(previous_end_ns, start_ns);
        counters.gap.add(previous, gap_ns);
        self.record.last_call.set(counters);
    }

    /// In recorded time, or 0 if it is not known.
    #[inline]
    pub fn end_of_last_call_ns(&self) -> u64 {
        Some(self.last_call.get().1).filter(|&ns| ns != NO_CALL_YET).unwrap_or(0)
    }

    /// Leaves time of our own out of the gap that it falls in.
    pub(super) fn shorten_gap(&self, ns: u64) {
        self.last_call
            .update(|(call, end_ns)| (call, end_ns.max(pauses::floor()).saturating_add(ns)));
    }

    /// The next gap counts from the start of the run, or for `false` is not booked.
    pub(crate) fn forget_last_call(&self, is_main: bool) {
        if let Some(root) = self.record.root.frame.node() {
            self.last_call.set((root, if is_main { 0 } else { NO_CALL_YET }));
        }
    }

    /// Books the time of calls that were counted in `batched_calls`.
    pub(crate) fn book_batch(&self, batch: EndedCall) {
        batch.counters.total_ns.add(batch.ns);
        batch.counters.batched_ns.add(batch.ns);
        self.book_gap(batch);
    }

    #[inline]
    pub fn add_sent(&self, to: Rank, bytes: u64) {
        if let Some(peer) = self.cache.peer(to) {
            peer.sent.add(bytes);
        }
    }

    #[inline]
    pub fn add_received(&self, from: Rank, bytes: u64) {
        if let Some(peer) = self.cache.peer(from) {
            peer.received.add(bytes);
        }
    }

    /// For one block of a collective.
    pub fn add_block(&self, from: Rank, bytes: u64) {
        if let Some(peer) = self.cache.peer(from) {
            peer.blocks.add(bytes);
        }
    }
}
