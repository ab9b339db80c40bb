//! The recorder is one for the process, so each test uses region names of its own.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    collections::BTreeSet,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
};

use mpiscope_core::{
    histogram::{Histogram, layout},
    label::Label,
    profile::{Node, Rank},
    recorder::{LabelId, Token},
    run::{self, Snapshot, with_writer},
};

struct CountingAllocator;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn label(name: &str) -> LabelId {
    LabelId::intern(&|| Label::region(name), None)
}

fn enter(label: LabelId) -> Token {
    with_writer(|writer| {
        let token = writer.unwrap().fresh_token();
        writer.unwrap().enter(label, token);
        token
    })
}

fn exit(token: Token) -> u64 {
    with_writer(|writer| writer.unwrap().exit(token).unwrap().ns)
}

fn recorded(path: &[&str]) -> Option<Node> {
    node_in(&run::snapshot(), path)
}

fn node_in(snapshot: &Snapshot, path: &[&str]) -> Option<Node> {
    let profile = snapshot.builder(Rank(0), 1, &Default::default()).finish();
    profile.tree().find(path).map(|node| profile.nodes[node].clone())
}

#[test]
fn the_histogram_holds_exactly_the_durations_and_only_new_octaves_allocate() {
    let label = label("exact");
    let mut durations = Vec::with_capacity(5_001);
    // The first octave above 4 ms also brings the table for the others up there.
    let first = enter(label);
    thread::sleep(std::time::Duration::from_millis(5));
    durations.push(exit(first));
    let before = ALLOCATIONS.get();
    for work in 0..5_000_u32 {
        let token = enter(label);
        (0..work % 700).for_each(|step| _ = std::hint::black_box(step));
        durations.push(exit(token));
    }
    let allocations = ALLOCATIONS.get() - before;

    let octaves: BTreeSet<_> =
        durations.iter().map(|&ns| layout::bucket_of(ns) / layout::OCTAVE_BUCKETS).collect();
    assert_eq!(allocations, octaves.len() - 1);
    let node = recorded(&["exact"]).unwrap();
    assert_eq!(
        (node.sums.calls, node.sums.total_ns),
        (5_001, durations.iter().sum::<u64>().into())
    );
    assert_eq!(node.durations, Histogram::from_iter(durations));
}

#[test]
fn snapshots_beside_writers_never_count_a_call_twice() {
    let (label, begun, stop) = (label("busy"), AtomicU64::new(0), AtomicBool::new(false));
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                while !stop.load(SeqCst) {
                    begun.fetch_add(1, SeqCst);
                    exit(enter(label));
                }
            });
        }
        // On a busy machine the writers may not run at all during a snapshot, so only those count
        // during which one began a call.
        let (mut overlaps, mut ahead) = (0, None);
        while overlaps < 100 && ahead.is_none() {
            let before = begun.load(SeqCst);
            let snapshot = run::snapshot();
            let after = begun.load(SeqCst);
            overlaps += u32::from(after > before);
            let seen = node_in(&snapshot, &["busy"]).map_or(0, |node| node.sums.calls);
            ahead = (seen > after.into()).then_some(seen);
        }
        stop.store(true, SeqCst);
        assert_eq!(ahead, None);
    });
    assert_eq!(recorded(&["busy"]).map_or(0, |node| node.sums.calls), begun.into_inner().into());
}

#[test]
fn a_call_that_outlives_its_parent_moves_up_and_keeps_its_time() {
    let (first, second) = (enter(label("first")), enter(label("second")));
    let (first_ns, second_ns) = (exit(first), exit(second));
    let [first, overlap, second] =
        [&["first"][..], &["first", "second"], &["second"]].map(|path| recorded(path).unwrap());
    assert_eq!([first.sums.calls, overlap.sums.calls, second.sums.calls], [1, 0, 1]);
    assert_eq!(first.sums.total_ns, first_ns.into());
    assert_eq!(overlap.sums.total_ns + second.sums.total_ns, second_ns.into());
    assert_eq!(second.durations.max(), Some(second_ns));
}
