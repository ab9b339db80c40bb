//! A rank's samples by name, and the mixes that they make.

use std::ops::Range;

use mpiscope_analysis::symbols::Namer;
use mpiscope_core::measure::{
    samples::Frame,
    trace::{TraceCode, TraceSample},
};
use rustc_hash::FxHashMap;

use super::{
    code::StackId,
    model::{StretchKind, Trace},
    steps::Steps,
};

/// Outermost first.
pub fn named_stack(code: &TraceCode, mut number: u32, namer: &mut Namer) -> Vec<Frame> {
    let mut frames = Vec::new();
    while let Some(node) = number.checked_sub(1).map(|index| &code.frames[index as usize]) {
        frames.push(&node.frame);
        number = node.caller;
    }
    frames.reverse();
    namer.sampled(&frames)
}

/// In the order of time.
pub fn of_thread(trace: &Trace, thread: usize, code: &TraceCode) -> Vec<TraceSample> {
    let header = &trace.rank_of(thread).file.header;
    let number = header.threads[trace.threads[thread].place].number;
    let is_own = |it: &&TraceSample| {
        it.thread == number && (header.start_ns..header.end_ns).contains(&it.at_ns)
    };
    let mut samples = Vec::from_iter(code.samples.iter().filter(is_own).copied());
    samples.sort_by_key(|sample| sample.at_ns);
    samples
}

/// The stretches of one kind.
#[derive(Default)]
struct Pool {
    ns: f64,
    /// By the rank's number of a stack.
    sampled_ns: FxHashMap<u32, f64>,
}

/// For the threads of the rank that this code is of.
pub fn add_mixes(trace: &mut Trace, threads: Range<usize>, code: &TraceCode, namer: &mut Namer) {
    let mut stacks: FxHashMap<u32, StackId> = FxHashMap::default();
    for thread in threads {
        for (kind, Pool { ns, sampled_ns }) in pools(trace, thread, code) {
            let all_sampled_ns: f64 = sampled_ns.values().sum();
            // Samples only say where the time lies, unless most of it has none.
            let whole_ns = if all_sampled_ns >= ns / 2.0 { all_sampled_ns } else { ns };
            let mut shares: FxHashMap<StackId, f64> = FxHashMap::default();
            for (number, ns) in sampled_ns {
                let new = || trace.code.add_stack(&named_stack(code, number, namer));
                *shares.entry(*stacks.entry(number).or_insert_with(new)).or_default() +=
                    ns / whole_ns;
            }
            if all_sampled_ns > 0.0 {
                let mix = trace.code.add_mix(shares.into_iter().collect());
                trace.threads[thread].mixes.insert(kind, mix);
            }
        }
    }
}

fn pools(trace: &Trace, thread: usize, code: &TraceCode) -> FxHashMap<StretchKind, Pool> {
    let (rank, samples) = (trace.rank_of(thread), of_thread(trace, thread, code));
    let mut pools: FxHashMap<StretchKind, Pool> = FxHashMap::default();
    let Some(first_ns) = samples.first().map(|it| rank.ns(it.at_ns)) else { return pools };
    let mut rest = &samples[..];
    for step in Steps::of(trace, thread).filter(|step| step.to > first_ns) {
        let within = rest.iter().take_while(|it| rank.ns(it.at_ns) < step.to).count();
        let own = rest.split_off(..within).unwrap_or_default();
        for kind in step.kinds().into_iter().filter(|it| !trace.paths.label(it.path).is_mpi()) {
            let pool = pools.entry(kind).or_default();
            pool.ns += (step.to - step.from) as f64;
            for sample in own.iter().filter(|sample| rank.ns(sample.at_ns) >= step.from) {
                *pool.sampled_ns.entry(sample.stack).or_default() += f64::from(sample.ns);
            }
        }
    }
    pools
}
