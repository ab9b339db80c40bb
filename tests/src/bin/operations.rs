//! A library that reports its MPI operations with tracing alone. The argument is `init`,
//! `layer`, or `twice` for two layers.

use std::{env, thread, time::Duration};

use mpi::traits::*;
use mpiscope::{MpiFunction, instrument_mpi, scope};
use tracing::{Span, field::Empty, info_span};
use tracing_subscriber::prelude::*;

const SEND: u16 = 0;
const RECV: u16 = 1;
const BARRIER: u16 = 52;
const BCAST: u16 = 53;

#[tracing::instrument(fields(mpi_id = RECV, bytes_in))]
fn receive(length: u64) {
    Span::current().record("bytes_in", length);
}

#[instrument_mpi(Gather)]
fn own_operation() {
    Span::current().record("bytes_in", 70);
}

fn within(name: &str, work: impl Fn()) {
    let _region = scope!(name);
    (0..3).for_each(|_| work());
}

fn main() {
    let guard = (env::args().any(|word| word == "init")).then(mpiscope::init);
    if guard.is_none() {
        let second = env::args().any(|word| word == "twice").then(mpiscope::layer);
        tracing_subscriber::registry().with(mpiscope::layer()).with(second).init();
    }
    let universe = mpi::initialize().unwrap();
    let world = universe.world();

    within("stated", || info_span!("put", mpi_id = SEND, bytes_out = 100).in_scope(|| {}));
    within("recorded inside", || receive(40));
    within("recorded in our own", own_operation);
    within("recorded after", || {
        let span = info_span!("get", mpi_id = RECV, bytes_in = Empty);
        span.in_scope(|| {});
        span.record("bytes_in", 5).record("bytes_in", 9);
    });
    within("named later", || {
        let span = info_span!("spread", mpi_id = Empty, bytes_out = 7);
        span.record("mpi_id", BCAST).in_scope(|| {});
    });
    within("named inside", || {
        let span = info_span!("spread", mpi_id = Empty).entered();
        span.record("mpi_id", BCAST);
    });
    within("entered twice", || {
        let span = info_span!("poll", mpi_id = RECV, bytes_in = 1);
        (0..2).for_each(|_| span.in_scope(|| thread::sleep(Duration::from_millis(2))));
    });
    within("around a real call", || {
        info_span!("wait", mpi_id = BARRIER).in_scope(|| world.barrier())
    });
    within("nested", || {
        let _outer = info_span!("outer", mpi_id = BCAST, bytes_out = 8).entered();
        info_span!("inner", mpi_id = SEND, bytes_out = 1000).in_scope(|| world.barrier());
    });
    within("unknown", || info_span!("teleport", mpi_id = 60_000).in_scope(|| world.barrier()));

    if let Some(profile) = mpiscope::aggregate(&world).unwrap() {
        let receives = profile.function_durations(MpiFunction::Recv).unwrap();
        let slow = profile.path_durations(&["entered twice", "MPI_Recv"]).unwrap();
        println!("{} {} {}", receives.len(), slow.len(), slow.count_between(3_900_000, u64::MAX));
    }
}
