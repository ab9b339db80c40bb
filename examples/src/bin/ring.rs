//! Passes ever longer messages round a ring, and hangs: `mpirun -n 2 ring`. `ring mended` finishes.

use mpi::{point_to_point::send_receive_into, topology::SimpleCommunicator, traits::*};

#[mpiscope::region]
fn pass_on(world: &SimpleCommunicator, own: &[u8], is_mended: bool) -> Vec<u8> {
    let (rank, ranks) = (world.rank(), world.size());
    let [next, previous] = [1, ranks - 1].map(|step| world.process_at_rank((rank + step) % ranks));
    let mut received = vec![0; own.len()];
    if is_mended {
        send_receive_into(own, &next, &mut received[..], &previous);
    } else {
        // The flaw: all ranks send first, which works only while MPI buffers the message.
        next.send(own);
        previous.receive_into(&mut received[..]);
    }
    received
}

fn main() {
    let _profile = mpiscope::init();
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let is_mended = std::env::args().nth(1).is_some_and(|word| word == "mended");
    for power in 0..24 {
        let own = vec![power; 1 << power];
        assert_eq!(pass_on(&world, &own, is_mended), own);
    }
}
