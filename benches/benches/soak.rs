//! A billion regions on threads that come and go, with checkpoints running all the while.
//! It fails unless the counts are exact and memory stays flat.
//!
//! `cargo bench -p mpiscope-benches --bench soak [-- EVENTS]`

use std::{
    env, fs,
    hint::black_box,
    path::Path,
    sync::{
        Barrier,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use mpiscope::{Report, region};
use mpiscope_analysis::runs;
use mpiscope_core::profile::Profile;

const THREADS: u64 = 64;
/// Each is one `outer` and `INNER_CALLS` of `inner`.
const TURNS_PER_THREAD: u64 = 5_000;
const INNER_CALLS: u64 = 9;
const EVENTS_PER_THREAD: u64 = TURNS_PER_THREAD * (1 + INNER_CALLS);
const BYTES: u64 = 24;
/// From the first tenth of the run to its end. Histograms gain an octave with each new longest
/// call; a tree kept for each ended thread would take hundreds of MiB.
const MOST_GROWTH_KIB: u64 = 4 * 1024;

#[region(bytes_out = BYTES)]
fn inner() {
    black_box(());
}

#[region]
fn outer() {
    (0..INNER_CALLS).for_each(|_| inner());
}

fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("Linux's /proc");
    let value = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    value.and_then(|value| value.trim().parse().ok()).expect("a resident size")
}

/// The calls and bytes of a region.
fn totals(profile: &Profile, name: &str) -> (u64, u64) {
    let node = profile.nodes.iter().find(|node| node.label.name() == name);
    node.map_or((0, 0), |node| (node.sums.calls as u64, node.sums.bytes_out as u64))
}

/// Keeps `THREADS` threads running, each replaced as it ends, until `lives` have.
fn churn(lives: u64, ended: &AtomicU64) {
    let (started, all_here) = (AtomicU64::new(0), Barrier::new(THREADS as usize));
    let live = |life| {
        outer();
        // The first generation is all alive at once, so the most trees are in use from the start.
        if life < THREADS {
            all_here.wait();
        }
        (1..TURNS_PER_THREAD).for_each(|_| outer());
    };
    let lane = |first| {
        let later = std::iter::repeat_with(|| THREADS + started.fetch_add(1, Relaxed));
        for life in [first].into_iter().chain(later).take_while(|&life| life < lives) {
            thread::scope(|scope| scope.spawn(|| live(life)).join().expect("a thread's life"));
            ended.fetch_add(1, Relaxed);
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|first| _ = scope.spawn(move || lane(first))));
}

/// Reads checkpoints until all threads have ended. Returns how many differed, and the resident
/// size at each tenth of the run.
fn observe(folder: &Path, lives: u64, ended: &AtomicU64) -> (u64, Vec<u64>) {
    let (mut checkpoints, mut wall_ns, mut sizes) = (0, 0, Vec::new());
    while sizes.len() < 10 {
        thread::sleep(Duration::from_millis(20));
        match runs::open(folder) {
            Ok(profile) => {
                checkpoints += u64::from(profile.wall.max.value != wall_ns);
                wall_ns = profile.wall.max.value;
            }
            Err(error) => assert_eq!(checkpoints, 0, "{error}"),
        }
        sizes.resize((ended.load(Relaxed) * 10 / lives) as usize, resident_kib());
    }
    (checkpoints, sizes)
}

fn main() {
    let asked = env::args().skip(1).find_map(|argument| argument.parse::<f64>().ok());
    let events = asked.unwrap_or(if mpiscope_benches::is_measuring() { 1e9 } else { 0.0 });
    let lives = (events as u64).div_ceil(EVENTS_PER_THREAD).max(THREADS);
    let folder = env::temp_dir().join(format!("mpiscope-soak-{}", std::process::id()));
    let settings = mpiscope::builder().directory(&folder).report(Report::None);
    let guard = settings.checkpoint(Duration::from_millis(10)).init();

    let (start, ended) = (Instant::now(), AtomicU64::new(0));
    let (checkpoints, sizes) = thread::scope(|scope| {
        scope.spawn(|| churn(lives, &ended));
        observe(&folder, lives, &ended)
    });
    drop(guard);
    let profile = runs::open(&folder).expect("the final profile");
    fs::remove_dir_all(&folder).expect("the benchmark's own folder");

    let (outer, inner) = (totals(&profile, "outer"), totals(&profile, "inner"));
    let trees = u64::from(profile.bins[0].threads);
    println!("{} events on {lives} threads in {:.1?}", outer.0 + inner.0, start.elapsed());
    println!("{trees} call trees, {checkpoints} checkpoints read");
    println!("resident KiB at each tenth: {sizes:?}");

    let turns = lives * TURNS_PER_THREAD;
    assert_eq!((outer.0, inner), (turns, (turns * INNER_CALLS, turns * INNER_CALLS * BYTES)));
    assert!(profile.is_complete() && checkpoints > 0);
    assert_eq!(trees, THREADS + 1, "one for each live thread, and the main thread's");
    assert!(sizes[9] <= sizes[0] + MOST_GROWTH_KIB, "memory has grown");
}
