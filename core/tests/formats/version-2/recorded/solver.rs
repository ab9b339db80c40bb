//! The program behind the recorded files. Its last rank works longest. `solver listen` ends in a
//! tight loop of polls, and `solver hang` in a deadlock.

use std::{hint::black_box, thread};

use mpi::{collective::SystemOperation, topology::Color, traits::*};
use mpiscope::{region, scope};

fn work(rounds: u64) -> f64 {
    (0..rounds).map(|round| black_box(round as f64).sqrt()).sum()
}

#[region]
fn assemble(rank: i32) -> f64 {
    thread::scope(|threads| {
        threads.spawn(|| {
            let _rows = scope!("rows");
            work(100_000)
        });
        work(200_000 + 400_000 * rank as u64)
    })
}

#[region]
fn halo(world: &impl Communicator) {
    let (rank, size) = (world.rank(), world.size());
    let mut request = world.process_at_rank((rank + size - 1) % size).immediate_receive::<u64>();
    world.process_at_rank((rank + 1) % size).send(&7_u64);
    while let Err(pending) = request.r#try() {
        request = pending;
        thread::sleep(std::time::Duration::from_millis(2));
    }
}

fn main() {
    let _profile = mpiscope::init();
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    let world = universe.world();
    let pair = world.split_by_color(Color::with_value(world.rank() / 2)).unwrap();
    pair.set_name("pair");
    for _ in 0..6 {
        let _step = scope!("step");
        let own = assemble(world.rank());
        pair.all_reduce_into(&[own; 16], &mut [0.0; 16], SystemOperation::sum());
        halo(&world);
        world.barrier();
    }
    let ending = std::env::args().nth(1).unwrap_or_default();
    if ending == "listen" {
        let _listening = scope!("listening");
        (0..20_000).for_each(|_| assert!(world.any_process().immediate_probe().is_none()));
    }
    if ending == "hang" {
        let _waiting = scope!("waiting");
        match world.rank() {
            rank @ (0 | 1) => drop(world.process_at_rank(1 - rank).receive_with_tag::<u64>(9)),
            _ => world.barrier(),
        }
    }
}
