//! Corrects what the alignment of the hosts' clocks has left: a call that ends before its partner begins.
//!
//! Such a call's end moves to just after that, and the thread's later steps move with it, so that
//! they keep their lengths. The shift then fades, as the clocks may drift the other way.

use super::{
    dependencies,
    graph::{StepTiming, retime},
    matching::Matches,
    model::{CallId, Ns, Trace},
};

/// A shift loses 1 ns in this many.
const FADING_NS: Ns = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Correction {
    /// Those that ended before a partner began.
    pub calls: u64,
    /// The furthest that one of them was moved.
    pub most_ns: u64,
    /// Matches that contradict the order of other calls, which no shift can mend.
    pub contradictions: u64,
}

pub fn correct(trace: &mut Trace, matches: &Matches) -> Correction {
    let graph = dependencies::certain(trace, matches);
    let correction = Correction { contradictions: graph.dropped, ..Correction::default() };
    let mut clock = ShiftedClock { trace, correction };
    let (times, correction) = (retime(trace, &graph, &mut clock), clock.correction);
    trace.times = times;
    correction
}

struct ShiftedClock<'a> {
    trace: &'a Trace,
    correction: Correction,
}

impl ShiftedClock<'_> {
    fn shifted(&self, (entry, exit): (usize, usize), entry_ns: Ns) -> Ns {
        let [from, to] = [entry, exit].map(|step| self.trace.times[step]);
        to + (entry_ns - from - (to - from) / FADING_NS).max(0)
    }
}

impl StepTiming for ShiftedClock<'_> {
    fn end_of_step(&mut self, step: usize, entry_ns: Ns) -> Ns {
        self.shifted((step, step + 1), entry_ns)
    }

    fn end_of_call(&mut self, call: CallId, entry_ns: Ns, ready_ns: Option<Ns>) -> Ns {
        let exit_ns = self.shifted((self.trace.entry(call), self.trace.exit(call)), entry_ns);
        let Some(ready_ns) = ready_ns.filter(|&ns| ns > exit_ns) else { return exit_ns };
        let Correction { calls, most_ns, .. } = &mut self.correction;
        *calls += 1;
        *most_ns = (ready_ns + 1).abs_diff(self.trace.exit_ns(call)).max(*most_ns);
        ready_ns + 1
    }
}
