//! The code that a trace refers to: its call sites, and the newest sampled stacks with their times.
//!
//! A profile has only the sums of samples. Their times let the command tell which functions lie
//! between which calls. All places are addresses, which the command names.

use std::{
    collections::VecDeque,
    sync::{LazyLock, Mutex},
};

use rustc_hash::FxHashMap;

use super::cursor::is_tracing;
use crate::{
    clock::Clock,
    lock::{BRIEFLY, locked, locked_within},
    measure::{samples::Frame, sites},
    memory,
    process::Task,
    profile::Stack,
    recorder::thread::registry,
    section::{SectionReader, SectionWriter, field_order},
};

/// Together they take about 5 MiB. The samples last a thread for over an hour.
const MOST_SAMPLES: usize = 1 << 17;
const MOST_FRAMES: usize = 14_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceCode {
    /// By number.
    pub sites: Vec<Stack>,
    pub frames: Vec<CodeFrame>,
    /// Those of one thread are roughly in the order of time.
    pub samples: Vec<TraceSample>,
}

/// A node of the tree of sampled stacks. Nodes count from 1, and 0 is the empty stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CodeFrame {
    /// Lower than its own number.
    pub caller: u32,
    pub frame: Frame,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceSample {
    /// The number that the thread's blocks have.
    pub thread: u32,
    /// Its innermost frame.
    pub stack: u32,
    /// When it was taken, on the rank's clock, and how much time it stands for.
    pub at_ns: u64,
    pub ns: u32,
}

field_order! {
    TraceCode { sites frames samples },
    CodeFrame { caller frame },
    TraceSample { thread stack at_ns ns },
}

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

    /// Appends it to these bytes.
    pub(super) fn after(&self, file: Vec<u8>) -> Vec<u8> {
        let mut out = SectionWriter { file, ..SectionWriter::default() };
        out.put(self);
        out.file
    }

    /// From what follows a file's header, which is nothing in format 1. `None` if it is malformed.
    #[inline]
    pub fn read(rest: &[u8]) -> Option<Self> {
        if rest.is_empty() {
            return Some(Self::default());
        }
        let mut input = SectionReader { rest, ..SectionReader::default() };
        let code: Self = input.take();
        let is_tree = code.frames.iter().zip(1..).all(|(frame, number)| frame.caller < number);
        let has_stacks = code.samples.iter().all(|it| it.stack as usize <= code.frames.len());
        (input.fault.is_none() && is_tree && has_stacks).then_some(code)
    }
}
