//! What the functions that callgrind names are to a benchmark.

/// Starts of names. The few instructions of ours that run before collection is off.
const OURS: [&str; 5] = [
    "mpiscope::spans::callgrind::",
    "mpiscope::spans::uncounted::",
    "crabgrind::",
    "valgrind_client_request_expr",
    "MPI_",
];

/// Parts of names. A thread runs these for as long as it has nothing to do.
const WAITING: [&str; 12] = [
    "rayon_core::registry::WorkerThread",
    "rayon_core::sleep::",
    "rayon_core::latch::",
    "crossbeam_deque::",
    "crossbeam_epoch::",
    "std::sys::sync::",
    "std::sys::pal::unix::futex",
    "std::sync::mpmc::",
    "::yield_now",
    "sched_yield",
    "gomp_barrier_wait",
    "gomp_team_barrier_wait",
];

/// Starts of names. Their way depends on the state of the heap, which MPI shares with the program,
/// or on which thread has stolen which job.
const UNSTEADY: [&str; 16] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "cfree",
    "_int_",
    "_mid_memalign",
    "unlink_chunk",
    "sysmalloc",
    "systrim",
    "tcache_",
    "alloc_perturb",
    "__libc_malloc",
    "__libc_calloc",
    "syscall",
    "rayon_core::",
];

/// The name to count a symbol's instructions under, which is the same in every build. `None` if
/// they are left out.
pub fn counted_name(symbol: &str) -> Option<String> {
    let name = symbol.split(".llvm.").next().unwrap_or(symbol);
    let is_hash =
        |(_, hash): &(&str, &str)| hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok();
    let name = name.rsplit_once("::h").filter(is_hash).map_or(name, |(name, _)| name);
    let path = name.trim_start_matches('<');
    if OURS.iter().any(|ours| path.starts_with(ours))
        || WAITING.iter().any(|part| name.contains(part))
    {
        None
    } else if path.starts_with("mpiscope::api::bench::") {
        // The compiler has inlined it into the harness.
        Some("the benchmark's closure".into())
    } else if name.starts_with("0x") {
        Some("code without symbols".into())
    } else {
        Some(name.into())
    }
}

pub fn is_unsteady(name: &str) -> bool {
    let name = name.trim_start_matches('<');
    let is_of =
        |start: &&str| name.starts_with(start) && name.contains("::") == start.contains("::");
    UNSTEADY.iter().any(is_of)
}

/// A call that went past the wrappers, as from Fortran, is counted with its spinning.
pub fn is_of_mpi(name: &str) -> bool {
    name.starts_with("PMPI_")
}
