//! MPI calls from known lines, and work in known functions. Tests find a line by the `@name` on it.

use std::{
    env,
    hint::black_box,
    sync::mpsc,
    thread::{self, sleep},
    time::Duration,
};

use mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};
use mpiscope::{region, scope};

#[inline(never)]
fn dot(world: &SimpleCommunicator) -> f64 {
    let mut sum = 0.0;
    world.all_reduce_into(&1.0, &mut sum, SystemOperation::sum()); // @dot
    black_box(sum)
}

#[inline(always)]
fn inlined(world: &SimpleCommunicator) {
    world.barrier(); // @inlined
}

#[inline(never)]
fn descend(world: &SimpleCommunicator, depth: u32) {
    match depth {
        0 => _ = black_box(dot(world)),            // @bottom
        _ => descend(world, black_box(depth - 1)), // @descend
    }
    black_box(depth);
}

#[inline(never)]
fn swap(world: &SimpleCommunicator) {
    let other = world.process_at_rank(1 - world.rank());
    let (mut short, mut long) = ([0_u8; 10], [0_u8; 300]);
    mpi::request::scope(|scope| {
        let first = other.immediate_receive_into(scope, &mut short[..]); // @short
        let second = other.immediate_receive_into(scope, &mut long[..]); // @long
        other.send(&[1_u8; 10][..]); // @send-short
        other.send(&[1_u8; 300][..]); // @send-long
        first.wait();
        second.wait();
    });
}

#[inline(never)]
fn calls(world: &SimpleCommunicator) {
    for step in 0..black_box(6) {
        black_box(dot(world)); // @first-dot
        if step % 2 == 0 {
            black_box(dot(world)); // @second-dot
        }
        inlined(world); // @inliner
        descend(world, step); // @recursion
        swap(world);
    }
}

/// Rank 1 is late for one call. With `both`, rank 0 is as late for the next, so their totals are even.
#[inline(never)]
fn late(world: &SimpleCommunicator, both: bool) {
    let nap = |is_late: bool| sleep(Duration::from_millis(if is_late { 100 } else { 0 }));
    for _ in 0..black_box(10) {
        world.barrier(); // @before-work
        nap(world.rank() == 1);
        black_box(dot(world)); // @after-work
        nap(both && world.rank() == 0);
    }
}

fn cpu_ms() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 * 1e3 + now.tv_nsec as f64 / 1e6
}

/// Functions that use so much CPU time. They call nothing, even in a debug build, and differ, so
/// that no linker makes one of them.
macro_rules! burners {
    ($($name:ident $factor:literal)*) => {$(
        #[inline(never)]
        fn $name(ms: f64) {
            let (end, mut x) = (cpu_ms() + ms, 1.0);
            while cpu_ms() < end {
                let mut step = 0;
                while step < 50_000 {
                    (x, step) = (x * $factor + 0.5, step + 1);
                }
                black_box(x);
            }
        }
    )*};
}

burners!(relax 0.1 smooth 0.2 in_pool 0.3 in_brief_thread 0.4);

struct Grid;

impl Grid {
    #[region] // @method
    fn new() -> Self {
        smooth(300.0);
        Self
    }
}

fn sampled(
    world: &SimpleCommunicator,
    to_pool: &mpsc::Sender<f64>,
    from_pool: &mpsc::Receiver<()>,
) {
    {
        let _warm_up = scope!("warm-up");
        relax(100.0);
    }
    mpiscope::reset();
    black_box(Grid::new());
    mpiscope::pause();
    smooth(200.0);
    mpiscope::resume();
    {
        let _pooled = scope!("shared"); // @first-shared
        to_pool.send(300.0).unwrap();
        from_pool.recv().unwrap();
        (0..3).for_each(|_| thread::spawn(|| in_brief_thread(100.0)).join().unwrap());
    }
    let _outer = scope!("outer");
    let _again = scope!("shared"); // @second-shared
    world.barrier();
    relax(if world.rank() == 1 { 1200.0 } else { 0.0 });
    world.barrier();
}

fn main() {
    let _profile = mpiscope::init();
    let ((to_pool, jobs), (done, from_pool)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || jobs.iter().map(in_pool).try_for_each(|()| done.send(())));
    let case = env::args().nth(1).expect("a case");
    if case == "serial" {
        return relax(300.0);
    }
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    let world = universe.world();
    match case.as_str() {
        "calls" => calls(&world), // @main
        "late" | "both-late" => late(&world, case == "both-late"),
        _ => sampled(&world, &to_pool, &from_pool),
    }
}
