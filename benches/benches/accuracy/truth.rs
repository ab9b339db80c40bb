//! The true idle time, from timestamps that the program takes itself. All ranks share one clock.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

/// Names one message or collective, alike on all ranks that take part.
pub type Meeting = u64;

/// When one rank reached each meeting, and when it was in a call that could wait for it.
#[derive(Default)]
pub struct Log(Vec<(Meeting, [u64; 3])>);

pub fn now_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64
}

impl Log {
    /// Times a blocking call.
    pub fn blocking<T>(&mut self, meeting: Meeting, call: impl FnOnce() -> T) -> T {
        self.wait(meeting, now_ns(), call)
    }

    /// Times the wait for requests that were posted at `arrived_ns`.
    pub fn wait<T>(&mut self, meeting: Meeting, arrived_ns: u64, call: impl FnOnce() -> T) -> T {
        let entered_ns = now_ns();
        let result = call();
        self.0.push((meeting, [arrived_ns, entered_ns, now_ns()]));
        result
    }

    pub fn save(&self, rank: i32) {
        fs::write(format!("{rank}.log"), serde_json::to_vec(&self.0).unwrap()).unwrap();
    }
}

/// The time that all ranks spent in calls before the last of their partners had arrived.
pub fn idle_ns(folder: &Path, ranks: i32) -> u64 {
    let read = |rank| -> Vec<(Meeting, [u64; 3])> {
        serde_json::from_slice(&fs::read(folder.join(format!("{rank}.log"))).unwrap()).unwrap()
    };
    let calls: Vec<_> = (0..ranks).flat_map(read).collect();
    let mut last_arrival = HashMap::new();
    for &(meeting, [arrived_ns, ..]) in &calls {
        let last = last_arrival.entry(meeting).or_insert(arrived_ns);
        *last = arrived_ns.max(*last);
    }
    let idle = |(meeting, [_, entered_ns, left_ns]): &(Meeting, [u64; 3])| {
        last_arrival[meeting].min(*left_ns).saturating_sub(*entered_ns)
    };
    calls.iter().map(idle).sum()
}

/// Of the calling thread.
pub fn cpu_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// What one rank has used in the two functions, and in all.
#[derive(Default)]
pub struct CpuTimes {
    pub smooth_ns: u64,
    pub assemble_ns: u64,
    pub all_ns: u64,
}

impl CpuTimes {
    pub fn save(&self, rank: i32) {
        fs::write(
            format!("{rank}.cpu"),
            format!("{:?}", [self.smooth_ns, self.assemble_ns, self.all_ns]),
        )
        .unwrap();
    }

    /// Of `smooth` and of `assemble`, in all ranks' time.
    pub fn shares(folder: &Path, ranks: i32) -> [f64; 2] {
        let read = |rank| -> [f64; 3] {
            serde_json::from_slice(&fs::read(folder.join(format!("{rank}.cpu"))).unwrap()).unwrap()
        };
        let sum = |at: usize| (0..ranks).map(|rank| read(rank)[at]).sum::<f64>();
        [sum(0) / sum(2), sum(1) / sum(2)]
    }
}
