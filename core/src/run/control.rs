//! Starts, resets and pauses the recording of all threads.

use super::lease;
use crate::{
    clock::Clock,
    measure::{Measurement, Measurements, Restart},
    recorder::{pauses, snapshot::Windows, thread::registry},
};

/// Starts the wall time, with the caller as the main thread. Calls so far are kept as start-up.
pub fn start() {
    lease::make_this_thread_main();
    let mut windows = Windows::lock();
    windows.keep_startup();
    restart(&mut windows, None);
}

/// Forgets all calls so far. Those that are open count from here.
pub fn reset() {
    let mut windows = Windows::lock();
    windows.forget_startup();
    let run_start_ns = windows.run_start_ns();
    restart(&mut windows, Some(run_start_ns));
}

fn restart(windows: &mut Windows, run_start_ns: Option<u64>) {
    let main = registry::main();
    main.inspect(|main| Measurements::before_restart(main));
    let clock_ns = Clock::get().now_ns();
    let run_start_ns = run_start_ns.unwrap_or(clock_ns);
    windows.restart(run_start_ns, clock_ns);
    main.inspect(|&main| Measurements::restart(Restart { main, run_start_ns, clock_ns }));
}

pub fn pause() {
    catch_up();
    pauses::pause();
}

pub fn resume() {
    catch_up();
    pauses::resume();
}

/// So that what has been used so far falls on the right side of a pause's edge.
fn catch_up() {
    Measurements::catch_up(Clock::get().now_ns());
    Measurements::before_pause_or_resume();
}
