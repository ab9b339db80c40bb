//! What the functions that callgrind names are to a benchmark.
//!
//! The lists hold the starts of names. None may cover a function that the program's own code can be
//! inlined into, such as rayon's `join_context`.

/// The few instructions of ours that run before collection is off.
const OURS: [&str; 11] = [
    "mpiscope_annotations::async_region::",
    "mpiscope_annotations::region::",
    "mpiscope_annotations::site::",
    "mpiscope::spans::callgrind::",
    "mpiscope::spans::foreign::",
    "mpiscope::spans::layer::",
    "mpiscope::spans::standalone::",
    "mpiscope::spans::uncounted::",
    "crabgrind::",
    "valgrind_client_request_expr",
    "MPI_",
];

/// A thread runs these for as long as it has nothing to do.
const WAITING: [&str; 11] = [
    "rayon_core::registry::WorkerThread",
    "rayon_core::sleep::",
    "rayon_core::latch::",
    "crossbeam_deque::",
    "crossbeam_epoch::",
    "std::sys::sync::",
    "std::sys::pal::unix::futex",
    "std::sync::mpmc::",
    "sched_yield",
    "gomp_barrier_wait",
    "gomp_team_barrier_wait",
];

/// The C library's. Their way depends on the state of the heap, which MPI shares with the program,
/// or on whether another thread sleeps.
const UNSTEADY: [&str; 15] = [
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
];

/// The name to count a symbol's instructions under, which is the same in every build. `None` if
/// they are left out.
pub fn counted_name(symbol: &str) -> Option<String> {
    let name = symbol.split(".llvm.").next().unwrap_or(symbol);
    let is_hash =
        |(_, hash): &(&str, &str)| hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok();
    let name = name.rsplit_once("::h").filter(is_hash).map_or(name, |(name, _)| name);
    let path = name.trim_start_matches('<');
    let yields = path.starts_with("std::") && path.ends_with("::yield_now");
    if yields || OURS.iter().chain(&WAITING).any(|start| path.starts_with(start)) {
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
    !name.contains("::") && UNSTEADY.iter().any(|start| name.starts_with(start))
}

/// A call that went past the wrappers is counted with its spinning.
pub fn is_of_mpi(name: &str) -> bool {
    name.starts_with("PMPI_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_hold_the_programs_code_is_left_out() {
        let job =
            "<rayon_core::job::StackJob<rayon_core::latch::SpinLatch, app::Sum> as Job>::execute";
        assert_eq!(counted_name(job).as_deref(), Some(job));
        assert_eq!(counted_name("<rayon_core::latch::SpinLatch as Latch>::set"), None);
        assert_eq!(counted_name("app::step::h0123456789abcdef.llvm.42").unwrap(), "app::step");
        assert_eq!(["_int_free", "free_energy::sum", job].map(is_unsteady), [true, false, false]);
    }
}
