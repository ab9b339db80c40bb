use std::{
    future::poll_fn,
    pin::pin,
    task::{Context, Poll, Waker},
};

use mpiscope_annotations::{instrument_mpi, region, scope};

#[region]
fn square(x: f64) -> f64 {
    x * x
}

#[region(level = 2)]
fn detail() {}

#[region(bytes_out = block.len())]
fn store(block: &[u8]) {}

#[instrument_mpi(MPI_Gather, bytes_in = 24)]
fn gather() {}

/// It is pending twice.
#[region]
async fn fetch() {
    let mut polls = [Poll::Pending, Poll::Pending].into_iter();
    poll_fn(|_| polls.next().unwrap_or(Poll::Ready(()))).await;
}

#[unsafe(no_mangle)]
#[region]
pub extern "C" fn kernel() {
    for step in 0..3 {
        let _step = scope!("step {}", step % 2);
        square(2.0);
    }
    detail();
    store(&[0; 100]);
    gather();
    let mut fetching = pin!(fetch());
    while fetching.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
}
