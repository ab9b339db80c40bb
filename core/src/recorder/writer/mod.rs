//! One thread's side of the recorder.

mod cache;
mod calls;
mod hooks;
mod piecewise;
mod tree;

pub use calls::Writer;
pub use hooks::Hooks;
pub use piecewise::PiecewiseCall;
pub use tree::{CallTree, EndedCall};
