//! Finds the call site of an MPI call.
//!
//! Unwinding needs no frame pointers, but takes microseconds. So it also notes the few words on the
//! stack that decided the result. While those hold the same values, the recorder knows the site
//! without unwinding again.
//!
//! Six frames are unwound, and 16 in a debug build. Where libraries take up many, a site has fewer
//! callers.

use std::{iter, sync::atomic::Ordering::Relaxed};

use mpiscope_core::{
    measure::sites::{LiveStack, StackWord, UnwoundStack},
    memory::has_room,
    profile::{Place, Stack},
};

use super::{
    memory,
    registers::{self, Registers},
    walk::Walk,
};
use crate::sys::addresses::{self, UNLOADS};

/// Enough for a site and its two callers, among the frames of libraries that were not inlined.
const DEPTH: usize = if cfg!(debug_assertions) { Stack::DEEPEST } else { 6 };

/// A local of the wrapper that the program has called. It marks where our own frames end.
///
/// It holds the register of the frame pointer, so that the caller's is on the stack even if the
/// wrapper has had no need to save it.
#[repr(transparent)]
pub struct Anchor(usize);

impl Anchor {
    #[inline(always)]
    pub fn here() -> Self {
        Self(registers::frame_pointer())
    }
}

impl LiveStack for &Anchor {
    #[inline]
    fn anchor(self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    #[inline]
    fn value_of(self, word: StackWord) -> usize {
        // SAFETY: the recorder asks only about a word that `unwind` gave, in a frame that is live.
        unsafe { memory::word_at(word.address) }
    }

    fn unwind(self) -> Option<UnwoundStack> {
        const MOST_ALLOCATED: usize = 32 << 10;
        has_room(MOST_ALLOCATED).then_some(())?;
        let unloads = StackWord {
            address: UNLOADS.as_ptr().expose_provenance(),
            value: UNLOADS.load(Relaxed),
        };
        let mut walk = Walk::from(Registers::here());
        let first = walk.step_beyond(StackWord { address: self.anchor(), value: self.0 });
        let return_address = walk.deciding_words.last().copied().unwrap_or_default();
        let calls = first.into_iter().chain(iter::from_fn(|| first.and_then(|_| walk.step())));
        // A call that ends a parallel region may have become a jump, straight from the runtime.
        let places = calls
            .take(DEPTH)
            .map_while(addresses::locate)
            .skip_while(|address| address.module.is_runtime())
            .take_while(|address| !address.module.is_runtime())
            .filter(|address| !address.module.is_mpi())
            .map(Place::at);
        let stack = Stack(places.collect());
        walk.deciding_words.insert(0, unloads);
        Some(UnwoundStack { stack, words: walk.deciding_words, return_address })
    }
}
