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
/// The same for a call site or a sampled place.
pub const PLACE_BYTES: usize = 3072;

/// Call sites that one thread tells apart, and sampled addresses that one rank does.
pub const RECORDED_PLACES: usize = 16_384;
/// Longer names of functions and files are cut.
pub const SYMBOL_BYTES: usize = 4096;

/// The call sites, and as many sampled places, that one rank's profile keeps.
pub fn places_per_rank(world_size: u32) -> usize {
    const ON_ALL_RANKS: usize = 1 << 20;
    (ON_ALL_RANKS / world_size.clamp(1, 1024) as usize).min(RECORDED_PLACES)
}

/// The communicators that one rank tells apart, and that a merged profile does.
pub const RECORDED_COMMUNICATORS: usize = 256;
pub const MERGED_COMMUNICATORS: usize = 1024;

/// The threads of one rank that have rows of their own, at most.
pub const THREAD_ROWS: usize = 512;

/// The same in a job of this size.
pub fn thread_rows(world_size: u32) -> usize {
    const ON_ALL_RANKS: usize = 1 << 15;
    (ON_ALL_RANKS / world_size.clamp(1, 1024) as usize).min(THREAD_ROWS)
}

/// The slots of the time series.
pub const SLOTS: usize = 128;
/// The paths whose series a rank follows while it runs, that its profile keeps, and that a merged one does.
pub const FOLLOWED_PATHS: usize = 256;
pub const SERIES_PATHS: usize = 64;
pub const MERGED_SERIES_PATHS: usize = 256;
