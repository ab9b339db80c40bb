//! Subscribers that change while the program runs, or cover only a part of it. The argument picks one.

use std::{env, thread};

use mpiscope::{region, scope};
use tracing::{dispatcher, info, info_span, subscriber::with_default};
use tracing_subscriber::{filter::LevelFilter, fmt, prelude::*, registry, reload};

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

fn main() {
    let scenario = env::args().nth(1).expect("a scenario");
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
        unknown => panic!("no scenario {unknown}"),
    }
    drop(mpi::initialize());
}
