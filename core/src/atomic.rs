//! The atomics of the recorder. The loom test compiles the recorder with its own in their place.

pub use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
