//! Keeps the newest sampled stacks with their times, until the trace is saved.

use std::{
    collections::VecDeque,
    sync::{LazyLock, Mutex},
};

use rustc_hash::FxHashMap;

use super::{
    code::{CodeFrame, TraceCode, TraceSample},
    cursor::is_tracing,
};
use crate::{
    clock::Clock,
    lock::{BRIEFLY, locked, locked_within},
    measure::{samples::Frame, sites},
    memory,
    process::Task,
    recorder::thread::registry,
};

/// Together they take about 5 MiB. The samples last a thread for over an hour.
const MOST_SAMPLES: usize = 1 << 17;
const MOST_FRAMES: usize = 14_000;

#[derive(Default)]
struct SampleLog {
    numbers: FxHashMap<CodeFrame, u32>,
    samples: VecDeque<TraceSample>,
}

// A static, as the thread that saves the trace has no other way to it.
static LOG: LazyLock<Mutex<SampleLog>> = LazyLock::new(Mutex::default);

/// Notes a stack, outermost first, that was taken `age_ns` ago and stands for `ns`.
/// Once there are too many frames, a new stack keeps only its known callers.
pub fn trace_sample(task: Task, age_ns: impl FnOnce() -> u64, ns: u64, frames: &[Frame]) {
    if !is_tracing() {
        return;
    }
    let at_ns = Clock::get().now_ns().saturating_sub(age_ns());
    let Some(record) = registry::all().find(|it| it.owner.get() != 0 && it.task() == task) else {
        return;
    };
    let SampleLog { numbers, samples } = &mut *locked(&LOG);
    let mut stack = 0;
    for frame in frames {
        let node = CodeFrame { caller: stack, frame: frame.clone() };
        let next = numbers.len() as u32 + 1;
        stack = match numbers.get(&node).copied() {
            Some(number) => number,
            None if numbers.len() < MOST_FRAMES && numbers.try_reserve(1).is_ok() => {
                *numbers.entry(node).or_insert(next)
            }
            None => break,
        };
    }
    if samples.len() == MOST_SAMPLES {
        samples.pop_front();
    }
    if samples.try_reserve(1).is_ok() {
        let ns = ns.try_into().unwrap_or(u32::MAX);
        samples.push_back(TraceSample { thread: record.number, stack, at_ns, ns });
    }
}

impl TraceCode {
    /// What this process has recorded. It lacks the samples if they can't be had at once.
    pub fn recorded() -> Self {
        /// For the copy of a frame or a sample, and its bytes in the file.
        const ENTRY_BYTES: usize = 256;
        let mut code =
            Self { sites: sites::stacks().into_iter().cloned().collect(), ..Self::default() };
        if let Some(log) = locked_within(&LOG, BRIEFLY)
            && memory::has_room(ENTRY_BYTES * (log.numbers.len() + log.samples.len() / 2))
        {
            let unset = CodeFrame { caller: 0, frame: Frame::default() };
            code.frames.resize(log.numbers.len(), unset);
            for (frame, &number) in &log.numbers {
                code.frames[number as usize - 1] = frame.clone();
            }
            code.samples.extend(&log.samples);
        }
        code
    }
}
