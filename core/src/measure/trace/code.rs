//! The code that a trace refers to: its call sites, and the newest sampled stacks with their times.
//!
//! A profile has only the sums of samples. Their times let the command tell which functions lie
//! between which calls. All places are addresses, which the command names.

use crate::{
    measure::samples::Frame,
    profile::Stack,
    section::{SectionReader, SectionWriter, field_order},
};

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

impl TraceCode {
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
