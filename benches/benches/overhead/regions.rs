//! What one region adds to a call, against the floor of two clock reads.

use std::{cell::Cell, hint::black_box, thread, time::Instant};

use mpiscope::{region, scope};
use mpiscope_benches::median;
use mpiscope_tests::number;
use tracing::Dispatch;
use tracing_subscriber::prelude::*;

use crate::{child, figure, launches, spread};

const ROUNDS: u64 = 400;
const CALLS: u64 = 5_000;

/// Each case, and how many threads record it.
const CASES: [(&str, u64); 13] = [
    ("init", 1),
    ("init, 100 siblings", 1),
    ("init, 2 threads", 2),
    ("init, traced", 1),
    ("layer", 1),
    ("level off", 0),
    ("MPISCOPE=off", 0),
    ("init, uneven durations", 1),
    ("init, name at run time", 1),
    ("init, tracing's own span", 1),
    ("puffin", 0),
    ("fastrace", 0),
    ("tracing-timing", 0),
];

/// The floor in ns, and the added cost in floors.
fn launch(case: &str, threads: u64) -> [f64; 2] {
    let mode = if case == "MPISCOPE=off" { "off" } else { "on" };
    let trace = if case == "init, traced" { "on" } else { "off" };
    let outcome =
        child(None, &["region", case]).env("MPISCOPE", mode).env("MPISCOPE_TRACE", trace).run();
    if threads > 0 {
        let rows = outcome.rows("paths").iter();
        let leaves = rows.filter(|row| row["path"].as_array().is_some_and(|path| path.len() == 3));
        let calls: u64 = leaves.map(|row| number(row, "calls")).sum();
        assert_eq!(calls, threads * ROUNDS * CALLS, "{case}");
    }
    ["floor", "floors"].map(|name| figure(&outcome.stdout, name))
}

