//! MPI's handles as keys.

#![allow(dead_code, reason = "some of this serves only the wrappers of the `intercept` feature")]

use std::{
    ffi::c_int,
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use mpi::ffi::{MPI_Comm, MPI_Datatype, MPI_Group, MPI_Message, MPI_Request, MPI_Win};

/// A handle as a key: it is a pointer in Open MPI, and an int in MPICH.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HandleKey(pub usize);

impl HandleKey {
    /// A number below 2^`bits`, by Fibonacci hashing: pointers differ only in their middle bits.
    #[inline]
    pub fn spread(self, bits: u32) -> usize {
        ((self.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bits)) as usize
    }
}

pub trait Handle: Copy {
    fn key(self) -> HandleKey;
    fn of(key: HandleKey) -> Self;
}

impl Handle for c_int {
    #[inline]
    fn key(self) -> HandleKey {
        HandleKey(self as usize)
    }

    fn of(key: HandleKey) -> Self {
        key.0 as Self
    }
}

impl<T> Handle for *mut T {
    #[inline]
    fn key(self) -> HandleKey {
        HandleKey(self.expose_provenance())
    }

    fn of(key: HandleKey) -> Self {
        std::ptr::with_exposed_provenance_mut(key.0)
    }
}

macro_rules! handles {
    ($($handle:ty)*) => {$(
        impl Handle for $handle {
            #[inline]
            fn key(self) -> HandleKey {
                self.0.key()
            }

            fn of(key: HandleKey) -> Self {
                Self(Handle::of(key))
            }
        }
    )*};
}
handles!(MPI_Comm MPI_Datatype MPI_Group MPI_Message MPI_Request MPI_Win);

/// Facts about a few handles, read without a lock. A handle whose place is taken goes without.
///
/// Changes must not overlap, and no valid handle is 0.
pub struct HandleSlots<T, const N: usize> {
    handles: [AtomicUsize; N],
    facts: [T; N],
}

impl<T, const N: usize> HandleSlots<T, N> {
    pub const fn new(facts: [T; N]) -> Self {
        Self { handles: [const { AtomicUsize::new(0) }; N], facts }
    }

    #[inline]
    pub fn get(&self, handle: HandleKey) -> Option<&T> {
        let place = handle.spread(N.ilog2());
        (self.handles[place].load(Acquire) == handle.0).then(|| &self.facts[place])
    }

    pub fn is_free(&self, handle: HandleKey) -> bool {
        self.handles[handle.spread(N.ilog2())].load(Relaxed) == 0
    }

    pub fn claim(&self, handle: HandleKey, fill: impl FnOnce(&T)) {
        let place = handle.spread(N.ilog2());
        if self.is_free(handle) {
            fill(&self.facts[place]);
            self.handles[place].store(handle.0, Release);
        }
    }

    pub fn release(&self, handle: HandleKey) {
        if self.get(handle).is_some() {
            self.handles[handle.spread(N.ilog2())].store(0, Relaxed);
        }
    }
}
