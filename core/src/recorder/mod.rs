//! The recorder: a call tree per thread, which one thread writes and any thread may read.
//!
//! Once a thread has seen a path, recording it takes no lock and no atomic read-modify-write.
//! Nodes are never freed, so readers need no protection; an ended thread's tree goes to the next
//! thread that starts, so memory follows the most threads that ever ran at once.

mod allocation;
mod buckets;
mod budget;
mod cache;
mod control;
mod counters;
mod frame;
mod layouts;
mod lookups;
mod meter;
mod note;
mod overflow;
mod own_windows;
mod paths;
mod patience;
mod pauses;
mod piecewise;
mod poll_loop;
mod polls;
mod publish;
mod reading;
mod ring;
mod samples;
mod series;
mod sizes;
mod snapshot;
mod stack;
mod sync;
mod tasks;
mod thread_record;
mod threads;
mod to_profile;
mod trace;
mod trace_cursor;
mod usage;
mod writer;

pub use allocation::allocating;
pub use control::{pause, resume};
pub use counters::{CommunicatorNumber, Counters, Surcharge};
pub use frame::Token;
pub use layouts::{LiveStack, StackWord, UnwoundStack};
pub use note::CallNote;
pub use overflow::limit_warnings;
pub use own_windows::WindowId;
pub use paths::{CallPath, LabelId, Source};
pub use pauses::{Epoch, is_paused};
pub use piecewise::PiecewiseCall;
pub use ring::{LEAST_RING_BYTES, MOST_RING_BYTES};
pub use samples::SampleContext;
pub use snapshot::{
    Snapshot, ThreadSnapshot, Window, close_window, progress, reset, snapshot, snapshot_bytes,
    start_run,
};
pub use tasks::OWN_THREAD_NAME;
pub use threads::{
    event_cost_ns, ignore_this_thread, with_leased_writer, with_writer, with_writer_if,
};
pub use to_profile::Extract;
pub use trace::{TraceReading, read_trace, start_trace, stop_trace};
pub use trace_cursor::is_tracing;
pub use writer::{EndedCall, Writer};