pub fn report() {
    let round = |_| CASES.map(|(case, threads)| launch(case, threads));
    let rounds: Vec<_> = (0..launches()).map(round).collect();
    println!("the floor is {:.1} ns", median(rounds.iter().flatten().map(|figures| figures[0])));
    for (position, (case, _)) in CASES.into_iter().enumerate() {
        let floors: Vec<f64> = rounds.iter().map(|round| round[position][1]).collect();
        println!("{case:<26} {} floors", spread(&floors));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
fn clock_reads() {
    // SAFETY: every x86-64 CPU has `rdtsc`.
    let read = || unsafe { std::arch::x86_64::_rdtsc() };
    let start = read();
    black_box(read().wrapping_sub(start));
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(never)]
fn clock_reads() {
    black_box(Instant::now().elapsed());
}

#[inline(never)]
fn bare() {
    black_box(());
}

#[inline(never)]
#[region]
fn annotated() {
    black_box(());
}

#[inline(never)]
#[region(level = 2)]
fn detailed() {
    black_box(());
}

/// Takes 0 to about 400 ns at random, so that no call's octave can be guessed from the last one's.
#[inline(never)]
fn uneven_work(seed: &Cell<u64>) {
    let step = |state: u64| state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    seed.set((0..=seed.get() >> 57).fold(seed.get(), |state, _| black_box(step(state))));
}

#[inline(never)]
#[region]
fn uneven(seed: &Cell<u64>) {
    uneven_work(seed);
}

#[inline(never)]
fn plain_span() {
    let _span = tracing::info_span!("span").entered();
    black_box(());
}

/// Calls 100 different regions, or as many bare fns, in turn.
macro_rules! siblings {
    ($(#[$attribute:meta])?) => {
        siblings!(@tens [$(#[$attribute])?] a b c d e f g h i j)
    };
    (@tens $attribute:tt $($ten:ident)*) => {{
        $(mod $ten { siblings!(@ones $attribute a b c d e f g h i j); })*
        || { $($ten::all();)* }
    }};
    (@ones $attribute:tt $($one:ident)*) => {
        $(siblings!(@one $attribute $one);)*
        pub fn all() { $($one();)* }
    };
    (@one [$($attribute:tt)*] $one:ident) => {
        #[inline(never)]
        $($attribute)*
        fn $one() { std::hint::black_box(()); }
    };
}

/// Nanoseconds for each of [`CALLS`] calls, where `work` makes `at_once` of them.
fn time(at_once: u64, work: impl Fn()) -> f64 {
    let start = Instant::now();
    (0..CALLS / at_once).for_each(|_| work());
    start.elapsed().as_nanos() as f64 / CALLS as f64
}

fn at_depth_three(timed: impl FnOnce() -> f64) -> f64 {
    let (_outer, _inner) = (scope!("outer"), scope!("inner"));
    timed()
}

/// Times the floor, `without` and `with` in turn in each round, and prints the medians.
fn compare(without: impl Fn() -> f64, with: impl Fn() -> f64) {
    let round = |_| (time(1, clock_reads) - time(1, bare), -without() + with());
    let rounds: Vec<(f64, f64)> = (0..ROUNDS).map(round).collect();
    let [floor, added, floors] =
        [|(floor, _)| floor, |(_, added)| added, |(floor, added)| added / floor]
            .map(|of: fn((f64, f64)) -> f64| median(rounds.iter().copied().map(of)));
    println!("floor {floor}\nadded {added}\nfloors {floors}");
}

fn against_bare(work: impl Fn() + Copy) {
    compare(|| time(1, bare), || at_depth_three(|| time(1, work)));
}

pub fn measure(case: &str) {
    let _profile = (case.starts_with("init") || case.contains("off")).then(mpiscope::init);
    match case {
        "init" | "init, traced" | "MPISCOPE=off" => against_bare(annotated),
        "level off" => against_bare(detailed),
        "init, 100 siblings" => compare(
            || time(100, siblings!()),
            || at_depth_three(|| time(100, siblings!(#[mpiscope::region]))),
        ),
        "init, 2 threads" => thread::scope(|threads| {
            (0..2).for_each(|_| _ = threads.spawn(|| against_bare(annotated)))
        }),
        "init, uneven durations" => {
            let seeds = [1, 1].map(Cell::new);
            compare(
                || time(1, || uneven_work(&seeds[0])),
                || at_depth_three(|| time(1, || uneven(&seeds[1]))),
            )
        }
        "init, name at run time" => against_bare(|| drop(scope!(black_box("assemble")))),
        "init, tracing's own span" => against_bare(plain_span),
        "layer" => through_layer(),
        // These two only log each span, so handing the batch over is timed with it.
        "puffin" => {
            puffin::set_scopes_on(true);
            let span = || {
                puffin::profile_scope!("inner");
            };
            let batch = || {
                {
                    puffin::profile_scope!("outer");
                    (0..CALLS).for_each(|_| span());
                }
                puffin::GlobalProfiler::lock().new_frame();
            };
            compare(|| time(1, bare), || time(CALLS, batch));
        }
        "fastrace" => {
            use fastrace::{collector::*, prelude::*};
            struct Discard;
            impl Reporter for Discard {
                fn report(&mut self, _: Vec<SpanRecord>) {}
            }
            fastrace::set_reporter(Discard, Config::default());
            let batch = || {
                {
                    let root = Span::root("outer", SpanContext::random());
                    let _parent = root.set_local_parent();
                    (0..CALLS).for_each(|_| drop(LocalSpan::enter_with_local_parent("inner")));
                }
                fastrace::flush();
            };
            compare(|| time(1, bare), || time(CALLS, batch));
        }
        "tracing-timing" => {
            let histogram = || tracing_timing::Histogram::new(2).expect("two digits are valid");
            tracing::subscriber::set_global_default(
                tracing_timing::Builder::default().build(histogram),
            )
            .expect("the first");
            // It times from a span's start to an event.
            compare(
                || time(1, bare),
                || time(1, || tracing::info_span!("inner").in_scope(|| tracing::info!("done"))),
            );
        }
        _ => panic!("unknown case {case}"),
    }
}

/// A region under a Registry with our Layer, against a span under one with an empty Layer.
fn through_layer() {
    struct Empty;
    impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Empty {}

    let empty = Dispatch::new(tracing_subscriber::registry().with(Empty));
    let ours = Dispatch::new(tracing_subscriber::registry().with(mpiscope::layer()));
    let spans = || {
        tracing::info_span!("outer")
            .in_scope(|| tracing::info_span!("inner").in_scope(|| time(1, plain_span)))
    };
    compare(
        || tracing::dispatcher::with_default(&empty, spans),
        || tracing::dispatcher::with_default(&ours, || at_depth_three(|| time(1, annotated))),
    );
}
