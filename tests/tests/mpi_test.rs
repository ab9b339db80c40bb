//! `#[mpi_test]`, as a user writes it. The tests that must fail expect their message.

use std::{env, num::ParseIntError};

use mpi::{topology::SimpleCommunicator, traits::*};
use mpiscope::{bench::Budgets, mpi_test, prelude::*};

#[region]
fn step(world: &impl AsComm) -> u32 {
    world.sum(1) + world.max(0)
}

mod in_a_module {
    #[mpiscope::mpi_test(ranks = [1, 3], threading = mpi::Threading::Multiple)]
    fn it_runs_at_each_count_and_level() {
        assert!([1, 3].contains(&mpiscope::Comm::world().size()));
        assert_eq!(mpi::environment::threading_support(), mpi::Threading::Multiple);
    }
}

#[mpi_test(ranks = 3)]
fn the_profile_holds_the_body_alone(world: &impl AsComm) {
    assert_eq!([step(world), step(world)], [3, 3]);
    let Some(profile) = aggregate(world).unwrap() else { return };
    let summary = profile.summary();
    assert_eq!(summary.path(&["step", "MPI_Allreduce"]).unwrap().figures.calls, 3 * 2 * 2);
    assert_eq!(summary.functions.len(), 1);
}

#[mpi_test]
#[should_panic = "MPI_Allreduce has 2 per step, and max_calls is 1"]
fn an_exceeded_budget_fails(world: SimpleCommunicator) {
    (0..5).for_each(|_| _ = step(&world));
    let rule = "[[budget]]\npath = '**/MPI_Allreduce'\nper = 'step'\nmax_calls = 1";
    aggregate(&world).unwrap().inspect(|profile| Budgets::from_toml(rule).assert_profile(profile));
}

#[mpi_test(ranks = 3)]
#[should_panic = "failed on 3 ranks: rank 2 panicked at tests/tests/mpi_test.rs"]
fn a_panic_on_one_rank_fails_while_the_others_wait(world: &SimpleCommunicator) {
    assert_ne!(world.rank(), 2);
    world.barrier();
}

#[mpi_test]
#[should_panic = "rank 1 returned an error: ParseIntError"]
fn an_error_fails(world: &SimpleCommunicator) -> Result<(), ParseIntError> {
    ["1", "one"][world.rank() as usize].parse::<u8>().map(drop)
}

#[mpi_test(ranks = 1)]
#[should_panic = "failed on 1 rank"]
fn an_early_exit_is_no_pass() {
    std::process::exit(0);
}

#[mpi_test(timeout = "10min")]
#[should_panic = "rank 0 waits in MPI_Recv for rank 1"]
fn a_deadlock_is_explained_long_before_the_time_limit(world: &SimpleCommunicator) {
    world.process_at_rank(1 - world.rank()).receive::<u8>();
}

#[mpi_test(timeout = "2s")]
#[should_panic = "it had not ended after 2s"]
fn any_other_hang_ends_at_the_time_limit(world: &SimpleCommunicator) {
    while world.rank() == 1 {
        std::thread::park();
    }
}

#[mpi_test]
#[ignore = "the next test runs it"]
fn greets(world: &SimpleCommunicator) {
    println!("greetings from rank {}", world.rank());
}

/// nextest starts a process for each test, in this way.
#[test]
fn it_runs_alone_and_shows_the_ranks_output() {
    let job = mpiscope_tests::Job::without_launcher(env::current_exe().unwrap());
    let stdout = job.args(["--exact", "greets", "--nocapture", "--ignored"]).run().stdout;
    assert_eq!(["greetings from", "running 1 test"].map(|it| stdout.matches(it).count()), [2, 1]);
}
