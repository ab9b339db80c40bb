//! Pauses and resumes. What the process has used so far is read first, so that it falls on the right side.

use super::{meter, pauses};
use crate::clock::Clock;

pub fn pause() {
    meter::read_if_due(Clock::get().now_ns());
    pauses::pause();
}

pub fn resume() {
    meter::read_if_due(Clock::get().now_ns());
    pauses::resume();
}
