//! The atomics of the writer and its readers. The loom test compiles those with its own.

pub use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
