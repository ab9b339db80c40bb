//! The recorder: a call tree per thread, which one thread writes and any thread may read.
//!
//! Once a thread has seen a path, recording it takes no lock and no atomic read-modify-write.
//! Nodes are never freed, so readers need no protection; an ended thread's tree goes to the next
//! thread that starts, so memory follows the most threads that ever ran at once.
//!
//! It knows no measurement. Those follow a thread through its [`Hooks`], and may tell the calls of
//! one path apart by an attribute.

// Each of these imports only those before it.
pub(crate) mod shared;

pub(crate) mod budget;

pub(crate) mod paths;
pub(crate) mod pauses;

pub(crate) mod counters;

pub(crate) mod thread;

pub(crate) mod snapshot;
pub(crate) mod writer;

pub use budget::{allocating, limit_warnings};
pub use counters::{Counters, DataLayout, Overhead};
pub use paths::{CallPath, LabelId, Source};
pub use pauses::{Epoch, is_paused};
pub use snapshot::main_thread_mpi_ns;
pub use snapshot::{
    CallSnapshot, ThreadSnapshot, Window, align_window, close_window, progress, snapshot_bytes,
};
pub use thread::{CallNote, Token};
pub use writer::{CallTree, EndedCall, Hooks, PiecewiseCall};
