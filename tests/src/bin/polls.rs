//! Tight loops of polls.

use std::{thread::sleep, time::Duration};

use mpi::traits::*;
use mpiscope::scope;

const ROUNDS: u64 = 200;
const POLLS: u64 = 1000;

/// Its two callers have stacks of one depth.
#[inline(never)]
fn probe_often(world: &impl Communicator, polls: u64) {
    for _ in 0..polls {
        assert!(world.any_process().immediate_probe_with_tag(1).is_none());
    }
}

fn main() {
    let _profile = mpiscope::init();
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let own = world.this_process();
    let probe = || assert!(world.any_process().immediate_probe_with_tag(1).is_none());
    {
        let (_places, copy) = (scope!("places"), world.duplicate());
        for poll in 0..30 * POLLS {
            probe();
            if poll % 3 == 0 {
                probe();
            }
            if poll % 1000 == 0 {
                probe();
            }
        }
        for poll in 0..30 * POLLS {
            let communicator = if poll % 500 == 0 { &copy } else { &world };
            assert!(communicator.any_process().immediate_matched_probe().is_none());
        }
    }
    for _ in 0..ROUNDS {
        let _completing = scope!("completing");
        let mut request = world.any_process().immediate_receive_with_tag::<u64>(2);
        for _ in 0..POLLS {
            probe();
            request = request.r#try().expect_err("nothing is sent yet");
        }
        world.process_at_rank(own.rank()).send_with_tag(&7_u64, 2);
        assert!(request.r#try().is_ok());
    }
    for _ in 0..3 {
        let _giving_up = scope!("giving up");
        for _ in 0..3 {
            (0..POLLS).for_each(|_| probe());
            sleep(Duration::from_millis(40));
        }
    }
    {
        let _twins = scope!("twins");
        for step in 0..200 {
            probe_often(&world, if step == 0 { 100 * POLLS } else { 50 });
            probe_often(&world, 50);
            world.barrier();
        }
    }
    let _pausing = scope!("pausing");
    for is_paused in [false, true, false] {
        if is_paused {
            mpiscope::pause()
        } else {
            mpiscope::resume()
        }
        (0..POLLS).for_each(|_| probe());
    }
}
