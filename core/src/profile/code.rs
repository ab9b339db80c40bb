//! What a path's time is made of, by place in the code: its call sites, and its samples.

use super::{
    measures::{SizeRow, merge_sizes},
    place::{SourceLine, Stack},
    sorted::merge_sorted,
};
use crate::function::AnyFunction;

/// The code behind one path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PathCode {
    /// Of a region's annotation or span; the first, if several have this path.
    pub source: Option<SourceLine>,
    /// Of an MPI call. They add up to the path's figures. Ascending by key.
    pub sites: Vec<CodeRow>,
    /// Those taken in this path and in none of its children. Ascending by key.
    pub samples: Vec<CodeRow>,
}

/// The calls that one site made, or the samples that were taken at one place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CodeRow {
    pub stack: Stack,
    /// The call after which a thread spent most of its `before_ns`. Ranks that differ in it
    /// have rows of their own.
    pub previous: Option<PreviousCall>,
    /// Kept only until the site's idle time has been estimated from them.
    pub sizes: Vec<SizeRow>,
    /// Ascending by bin index.
    pub bins: Vec<(u16, CodeSums)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PreviousCall {
    pub function: AnyFunction,
    pub stack: Stack,
}

/// A rank's or a bin's figures for one row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CodeSums {
    /// Calls or samples.
    pub count: u64,
    /// The calls' time, or the CPU time that the samples stand for.
    pub ns: u64,
    /// The part of `ns` on the main thread.
    pub main_ns: u64,
    pub idle_ns: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// The threads' time outside MPI since their previous calls.
    pub before_ns: u64,
    /// The part of `before_ns` on the main thread.
    pub main_before_ns: u64,
}

impl CodeSums {
    pub fn add(&mut self, other: &Self) {
        let Self { count, ns, main_ns, idle_ns, bytes_in, bytes_out, before_ns, main_before_ns } =
            self;
        for (sum, more) in [
            (count, other.count),
            (ns, other.ns),
            (main_ns, other.main_ns),
            (idle_ns, other.idle_ns),
            (bytes_in, other.bytes_in),
            (bytes_out, other.bytes_out),
            (before_ns, other.before_ns),
            (main_before_ns, other.main_before_ns),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

impl CodeRow {
    pub(super) fn key(&self) -> (&Stack, Option<(u16, &Stack)>) {
        (&self.stack, self.previous.as_ref().map(|call| (call.function.id(), &call.stack)))
    }

    /// Over all bins.
    pub fn total(&self, figure: fn(&CodeSums) -> u64) -> u128 {
        self.bins.iter().map(|(_, sums)| u128::from(figure(sums))).sum()
    }

    /// Adds the other row's figures, whatever its key.
    pub fn absorb(&mut self, other: Self) {
        merge_sizes(&mut self.sizes, other.sizes);
        merge_sorted(&mut self.bins, other.bins, |a, b| a.0.cmp(&b.0), |a, b| a.1.add(&b.1));
    }

    /// Puts rows in order, and makes one of those that have the same key.
    pub fn tidy(rows: &mut Vec<Self>) {
        rows.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        rows.dedup_by(|next, kept| {
            let is_same = next.key() == kept.key();
            if is_same {
                kept.absorb(std::mem::take(next));
            }
            is_same
        });
    }

    pub(super) fn merge_all(into: &mut Vec<Self>, other: Vec<Self>) {
        merge_sorted(into, other, |a, b| a.key().cmp(&b.key()), Self::absorb);
    }
}

/// The two kinds of [`CodeRow`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeKind {
    Site,
    Sample,
}

impl PathCode {
    pub fn is_empty(&self) -> bool {
        self.source.is_none() && self.sites.is_empty() && self.samples.is_empty()
    }

    pub fn rows(&self, kind: CodeKind) -> &[CodeRow] {
        if kind == CodeKind::Site { &self.sites } else { &self.samples }
    }

    pub fn rows_mut(&mut self, kind: CodeKind) -> &mut Vec<CodeRow> {
        if kind == CodeKind::Site { &mut self.sites } else { &mut self.samples }
    }

    pub fn note_source(&mut self, source: Option<SourceLine>) {
        self.source = self.source.take().into_iter().chain(source).min();
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.note_source(other.source);
        CodeRow::merge_all(&mut self.sites, other.sites);
        CodeRow::merge_all(&mut self.samples, other.samples);
    }
}
