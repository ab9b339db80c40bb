//! Subscribers that change while the program runs, or cover only a part of it. The argument picks one.

use std::{env, thread};

use mpiscope::{region, scope};
use tracing::{
    debug, debug_span, dispatcher, info, info_span, subscriber::with_default, trace_span,
};
use tracing_subscriber::{EnvFilter, filter::LevelFilter, fmt, prelude::*, registry, reload};

#[region]
fn work() {}

/// Runs `work` before the reload, after it, and after the open spans have ended.
fn reloaded(next: Option<mpiscope::Layer>) {
    let (layer, handle) = reload::Layer::new(Some(mpiscope::layer()));
    registry().with(layer).init();
    let (own, foreign) = (scope!("own"), info_span!("foreign").entered());
    work();
    handle.reload(next).unwrap();
    work();
    drop(foreign);
    handle.reload(Some(mpiscope::layer())).unwrap();
    drop(scope!("after foreign"));
    drop(own);
    work();
}

/// Prints which of the spans exist at all.
fn spans_of_each_level() {
    work();
    let spans = [
        info_span!(target: "dependency", "at info"),
        debug_span!(target: "dependency", "at debug"),
        trace_span!(target: "dependency", "at trace"),
        trace_span!(target: "dependency", "operation", mpi_id = 1),
    ];
    for span in spans.iter().filter(|span| !span.is_disabled()) {
        span.in_scope(|| debug!("inside"));
        println!("made {}", span.metadata().unwrap().name());
    }
}

/// Each run is on a thread of its own, as tests are.
fn one_run_after_another() {
    for name in ["first", "second"] {
        let run = move || {
            let report = mpiscope::Report::File(format!("{name}.json").into());
            let _profile = mpiscope::builder().report(report).init();
            let _region = scope!(name);
            thread::sleep(std::time::Duration::from_millis(1));
            drop(mpiscope::init());
        };
        thread::spawn(run).join().unwrap();
    }
}

fn main() {
    let scenario = env::args().nth(1).expect("a scenario");
    if scenario == "two-runs" {
        return one_run_after_another();
    }
    let _profile = scenario.contains("init").then(mpiscope::init);
    match scenario.as_str() {
        "replaced" => reloaded(Some(mpiscope::layer())),
        "taken-out" => reloaded(None),
        "scoped-over-init" | "scoped-over-layer" => {
            if scenario.ends_with("layer") {
                registry().with(mpiscope::layer()).init();
            }
            work();
            with_default(registry(), work);
        }
        "scoped-layer" => {
            let _scoped = dispatcher::set_default(&registry().with(mpiscope::layer()).into());
            work();
            thread::spawn(work).join().unwrap();
        }
        "scoped-layer-after-a-thread" => {
            let _scoped = dispatcher::set_default(&registry().with(mpiscope::layer()).into());
            thread::spawn(work).join().unwrap();
            work();
        }
        "filter-in-a-scope" => {
            with_default(registry().with(mpiscope::layer()).with(LevelFilter::WARN), work);
        }
        "logs" => {
            registry().with(mpiscope::layer()).with(fmt::layer().without_time()).init();
            work();
            info!("a log line");
        }
        "levels-init" => {}
        "levels-layer" => registry().with(mpiscope::layer()).init(),
        "levels-builder" => registry().with(mpiscope::builder().spans("trace").layer()).init(),
        "levels-recipe" => {
            let logger = fmt::layer().with_filter(EnvFilter::from_default_env());
            registry().with(mpiscope::layer()).with(logger).init();
        }
        "levels-before-a-logger" => registry().with(mpiscope::layer()).with(fmt::layer()).init(),
        "levels-after-a-logger" => registry().with(fmt::layer()).with(mpiscope::layer()).init(),
        "levels-joined" => registry().with(fmt::layer().and_then(mpiscope::layer())).init(),
        "levels-in-a-list" => {
            registry().with(vec![mpiscope::layer().boxed(), fmt::layer().boxed()]).init();
        }
        "levels-on-fmt" => {
            let logger = fmt().with_max_level(LevelFilter::TRACE);
            logger.finish().with(mpiscope::layer()).init();
        }
        "levels-reloaded" => {
            let (layer, handle) = reload::Layer::new(mpiscope::layer());
            registry().with(layer).with(fmt::layer()).init();
            handle.reload(mpiscope::layer()).unwrap();
        }
        "levels-global-filter" => {
            registry().with(EnvFilter::from_default_env()).with(mpiscope::layer()).init();
        }
        "levels-global-filter-last" => {
            registry().with(mpiscope::layer()).with(EnvFilter::from_default_env()).init();
        }
        "levels-own-filter" => {
            registry().with(mpiscope::layer().with_filter(EnvFilter::from_default_env())).init();
        }
        "init-and-a-logger" => {
            assert!(fmt().try_init().is_err());
            debug!("of no interest");
            (1..=2).for_each(|line| tracing::error!(line, "the solver has diverged"));
        }
        "init-again" => {
            drop(mpi::initialize());
            return drop(mpiscope::init());
        }
        unknown => panic!("no scenario {unknown}"),
    }
    let _universe = mpi::initialize();
    if scenario.starts_with("levels") {
        spans_of_each_level();
    }
}
