//! A program whose allocator makes spans: with `scope!`, or given `tracing` with that crate's macro.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    hint::black_box,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use mpi::traits::*;
use mpiscope::scope;

struct Annotated;

#[global_allocator]
static ALLOCATOR: Annotated = Annotated;
static USES_TRACING: AtomicBool = AtomicBool::new(false);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Annotated {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _span = USES_TRACING.load(Relaxed).then(|| tracing::info_span!("allocate").entered());
        let _region = _span.is_none().then(|| scope!("allocate"));
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let _span = USES_TRACING.load(Relaxed).then(|| tracing::info_span!("free").entered());
        let _region = _span.is_none().then(|| scope!("free"));
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(block, layout) }
    }
}

fn main() {
    USES_TRACING.store(std::env::args().any(|word| word == "tracing"), Relaxed);
    let _profile = mpiscope::init();
    let universe = mpi::initialize().unwrap();
    for step in 0..1000 {
        let _step = scope!("step");
        black_box(vec![step; 100]);
        universe.world().barrier();
    }
    for _ in 0..3 {
        std::thread::spawn(|| drop((scope!("worker"), black_box(vec![1; 100])))).join().unwrap();
    }
}
