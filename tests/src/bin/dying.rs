//! Jobs that end badly. Each first makes `STEPS` steps of one allreduce on every rank.

use std::{
    env,
    ffi::c_int,
    fs,
    hint::black_box,
    panic, process,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};
use mpiscope::{mpi_assert, region, scope};

const STEPS: usize = 7;

#[region]
fn step(world: &SimpleCommunicator, vote: bool) -> bool {
    let mut votes = 0;
    world.all_reduce_into(&i32::from(vote), &mut votes, SystemOperation::sum());
    votes > 0
}

fn nap() {
    thread::sleep(Duration::from_millis(2));
}

/// The test makes this file to let the job end.
fn is_released() -> bool {
    fs::exists("release").unwrap_or(false)
}

fn wait_until(condition: impl Fn() -> bool) {
    while !condition() {
        nap();
    }
}

static WAS_SIGNALLED: AtomicBool = AtomicBool::new(false);
static HANDLER_BEFORE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

/// Calls the handler before it, as signal-hook and tokio do.
extern "C" fn note_signal(signal: c_int) {
    let before = HANDLER_BEFORE.load(SeqCst);
    if before != libc::SIG_DFL {
        // SAFETY: it was the handler of this signal.
        unsafe { std::mem::transmute::<usize, extern "C" fn(c_int)>(before)(signal) };
    }
    WAS_SIGNALLED.store(true, SeqCst);
}

extern "C" fn exit_at_once(_: c_int) {
    // SAFETY: it only ends this process. Rust's own `exit` panics if the signal came within `println!`.
    unsafe { libc::exit(9) };
}

extern "C" fn vanish(_: c_int) {
    // SAFETY: it only ends this process.
    unsafe { libc::_exit(9) };
}

fn set_action(signal: c_int, action: usize) -> usize {
    // SAFETY: the action is one of the handlers above, or a constant of libc.
    unsafe { libc::signal(signal, action) }
}

fn handle_sigterm(handler: extern "C" fn(c_int)) {
    HANDLER_BEFORE.store(set_action(libc::SIGTERM, handler as usize), SeqCst);
}

fn set_hook() {
    panic::set_hook(Box::new(|_| eprintln!("the program's hook ran")));
}

extern "C" fn finalize() {
    // SAFETY: MPI is running, as the universe was forgotten.
    unsafe { mpi::ffi::MPI_Finalize() };
}

extern "C" fn callback_that_panics() {
    panic!("the callback failed");
}

fn overflow_stack(depth: u64) -> u64 {
    if black_box(true) { overflow_stack(depth + 1) + black_box([depth; 64])[0] } else { 0 }
}

/// Forks children that end in each way that would make a rank save.
fn fork_children() {
    for way in 0..30 {
        // SAFETY: the child only sleeps, and ends.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let _again = mpiscope::init();
            let _region = scope!("child");
            nap();
            if way % 2 == 0 {
                // SAFETY: it only ends this process.
                unsafe { libc::raise(libc::SIGTERM) };
            }
            process::exit(5);
        }
        let mut status = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, if way % 2 == 0 { libc::SIGTERM } else { 5 << 8 });
    }
}

/// Only the child returns.
fn fork_and_supervise() {
    thread::sleep(Duration::from_millis(20));
    let mut status = 0;
    // SAFETY: the parent only waits and ends, and the pointer is to a live local.
    unsafe {
        if let child @ 1.. = libc::fork() {
            libc::waitpid(child, &mut status, 0);
            libc::_exit(if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 99 });
        }
    }
}

/// What is set up before the profiler is.
fn prepare(has: &dyn Fn(&str) -> bool) {
    if has("early-hook") {
        set_hook();
    }
    if has("early-handler") {
        handle_sigterm(note_signal);
    }
    if has("ignore-sigterm") {
        set_action(libc::SIGTERM, libc::SIG_IGN);
    }
    if has("finalize-at-exit") {
        // SAFETY: the function never unwinds.
        unsafe { libc::atexit(finalize) };
    }
}

/// What goes wrong with output once MPI runs.
fn sabotage(has: &dyn Fn(&str) -> bool) {
    // SAFETY: the pointers are to live locals, and nothing else owns standard error.
    unsafe {
        if has("no-room") {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 16, rlim_max: 16 });
        }
        if has("closed-stderr") {
            libc::close(libc::STDERR_FILENO);
        }
        if has("broken-stderr") {
            let mut ends = [0; 2];
            libc::pipe(ends.as_mut_ptr());
            libc::close(ends[0]);
            libc::dup2(ends[1], libc::STDERR_FILENO);
            set_action(libc::SIGPIPE, libc::SIG_DFL);
        }
    }
}

