//! Samples the call stack of each thread, by its CPU time.
//!
//! The kernel puts a thread's registers and a copy of its stack into a ring, with no signal (`perf`).
//! Where it won't, a timer's signal can fill a ring of the same layout (`timer`). A thread of ours finds
//! the threads in `/proc`, so pools need no hook, and unwinds and books their samples. It also looks at
//! the main thread while that is `blocked`.

#[cfg(target_os = "linux")]
mod blocked;
#[cfg(target_os = "linux")]
mod booking;
#[cfg(target_os = "linux")]
mod control;
#[cfg(target_os = "linux")]
mod kernel;
#[cfg(target_os = "linux")]
mod perf;
#[cfg(target_os = "linux")]
mod ring;
#[cfg(target_os = "linux")]
mod sampler;
#[cfg(target_os = "linux")]
mod timer;

#[cfg(target_os = "linux")]
pub use control::{collect, facts, follow, warnings};
#[cfg(not(target_os = "linux"))]
pub use elsewhere::{collect, facts, follow, warnings};

use crate::state::settings::choices::SamplingPlan;

pub fn stop() {
    follow(SamplingPlan::OFF);
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use mpiscope_core::measure::samples::SamplingFacts;

    use crate::state::{session, settings::choices::SamplingPlan};

    pub fn follow(plan: SamplingPlan) {
        if plan.sampling.is_asked_for() {
            session::lock().warn("MPISCOPE_SAMPLE is ignored: it needs Linux");
        }
    }

    pub fn collect() {}

    pub fn facts() -> SamplingFacts {
        SamplingFacts::default()
    }

    pub fn warnings() -> Vec<String> {
        Vec::new()
    }
}
