//! Jobs on two ranks that are looked at while they run. The first argument names the case.

use std::{
    env, fs,
    hint::black_box,
    io::{self, Read},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};
use mpiscope::scope;

const MIB: usize = 1 << 20;

#[inline(never)]
fn converge(has_regions: bool) {
    loop {
        let _step = has_regions.then(|| scope!("step"));
        (0..100_000).for_each(|cell| _ = black_box(cell)); // @converge
    }
}

#[inline(never)]
fn wait_for_work(world: &SimpleCommunicator) {
    while world.any_process().immediate_probe().is_none() {} // @poll
}

#[inline(never)]
fn read_order() {
    let (mut reader, _writer) = io::pipe().unwrap();
    reader.read_exact(&mut [0]).unwrap(); // @pipe
}

/// Whether rank 0 has found this file.
fn is_told(world: &SimpleCommunicator, word: &str) -> bool {
    let (own, mut any) = (u8::from(world.rank() == 0 && Path::new(word).exists()), 0);
    world.all_reduce_into(&own, &mut any, SystemOperation::max());
    any == 1
}

fn steps_until(world: &SimpleCommunicator, word: &str, region: &str, ms: u64) {
    while !is_told(world, word) {
        let _step = scope!(region);
        thread::sleep(Duration::from_millis(ms));
    }
}

/// Both ranks take 200 MiB at once. Rank 1 then keeps so many more each second, by the clock.
fn allocate(world: &SimpleCommunicator, mib_per_s: u128) {
    let mesh = {
        let _set_up = scope!("set_up");
        vec![1_u8; 200 * MIB]
    };
    let (start, mut history) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_secs(4) {
        let due = world.rank() as u128 * mib_per_s * start.elapsed().as_millis() / 1000;
        let _remember = scope!("remember");
        history.resize_with(due as usize, || vec![1_u8; MIB]);
        thread::sleep(Duration::from_millis(10));
    }
    std::mem::forget(black_box((mesh, history)));
}

fn write_results() {
    thread::sleep(Duration::from_secs(8));
    fs::write("results", "whole").unwrap();
}

fn main() {
    let _profile = mpiscope::init();
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    world.barrier(); // @first
    match (env::args().nth(1).unwrap().as_str(), world.rank()) {
        ("spin", 1) => converge(false),
        ("regions", 1) => converge(true),
        ("poll", 1) => wait_for_work(&world),
        ("pipe", 1) => read_order(),
        ("phases", rank) => {
            steps_until(&world, "switch", "relax", 20);
            steps_until(&world, "release", "refine", if rank == 1 { 50 } else { 5 });
        }
        ("leak", _) => allocate(&world, 40),
        ("level", _) => allocate(&world, 0),
        ("panic", 0) => write_results(),
        ("panic", _) => panic!("the mesh is tangled"),
        _ => {}
    }
    world.barrier(); // @barrier
}
