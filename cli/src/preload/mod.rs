//! The preload libraries on this machine, one for each MPI, and which fits a program.

mod choice;
mod linkage;
mod places;

pub use choice::library_for;
pub use linkage::{Linkage, why_unseen};
pub use places::{LIBRARY, built_folder};
