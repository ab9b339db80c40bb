//! Gives addresses their functions, files and lines, from the files that the program was run from.

mod binary;
mod library_frames;
mod names;
mod spelling;

pub use names::{Names, name_code};
