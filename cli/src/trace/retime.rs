//! Gives every step a new time, in an order in which each call's partners already have theirs.
//!
//! Correcting clocks and replaying a changed run are one problem: when a step moves, so must all that
//! waited for it. Both walk the calls in the graph's order, and differ only in their [`StepTiming`].

use super::{
    graph::{DependencyGraph, Partners},
    model::{CallId, LATEST_NS, Ns, Trace},
};

pub trait StepTiming {
    /// When a step outside all calls ends, if it begins at `entry_ns`.
    fn end_of_step(&mut self, step: usize, entry_ns: Ns) -> Ns;

    /// When a call ends, if it begins at `entry_ns` and its last partner at `ready_ns`.
    fn end_of_call(&mut self, call: CallId, entry_ns: Ns, ready_ns: Option<Ns>) -> Ns;
}

/// Each thread starts when it did.
pub fn retime(trace: &Trace, graph: &DependencyGraph, timing: &mut impl StepTiming) -> Vec<Ns> {
    let mut times = trace.times.clone();
    for (index, thread) in trace.threads.iter().enumerate() {
        run_to_call(trace, (index, thread.calls.start), thread.steps.start, &mut times, timing);
    }
    let mut partners = Partners::new(graph);
    for &call in &graph.order {
        let (entry, exit) = (trace.entry(call), trace.exit(call));
        let (entry_ns, ready_ns) = (times[entry], partners.ready_ns(trace, &times, call));
        let exit_ns = timing.end_of_call(call, entry_ns, ready_ns).min(LATEST_NS).max(entry_ns);
        // Regions within a call, such as a reduction's, keep their distance from its end.
        let steps = entry + 1..=exit;
        for (ns, traced_ns) in times[steps.clone()].iter_mut().zip(&trace.times[steps]) {
            *ns = entry_ns.max(exit_ns - (trace.times[exit] - traced_ns));
        }
        let next = (trace.call(call).thread as usize, call.index() + 1);
        run_to_call(trace, next, exit, &mut times, timing);
    }
    times
}

/// Up to this call of the thread or, if it has no such call, to its end.
fn run_to_call(
    trace: &Trace,
    (thread, call): (usize, usize),
    first_step: usize,
    times: &mut [Ns],
    timing: &mut impl StepTiming,
) {
    let thread = &trace.threads[thread];
    let end = match thread.calls.contains(&call) {
        true => trace.calls[call].entry as usize,
        false => thread.last_step(),
    };
    for step in first_step..end {
        times[step + 1] = timing.end_of_step(step, times[step]).min(LATEST_NS).max(times[step]);
    }
}
