//! What callers ask a writer for: counters, labels, and the traffic with a peer.

use super::{
    counters::Counters,
    frame::FrameKind,
    paths::{CallPath, LabelId},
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

    /// This thread's counters for a path that any thread has seen.
    #[inline]
    pub fn counters(&self, path: &'static CallPath) -> Option<&'static Counters> {
        self.cache.counters(path)
    }

    /// This thread's counters for the same path as these, which may be another thread's.
    #[inline(always)]
    pub fn adopt(&self, counters: &'static Counters) -> Option<&'static Counters> {
        #[cold]
        fn from_other_thread(
            writer: &Writer,
            path: &'static CallPath,
        ) -> Option<&'static Counters> {
            writer.counters(path)
        }
        match counters.thread == self.record.number {
            true => Some(counters),
            false => from_other_thread(self, counters.path),
        }
    }

    /// The label of something with a fixed address, such as a call site.
    pub fn label_at(&self, address: usize, label: &dyn Fn() -> Label) -> LabelId {
        self.cache.label_at(address, label)
    }

    /// The label of a region that is named at run time.
    pub fn label_named(&self, name: &str) -> LabelId {
        self.cache.label_named(name)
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
}
