//! Pauses and resumes. What the process has used so far is read first, so that it falls on the right side.

use super::{meter, pauses, series};
use crate::clock::Clock;

pub fn pause() {
    catch_up();
    pauses::pause();
}

pub fn resume() {
    catch_up();
    pauses::resume();
}

fn catch_up() {
    let clock_ns = Clock::get().now_ns();
    series::advance_if_due(clock_ns);
    meter::read_if_due(clock_ns);
}
