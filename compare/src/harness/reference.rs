//! Times work that is the same in every version of a program, to show a change of the machine.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use crate::launches::{MachineSpeed, statistics::median};

const KERNEL_TIME: Duration = Duration::from_millis(1);
const BARRIERS: usize = 9;

/// The timings so far, in ns. Saved results hold them, so the work must never change.
#[derive(Debug, Default)]
pub struct ReferenceWork {
    kernel: Vec<f64>,
    barrier: Vec<f64>,
}

impl ReferenceWork {
    /// Collective.
    pub fn measure(&mut self, barrier: &dyn Fn()) {
        self.barrier.extend((0..BARRIERS).map(|_| time_ns(barrier)));
        let (start, mut values) = (Instant::now(), [1.0; 2048]);
        loop {
            self.kernel.push(time_ns(|| kernel(&mut values)));
            if start.elapsed() > KERNEL_TIME {
                break;
            }
        }
    }

    /// Collective, as `greatest` must be: it gives the greatest of each value over all ranks.
    pub fn speed(&self, greatest: &dyn Fn(&[u64]) -> Vec<u64>) -> MachineSpeed {
        let own = [&self.kernel, &self.barrier].map(|all| median(all).unwrap_or(0.0) as u64);
        let slowest = greatest(&own);
        MachineSpeed { kernel_ns: slowest[0] as f64, barrier_ns: slowest[1] as f64 }
    }
}

/// It keeps the core's units full, so that it feels a neighbour on the core's other hardware thread,
/// and is too small to push the benchmark's data out of the larger caches.
#[inline(never)]
fn kernel(values: &mut [f64]) {
    for _ in 0..32 {
        black_box(&mut *values).iter_mut().for_each(|value| *value = 0.5 * *value + 1.0);
    }
}

fn time_ns(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}
