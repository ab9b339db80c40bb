//! A rank's trace: its events, and the file that holds them. `docs/formats.md` describes the bytes.
//!
//! Only what a program needs in order to write one is here. The command reads and analyses them.

mod event;
mod file;

pub use event::{Channel, Collective, Event, Message, PathNumber, PostNumber, Words};
pub use file::{
    Alignment, BLOCK_WORDS, BlockHeader, ClockMap, ClockPair, EXTENSION, MAGIC, TraceHeader,
    TracePath, TraceThread, VERSION, folder, rank_file,
};
