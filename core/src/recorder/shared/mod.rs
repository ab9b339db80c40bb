//! How threads share data: cells with one writer, and a seqlock.

mod cells;
mod seqlock;

pub use cells::{Counter, List, Minimum, Slot};
pub use seqlock::{Frame, FrameContents};
