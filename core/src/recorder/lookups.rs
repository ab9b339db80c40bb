//! What callers ask a writer for: counters, labels, and the traffic with a peer.

use super::{
    allocation::allocating,
    counters::{CommunicatorNumber, Counters},
    frame::{FrameKind, Token},
    layouts::{LiveStack, UnwoundStack},
    paths::{CallPath, LabelId, Source},
    writer::Writer,
};
use crate::{function::MpiFunction, label::Label, profile::Rank};

impl Writer {
    /// The counters for an MPI call here; `None` inside an MPI operation, which holds its time.
    #[inline(always)]
    pub fn counters_for(&self, function: MpiFunction) -> Option<&'static Counters> {
        #[cold]
        fn from_table(writer: &Writer, label: LabelId) -> Option<&'static Counters> {
            (!writer.path().within_mpi).then(|| writer.child(label, FrameKind::Call))?
        }
        let label = LabelId::of(function);
        self.recent_child(label).or_else(|| from_table(self, label))
    }

    /// The same for the site that is making the call, if that can be told.
    #[inline(always)]
    pub fn site_counters_for(
        &self,
        function: MpiFunction,
        live: impl LiveStack,
    ) -> Option<&'static Counters> {
        let path_key = self.innermost()?.child_keys.of(LabelId::of(function));
        match self.layouts.predicted(path_key, live) {
            None => self.at_unexpected_site(function, path_key, live),
            predicted => predicted,
        }
    }

    #[cold]
    #[inline(never)]
    fn at_unexpected_site(
        &self,
        function: MpiFunction,
        path_key: u64,
        live: impl LiveStack,
    ) -> Option<&'static Counters> {
        let plain = self.counters_for(function)?;
        Some(self.layouts.search(plain, live).unwrap_or_else(|branch| {
            let Some(UnwoundStack { stack, words }) = allocating(|| live.unwind()).flatten() else {
                return plain;
            };
            let counters = self.cache.site_counters(plain.path, &stack).unwrap_or(plain);
            if let Some(words) = words {
                self.layouts.add(branch, (live.anchor(), path_key), counters, words);
            }
            counters
        }))
    }

    /// This thread's counters for the same path and site, on a communicator.
    #[inline]
    pub fn on_communicator(
        &self,
        counters: &'static Counters,
        communicator: CommunicatorNumber,
    ) -> &'static Counters {
        #[inline(never)]
        fn on_another(
            writer: &Writer,
            first: &'static Counters,
            communicator: CommunicatorNumber,
        ) -> &'static Counters {
            if first.claim_for(communicator) {
                return first;
            }
            let recent = first.recent_sibling.get().filter(|it| it.communicator() == communicator);
            let sibling = recent.or_else(|| writer.cache.sibling(first, communicator));
            sibling.inspect(|sibling| first.recent_sibling.set(sibling)).unwrap_or(first)
        }
        if counters.communicator() == communicator {
            counters
        } else {
            on_another(self, counters, communicator)
        }
    }

    /// This thread's counters for a path that any thread has seen.
    #[inline]
    pub fn counters(&self, path: &'static CallPath) -> Option<&'static Counters> {
        self.cache.counters(path)
    }

    /// This thread's counters for the same path, site and communicator as these, which may be another thread's.
    #[inline(always)]
    pub fn adopt(&self, counters: &'static Counters) -> Option<&'static Counters> {
        #[cold]
        fn from_other_thread(
            writer: &Writer,
            theirs: &'static Counters,
        ) -> Option<&'static Counters> {
            let at_site = theirs
                .stack
                .as_ref()
                .and_then(|stack| writer.cache.site_counters(theirs.path, stack));
            let own = at_site.or_else(|| writer.counters(theirs.path))?;
            Some(
                theirs
                    .known_communicator()
                    .map_or(own, |number| writer.on_communicator(own, number)),
            )
        }
        match counters.thread == self.record.number {
            true => Some(counters),
            false => from_other_thread(self, counters),
        }
    }

    /// The label of something with a fixed address, such as a call site.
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

    /// Opens a region by its name, if this thread has just been there.
    #[inline(always)]
    pub fn try_enter_named(&self, name: &[u8], source: Option<Source>) -> Option<Token> {
        self.try_enter(self.cache.recent_label(name, source)?, self.fresh_token())
    }

    #[inline(always)]
    pub fn add_sent(&self, to: Rank, bytes: u64) {
        if let Some(peer) = self.cache.peer(to) {
            peer.sent.add(bytes);
        }
    }

    #[inline(always)]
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
