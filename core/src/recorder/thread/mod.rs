//! The part of each thread's recording that other threads read.

mod frame;
mod note;
mod record;
pub(crate) mod registry;
mod stack;

pub use frame::Token;
pub(crate) use frame::{FrameKind, elapsed_ns};
pub use note::CallNote;
pub use record::ThreadRecord;
pub(crate) use stack::StackLevel;
