//! Programs to trace. The accuracy benchmark runs each as it is, and with a change really made.

use std::{
    fs,
    thread::sleep,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use mpi::{topology::SimpleCommunicator, traits::*};
use mpiscope::scope;

const STEPS: u32 = 8;

fn work(region: &str, ms: f64) {
    let _region = scope!(region);
    sleep(Duration::from_secs_f64(ms / 1000.0));
}

/// One rank. Each saves the times of day at which it came to its barriers.
pub fn run(program: &str, is_changed: bool) {
    let (mut bulk, mut arrivals) =
        (vec![1_u8; if program == "bulk" { 64 << 20 } else { 0 }], Vec::new());
    let _profile = mpiscope::init();
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let (rank, either) =
        (world.rank(), |before: f64, after: f64| if is_changed { after } else { before });
    for step in 0..STEPS {
        let _solve = scope!("solve");
        match (program, rank) {
            ("even", _) => [("smooth", 10.0), ("assemble", either(40.0, 20.0))]
                .into_iter()
                .for_each(|(name, ms)| work(name, ms)),
            ("two-bottlenecks" | "overlapped", 0) => {
                work("assemble", if program == "overlapped" { 60.0 } else { either(60.0, 15.0) })
            }
            ("two-bottlenecks", _) => work("smooth", 40.0 / f64::from(rank)),
            ("overlapped", _) => work("log", either(10.0, 0.0)),
            ("uneven", _) => {
                work("assemble", either(10.0 + 20.0 * f64::from((rank + step as i32) % 4), 40.0))
            }
            ("pipeline", _) => {
                pass_on(&world, [20.0, either(50.0, 10.0), 30.0][rank as usize]);
                continue;
            }
            ("bulk", _) => {
                work("assemble", 20.0);
                let (other, length) =
                    (world.process_at_rank(1 - rank), if is_changed { 8 } else { bulk.len() });
                if rank == 0 {
                    other.send(&bulk[..length])
                } else {
                    _ = other.receive_into(&mut bulk[..length])
                }
            }
            ("many-calls", _) => (0..5000).for_each(|_| world.barrier()),
            _ => panic!("no program {program}"),
        }
        arrivals.push(SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos());
        world.barrier();
    }
    drop(universe);
    fs::write(format!("arrivals.{rank}"), format!("{arrivals:?}")).unwrap();
}

/// This rank's stage of a pipeline.
fn pass_on(world: &SimpleCommunicator, ms: f64) {
    if world.rank() > 0 {
        world.any_process().receive::<u8>();
    }
    work(["read", "filter", "write"][world.rank() as usize], ms);
    if world.rank() + 1 < world.size() {
        world.process_at_rank(world.rank() + 1).synchronous_send(&1_u8);
    }
}
