//! Runs the recorder's own writer against its own reader, in every interleaving and reordering
//! that loom finds. Only the atomics, the clock, the meter and the series are replaced.
//!
//! It has no harness, which would also run these modules' unit tests, outside loom.

#![allow(dead_code, unused_imports, reason = "only a part of each module is under test")]

use mpiscope_core::{function, histogram, label, limits, memory, process, profile, trace};

#[path = "../../src/recorder/allocation.rs"]
mod allocation;
#[path = "../../src/recorder/buckets.rs"]
mod buckets;
#[path = "../../src/recorder/budget.rs"]
mod budget;
#[path = "../../src/recorder/cache.rs"]
mod cache;
#[path = "../../src/recorder/counters.rs"]
mod counters;
#[path = "../../src/recorder/frame.rs"]
mod frame;
#[path = "../../src/recorder/layouts.rs"]
mod layouts;
#[path = "../../src/recorder/note.rs"]
mod note;
#[path = "../../src/recorder/overflow.rs"]
mod overflow;
#[path = "../../src/recorder/paths.rs"]
mod paths;
#[path = "../../src/recorder/pauses.rs"]
mod pauses;
#[path = "../../src/recorder/poll_loop.rs"]
mod poll_loop;
#[path = "../../src/recorder/polls.rs"]
mod polls;
#[path = "../../src/recorder/publish.rs"]
mod publish;
#[path = "../../src/recorder/reading.rs"]
mod reading;
#[path = "../../src/recorder/ring.rs"]
mod ring;
#[path = "../../src/recorder/sizes.rs"]
mod sizes;
#[path = "../../src/recorder/stack.rs"]
mod stack;
#[path = "../../src/recorder/thread_record.rs"]
mod thread_record;
#[path = "../../src/recorder/trace_cursor.rs"]
mod trace_cursor;
#[path = "../../src/recorder/writer.rs"]
mod writer;

mod calls;
mod clock;
mod list;

/// Only a main thread asks it for a reading, and there is none here.
mod meter {
    pub fn read_if_due(_: u64) -> u64 {
        unreachable!()
    }
}

/// Likewise.
mod series {
    pub fn advance_if_due(_: u64) -> u64 {
        unreachable!()
    }
}

mod sync {
    pub use loom::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
}

fn main() {
    list::a_reader_sees_a_prefix_of_the_list_fully_built();
    calls::a_call_is_never_both_open_and_booked_nor_mixed_with_the_next();
    calls::nor_is_a_call_that_ends_out_of_order();
    calls::an_extreme_covers_every_sample_that_a_reader_counts();
}
