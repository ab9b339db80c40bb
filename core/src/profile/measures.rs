//! The figures kept for one call path.

use serde::{Deserialize, Serialize};

use super::sorted::merge_sorted;
use crate::histogram::Histogram;

/// A call's payload, seen from the caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bytes {
    /// Received or read.
    pub incoming: u64,
    /// Sent or written.
    pub outgoing: u64,
}

impl Bytes {
    pub const NONE: Self = Self { incoming: 0, outgoing: 0 };

    pub const fn incoming(incoming: u64) -> Self {
        Self { incoming, outgoing: 0 }
    }

    pub const fn outgoing(outgoing: u64) -> Self {
        Self { incoming: 0, outgoing }
    }

    #[inline]
    pub const fn plus(self, other: Self) -> Self {
        Self {
            incoming: self.incoming.saturating_add(other.incoming),
            outgoing: self.outgoing.saturating_add(other.outgoing),
        }
    }

    /// The size that decides how long the transfer takes, as both directions can run at once.
    #[inline]
    pub fn larger(self) -> u64 {
        self.incoming.max(self.outgoing)
    }
}

/// Which of the optional figures were measured. The others are reported as `null`, not 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownFigures {
    pub bytes_in: bool,
    pub bytes_out: bool,
    pub idle: bool,
}

impl KnownFigures {
    pub fn merge(&mut self, other: Self) {
        self.bytes_in |= other.bytes_in;
        self.bytes_out |= other.bytes_out;
        self.idle |= other.idle;
    }
}

macro_rules! sums {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// Figures that add up: `u64` for a rank or a bin, `u128` for a whole job.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Sums<N> {
            $($(#[$doc])* pub $field: N,)*
        }

        impl<N: Copy> Sums<N> {
            fn zip<M>(&self, other: &Self, combine: impl Fn(N, N) -> M) -> Sums<M> {
                Sums { $($field: combine(self.$field, other.$field),)* }
            }
        }
    };
}

sums! {
    calls,
    /// On all threads, children included.
    total_ns,
    /// The part of `total_ns` on the main thread after `MPI_Init`. Only this enters shares.
    main_ns,
    /// The part of `total_ns` before the end of `MPI_Init`.
    startup_ns,
    /// The part of `total_ns` spent waiting for a partner that had not arrived.
    idle_ns,
    bytes_in,
    bytes_out,
    /// Synchronised collectives that this rank was the last to reach.
    came_last,
}

impl Sums<u64> {
    pub fn add(&mut self, other: &Self) {
        *self = self.zip(other, u64::saturating_add);
    }

    pub fn since(&self, earlier: &Self) -> Self {
        self.zip(earlier, u64::saturating_sub)
    }

    pub fn widen(&self) -> Sums<u128> {
        self.zip(self, |value, _| value.into())
    }
}

impl Sums<u128> {
    pub fn add(&mut self, other: &Self) {
        *self = self.zip(other, u128::saturating_add);
    }

    /// Time on all threads after `MPI_Init`.
    pub fn run_ns(&self) -> u128 {
        self.total_ns.saturating_sub(self.startup_ns)
    }

    /// Time on threads other than the main one.
    pub fn worker_ns(&self) -> u128 {
        self.run_ns().saturating_sub(self.main_ns)
    }
}

/// Sizes with the same number of bits: class 0 is no bytes, class n is 2^(n-1) to 2^n - 1.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct SizeClass(pub u8);

impl SizeClass {
    pub const COUNT: usize = 65;

    #[inline]
    pub const fn of(bytes: u64) -> Self {
        Self((u64::BITS - bytes.leading_zeros()) as u8)
    }

    pub const fn smallest(self) -> u64 {
        self.largest() - self.largest() / 2
    }

    pub const fn largest(self) -> u64 {
        if self.0 >= 64 { u64::MAX } else { (1 << self.0) - 1 }
    }
}

/// What a path did with one class of sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SizeRow {
    pub class: SizeClass,
    /// Messages of this size that the path started.
    pub messages: u64,
    /// Calls that could wait for a partner, and moved or completed this much data.
    pub calls: u64,
    /// The bytes of those calls.
    pub bytes: u128,
    /// Their time.
    pub total_ns: u128,
    /// The shortest of them; meaningless without `calls`.
    pub min_ns: u64,
}

pub(crate) fn merge_sizes(into: &mut Vec<SizeRow>, other: Vec<SizeRow>) {
    merge_sorted(
        into,
        other,
        |a, b| a.class.cmp(&b.class),
        |a, b| {
            a.min_ns = match (a.calls, b.calls) {
                (0, _) => b.min_ns,
                (_, 0) => a.min_ns,
                _ => a.min_ns.min(b.min_ns),
            };
            a.messages = a.messages.saturating_add(b.messages);
            a.calls = a.calls.saturating_add(b.calls);
            a.bytes = a.bytes.saturating_add(b.bytes);
            a.total_ns = a.total_ns.saturating_add(b.total_ns);
        },
    );
}

/// Everything measured for one path on one thread or rank.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Measures {
    pub known: KnownFigures,
    pub sums: Sums<u64>,
    pub durations: Histogram,
    /// Ascending by class.
    pub sizes: Vec<SizeRow>,
}

impl Measures {
    pub fn merge(&mut self, other: &Self) {
        self.merge_all(&[other]);
    }

    /// Quicker than one by one, which would pass over the growing histogram each time.
    pub(crate) fn merge_all(&mut self, others: &[&Self]) {
        for other in others {
            self.known.merge(other.known);
            self.sums.add(&other.sums);
            merge_sizes(&mut self.sizes, other.sizes.clone());
        }
        match others {
            // This saves finalize an allocation for each path.
            [only] => self.durations.merge(&only.durations),
            _ => {
                let all = Vec::from_iter(others.iter().map(|other| &other.durations));
                self.durations.merge(&Histogram::sum(&all))
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sums == Sums::default() && self.durations.is_empty() && self.sizes.is_empty()
    }

    /// Adds main-thread calls of `ns` each, as the recorder would. For constructing profiles.
    pub fn add_calls(&mut self, calls: u64, ns: u64) -> &mut Self {
        let total_ns = ns.saturating_mul(calls);
        self.durations.record(ns, calls);
        self.sums.add(&Sums { calls, total_ns, main_ns: total_ns, ..Sums::default() });
        self
    }

    /// Like [`Self::add_calls`], for blocking MPI calls that each move `bytes`.
    pub fn add_transfers(&mut self, calls: u64, ns: u64, bytes: Bytes) -> &mut Self {
        self.known.merge(KnownFigures { bytes_in: true, bytes_out: true, idle: false });
        self.sums.add(&Sums {
            bytes_in: bytes.incoming.saturating_mul(calls),
            bytes_out: bytes.outgoing.saturating_mul(calls),
            ..Sums::default()
        });
        let row = SizeRow {
            class: SizeClass::of(bytes.larger()),
            messages: calls,
            calls,
            bytes: u128::from(bytes.larger()) * u128::from(calls),
            total_ns: u128::from(ns) * u128::from(calls),
            min_ns: ns,
        };
        merge_sizes(&mut self.sizes, vec![row]);
        self.add_calls(calls, ns)
    }
}
