//! Called by a program that has started MPI itself.

use mpi::{topology::SimpleCommunicator, traits::*};

#[unsafe(no_mangle)]
extern "C" fn solver() {
    let _profile = mpiscope::init();
    let _solve = mpiscope::scope!("solve");
    SimpleCommunicator::world().barrier();
}
