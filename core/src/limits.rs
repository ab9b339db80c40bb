//! The limits of a call tree. Whatever lies beyond one is timed as `[overflow]`.

pub const PATHS: usize = 65_536;
pub const DEPTH: usize = 256;
pub const NAME_BYTES: usize = 1024;

/// Room for the root, the deepest region, an overflow entry, an MPI call in it, and one more
/// overflow entry for regions in that call.
pub const FRAMES: usize = DEPTH + 4;

/// What the recorder of one rank may take, for all its threads.
pub const RECORDER_BYTES: usize = 256 << 20;

/// What the call tree of a merged profile may take, on the rank that reports it.
pub const MERGED_BYTES: usize = 512 << 20;
pub const MERGED_PATHS: usize = 80_000;
/// What one path takes on its way through a profile, a file and a summary, apart from each rank's sums.
pub const PATH_BYTES: usize = 3072;
/// What one row by place in the code takes on that way.
pub const PLACE_BYTES: usize = 3072;

/// Longer names of functions and files are cut.
pub const SYMBOL_BYTES: usize = 4096;
