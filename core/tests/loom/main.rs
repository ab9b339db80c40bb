//! Runs the recorder's own writer against its own reader, in every interleaving and reordering
//! that loom finds. Only the atomics and the clock are replaced.
//!
//! It has no harness, which would also run these modules' unit tests, outside loom.

#![allow(dead_code, unused_imports, reason = "only a part of each module is under test")]

use mpiscope_core::{function, histogram, label, limits, lock, memory, process, profile};

#[path = "../../src/recorder/mod.rs"]
mod recorder;

mod calls;
mod clock;
mod list;

mod atomic {
    pub use loom::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
}

fn main() {
    list::a_reader_sees_a_prefix_of_the_list_fully_built();
    calls::a_call_is_never_both_open_and_booked_nor_mixed_with_the_next();
    calls::nor_is_a_call_that_ends_out_of_order();
    calls::an_extreme_covers_every_sample_that_a_reader_counts();
}