fn serial(scenario: &str) {
    let _work = scope!("work");
    (0..STEPS).for_each(|_| drop(scope!("step")));
    println!("ready {}", process::id());
    match scenario {
        "panic" => panic!("the mesh is tangled"),
        "exit" => process::exit(3),
        "overflow" => _ = overflow_stack(0),
        "brief" => {}
        "busy" => {
            for turn in (0..500).cycle().take_while(|_| !is_released()) {
                let _region = scope!(format!("region {turn}"));
            }
        }
        _ => wait_until(is_released),
    }
}

/// What the last rank does, while the others go on to a step that it may never join.
fn misbehave(scenario: &str, world: &SimpleCommunicator) -> Result<(), String> {
    let _doomed = scope!("doomed");
    match scenario {
        "panic" => panic!("the mesh is tangled"),
        "callback-panic" => callback_that_panics(),
        "caught-panic" => assert!(panic::catch_unwind(|| panic!("harmless")).is_err()),
        "abort" => world.abort(7),
        "assert" => mpi_assert!(world.rank() < 0, "the residual grew"),
        "exit" => process::exit(3),
        "error" => return Err("no input".into()),
        "fork" => fork_children(),
        _ => {}
    }
    Ok(())
}

/// The first argument is the scenario, and the others are its variations.
fn main() -> Result<(), String> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let scenario = arguments[0].as_str();
    prepare(&has);
    let launched_rank = env::var("OMPI_COMM_WORLD_RANK").or(env::var("PMI_RANK")).ok();
    let skips = has("no-init") || has("init-on-0") && launched_rank.as_deref() != Some("0");
    let _early = (!skips && !has("late-init")).then(mpiscope::init);
    if has("late-hook") {
        set_hook();
    }
    if has("serial") {
        serial(scenario);
        return Ok(());
    }
    if has("slow-start") {
        // The first rank to see the checkpoint removes it in `MPI_Init`, so it tells the others.
        let has_checkpoint =
            || fs::read_dir("mpiscope-out").is_ok_and(|mut runs| runs.next().is_some());
        wait_until(|| has_checkpoint() || fs::exists("checkpointed").unwrap());
        fs::write("checkpointed", "").unwrap();
    }

    if has("supervised") {
        fork_and_supervise();
    }
    if scenario == "recover" {
        let run = || {
            let _universe = mpi::initialize().unwrap();
            panic!("bad input on every rank")
        };
        assert!(panic::catch_unwind::<_, ()>(run).is_err());
        println!("recovered");
        return Ok(());
    }
    let universe = mpi::initialize().unwrap();
    let _late = has("late-init").then(mpiscope::init);
    let world = universe.world();
    let (rank, last) = (world.rank(), world.size() - 1);
    if has("late-handler") {
        handle_sigterm(note_signal);
    }
    if has("exiting-handler") {
        handle_sigterm(exit_at_once);
    }
    if has("vanishing-handler") {
        handle_sigterm(vanish);
    }
    sabotage(&has);
    (0..STEPS).for_each(|_| _ = step(&world, false));
    println!("ready {}", process::id());

    match scenario {
        "deadlock" => {
            let (_solve, _halo) = (scope!("solve"), scope!("halo"));
            let reversed =
                world.split_by_color_with_key(mpi::topology::Color::with_value(0), -rank);
            let reversed = reversed.expect("every rank has a colour");
            reversed.process_at_rank(rank).receive_with_tag::<i32>(9);
        }
        "skip" if rank == last => {}
        "skip" => _ = step(&world, false),
        "late" if rank == 0 => wait_until(is_released),
        "late" => {}
        "busy" => wait_until(|| step(&world, is_released() || WAS_SIGNALLED.load(SeqCst))),
        "restless" => {
            for turn in 0..100_000 {
                let _region = scope!(format!("region {}", turn % 500));
                step(&world, false);
            }
        }
        "brief" => thread::sleep(Duration::from_millis(300)),
        _ => {
            if rank == last {
                misbehave(scenario, &world)?;
            }
            step(&world, false);
        }
    }
    if has("finalize-at-exit") || has("leak") {
        std::mem::forget(universe);
    }
    if has("leak") {
        panic!("after the leak");
    }
    Ok(())
}
