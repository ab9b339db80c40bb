//! The last rank is late by a sleep in `assemble`, and the others wait for it in various calls.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};
use mpiscope::scope;

const ROUNDS: u32 = 8;
const DELAY: Duration = Duration::from_millis(80);

fn main() {
    let scenario = std::env::args().nth(1).expect("a scenario");
    let _profile = mpiscope::init();
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    for _ in 0..ROUNDS {
        let _solve = scope!("solve");
        {
            let _assemble = scope!("assemble");
            let is_late = world.rank() == world.size() - 1;
            let until = Instant::now() + if is_late { DELAY } else { Duration::ZERO };
            while scenario == "poll-for-work" && Instant::now() < until {}
            sleep(until.saturating_duration_since(Instant::now()));
        }
        meet(&world, &scenario);
    }
}

fn meet(world: &SimpleCommunicator, scenario: &str) {
    let other = world.process_at_rank(world.size() - 1 - world.rank());
    let mut large = vec![1_u8; 1 << 20];
    match (scenario, world.rank() == 0) {
        ("allreduce", _) => world.all_reduce_into(&1, &mut 0, SystemOperation::sum()),
        ("late-receiver", true) => other.send(&large[..]),
        ("late-receiver", false) | ("receive", true) => _ = other.receive_into(&mut large[..]),
        ("probe", true) => drop(other.receive_vec::<u8>()),
        ("wait", true) => _ = other.immediate_receive::<u64>().get(),
        ("poll" | "poll-for-work", true) => {
            while other.immediate_probe().is_none() {}
            other.receive_into(&mut large[..]);
        }
        _ => other.send(&1_u64),
    }
}
