//! Benchmarks of everyday Rust, whose counts chance has a say in. With the fault, each does 51
//! equal pieces of work in place of 50.

use std::{collections::HashMap, hint::black_box, sync::LazyLock};

use mpiscope::{
    bench::{Benchmark, Suite},
    region,
};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

pub const NAMES: [&str; 5] = ["hash maps", "growing vectors", "strings", "sorting", "rayon"];

fn scrambled(count: u64) -> impl Iterator<Item = u64> {
    (0..count).map(|number| number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40)
}

/// The order of the map decides how long the sort takes.
#[region]
fn sorted_keys(pieces: usize) {
    for _ in 0..pieces {
        let table: HashMap<u64, u64> = scrambled(black_box(200)).map(|key| (key, 1)).collect();
        let mut keys = Vec::from_iter(table.into_keys());
        keys.sort_unstable();
        black_box(keys);
    }
}

#[region]
fn collect_rows(pieces: usize) {
    for _ in 0..pieces {
        let mut rows = vec![Vec::new(); 4];
        (0..black_box(8000)).for_each(|cell| rows[cell % 4].push(cell));
        black_box(rows);
    }
}

#[region]
fn join_words(pieces: usize) {
    for _ in 0..pieces {
        let words = Vec::from_iter(scrambled(black_box(50)).map(|number| format!("cell {number}")));
        black_box(words.join(", ").to_uppercase().replace("CELL", "node"));
    }
}

#[region]
fn sort_values(pieces: usize) {
    for _ in 0..pieces {
        let mut values = Vec::from_iter(scrambled(black_box(1000)));
        values.sort();
        black_box(values);
    }
}

/// A launcher may bind a rank to one core, where rayon would start one worker.
static POOL: LazyLock<ThreadPool> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(4).build().expect("a pool"));

#[region]
fn sum_in_a_pool(pieces: usize) {
    let piece = |_| scrambled(black_box(5000)).map(black_box).sum::<u64>();
    black_box(POOL.install(|| (0..pieces).into_par_iter().map(piece).sum::<u64>()));
    // The workers spin for a while before they sleep, and that falls into this region.
    let _serial = mpiscope::scope!("serial");
    black_box(scrambled(black_box(100 * pieces as u64)).map(black_box).sum::<u64>());
}

pub fn suite(has_more_work: bool) -> Suite<'static> {
    let pieces = 50 + usize::from(has_more_work);
    let routines = [sorted_keys, collect_rows, join_words, sort_values, sum_in_a_pool];
    NAMES.into_iter().zip(routines).fold(Suite::new(), |suite, (name, routine)| {
        // Only the vectors feel a second rank, whose messages stir the heap.
        let ranks = if name == "growing vectors" { 2 } else { 1 };
        let benchmark = Benchmark::new(name, move |bencher| bencher.iter(|| routine(pieces)));
        suite.bench(benchmark.ranks([ranks]))
    })
}
