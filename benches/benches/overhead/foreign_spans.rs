//! What another crate's TRACE span costs when nobody has asked for it.

use std::{hint::black_box, time::Instant};

use mpiscope_benches::median;
use tracing_subscriber::{EnvFilter, fmt, prelude::*};

use crate::{child, figure, launches, spread};

const ROUNDS: u32 = 200;
const CALLS: u32 = 20_000;

const CASES: [&str; 6] = [
    "no subscriber",
    "init",
    "layer",
    "layer and a logger",
    "init, MPISCOPE=off",
    "layer and a logger, MPISCOPE=off",
];

#[inline(never)]
fn look_up(key: u32) -> u32 {
    let _span = tracing::trace_span!(target: "a_dependency", "look_up").entered();
    key.wrapping_mul(31)
}

pub fn measure(case: &str) {
    let _profile = case.starts_with("init").then(mpiscope::init);
    if case.starts_with("layer and a logger") {
        let logger = fmt::layer().with_filter(EnvFilter::from_default_env());
        tracing_subscriber::registry().with(mpiscope::layer()).with(logger).init();
    } else if case == "layer" {
        tracing_subscriber::registry().with(mpiscope::layer()).init();
    }
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|key| _ = black_box(look_up(black_box(key))));
        start.elapsed().as_nanos() as f64 / f64::from(CALLS)
    };
    println!("ns {}", median((0..ROUNDS).map(round)));
}

pub fn report() {
    let launch = |case: &str| {
        let mode = if case.ends_with("off") { "off" } else { "on" };
        figure(&child(None, &["foreign", case]).env("MPISCOPE", mode).run().stdout, "ns")
    };
    let rounds: Vec<_> = (0..launches()).map(|_| CASES.map(launch)).collect();
    for (position, case) in CASES.into_iter().enumerate() {
        let [own, added] = [0.0, 1.0].map(|share_of_bare| {
            Vec::from_iter(rounds.iter().map(|round| round[position] - share_of_bare * round[0]))
        });
        println!("{case:<34} {} ns, of which added {}", spread(&own), spread(&added));
    }
}
