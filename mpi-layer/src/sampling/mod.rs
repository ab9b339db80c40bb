//! Samples where each thread spends its CPU time.
//!
//! Each thread gets a timer on its own CPU clock, so one that sleeps or waits is never woken. The
//! timer's signal leaves a sample in the thread's ring, and a thread of ours books those.
//!
//! A wall-clock timer would interrupt sleeps, and one timer for the process would miss samples. New
//! threads are found in `/proc`, so pools need no hook. A sample holds no callers, as unwinders lock
//! and allocate. The signal is `SIGURG`, which is ignored by default, so a stray one ends nobody.

#[cfg(target_os = "linux")]
mod handler;
#[cfg(target_os = "linux")]
mod ring;
#[cfg(target_os = "linux")]
mod sampler;
#[cfg(target_os = "linux")]
mod timers;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{collect, follow, warnings};
#[cfg(target_os = "linux")]
pub use sampler::{collect, follow, warnings};

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use crate::state::{session, settings::choices::Sampling};

    pub fn follow(sampling: Sampling) {
        if sampling != Sampling::Off {
            session::lock().warn("MPISCOPE_SAMPLE is ignored: it needs Linux");
        }
    }

    pub fn collect() {}

    pub fn warnings() -> Vec<String> {
        Vec::new()
    }
}
