//! How threads share data: cells with one writer, a seqlock, and a lock that can be given up on.

mod cells;
mod lock;
mod seqlock;

pub use cells::{Counter, List, Minimum, Slot};
pub use lock::{Patience, locked_within};
pub use seqlock::{Frame, FrameContents};
