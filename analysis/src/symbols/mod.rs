//! Gives addresses their functions, files and lines, from the files that the program was run from.

mod binary;
mod library_frames;
mod names;
mod sampled_frames;
mod spelling;

pub use names::{DebugDataLimit, Namer, Names, name_code};
