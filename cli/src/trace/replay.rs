//! Plays a trace again with other lengths for its steps. The waits then fall as they must.

use super::{
    graph::{Partners, StepTiming, retime},
    matched::MatchedTrace,
    model::{CallId, LATEST_NS, Ns},
    paths::Activity,
};

pub struct Replay<'a> {
    matched: &'a MatchedTrace,
    /// Of each step, what no change touches, as it lies outside the covered stretch.
    fixed_ns: Vec<Ns>,
    /// Of each step, the rest of its time without its waiting. That of a call is all in its entry.
    pub busy_ns: Vec<f64>,
}

impl<'a> Replay<'a> {
    /// Unchanged, it gives the times that were recorded.
    pub fn new(matched: &'a MatchedTrace) -> Self {
        let MatchedTrace { trace, graph, covered, .. } = matched;
        let (mut fixed_ns, mut busy_ns) =
            (vec![0; trace.times.len()], vec![0.0; trace.times.len()]);
        let mut set = |step: usize, from_ns: Ns, to_ns: Ns| {
            let within_ns = covered.overlap(from_ns, to_ns);
            (fixed_ns[step], busy_ns[step]) = (to_ns - from_ns - within_ns as Ns, within_ns as f64);
        };
        for step in trace.threads.iter().flat_map(|thread| thread.timed_steps()) {
            set(step, trace.times[step], trace.times[step + 1]);
        }
        let mut partners = Partners::new(graph);
        for &call in &graph.order {
            let ready_ns = partners.ready_ns(trace, &trace.times, call).unwrap_or(Ns::MIN);
            set(trace.entry(call), ready_ns.max(trace.entry_ns(call)), trace.exit_ns(call));
            (trace.entry(call) + 1..trace.exit(call)).for_each(|step| set(step, 0, 0));
        }
        Self { matched, fixed_ns, busy_ns }
    }

    /// Messages and collectives take no time once their partners are there. A call that may have
    /// waited for something unseen keeps its time.
    pub fn use_ideal_network(&mut self) {
        let MatchedTrace { trace, lacks_partner, .. } = self.matched;
        let mut calls = trace.calls.iter().zip(lacks_partner).peekable();
        for (step, &path) in trace.step_paths.iter().enumerate() {
            let is_network = match calls.next_if(|(call, _)| call.entry as usize == step) {
                Some((_, lacks_partner)) => !lacks_partner,
                None => trace.paths.activity(path) == Activity::Transfer,
            };
            if is_network {
                self.busy_ns[step] = 0.0;
            }
        }
    }

    /// The new time of each step.
    pub fn run(mut self) -> Vec<Ns> {
        let MatchedTrace { trace, graph, .. } = self.matched;
        retime(trace, graph, &mut self)
    }
}

impl StepTiming for Replay<'_> {
    fn end_of_step(&mut self, step: usize, entry_ns: Ns) -> Ns {
        entry_ns + self.fixed_ns[step] + (self.busy_ns[step].round() as Ns).min(LATEST_NS)
    }

    fn end_of_call(&mut self, call: CallId, entry_ns: Ns, ready_ns: Option<Ns>) -> Ns {
        let free_ns = ready_ns.map_or(entry_ns, |ns| ns.max(entry_ns));
        self.end_of_step(self.matched.trace.entry(call), free_ns)
    }
}
