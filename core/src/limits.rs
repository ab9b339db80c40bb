//! The limits of a call tree. Whatever lies beyond one is timed as `[overflow]`.

pub const PATHS: usize = 65_536;
pub const DEPTH: usize = 256;
pub const NAME_BYTES: usize = 1024;

/// Room for the root, the deepest region, an overflow entry, an MPI call in it, and one more
/// overflow entry for regions in that call.
pub const FRAMES: usize = DEPTH + 4;
