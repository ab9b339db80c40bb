use profiler::{instrument_mpi, reduction::Wire, region, scope};

#[derive(Clone, Copy, Wire)]
#[wire(crate = profiler)]
struct Cell(f32, f32);

fn costly_count() -> usize {
    println!("option evaluated");
    Cell::BYTES
}

#[instrument_mpi(Barrier, crate = profiler)]
fn meet() {
    #[cfg(feature = "unintercepted")]
    mpi::traits::CommunicatorCollectives::barrier(&mpi::topology::SimpleCommunicator::world());
}

#[region(crate = ::profiler, bytes_in = costly_count())]
fn solve() {
    let _step = scope!("{}", "step");
    meet();
    #[cfg(feature = "unintercepted")]
    mpi::traits::CommunicatorCollectives::barrier(&mpi::topology::SimpleCommunicator::world());
}

fn main() {
    let _profile = profiler::init();
    #[cfg(feature = "unintercepted")]
    let _universe = mpi::initialize();
    solve();
}
