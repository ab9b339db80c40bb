//! Each single wait: from a call's entry until its last partner began.

use mpiscope_analysis::summary::WaitKind;

use super::{
    graph::{DependencyGraph, Partners},
    model::{CallId, Ns, TimeRange, Trace},
};

/// A step of some thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadStep {
    pub thread: u32,
    pub step: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// `None` for the wait in `MPI_Finalize`.
    pub call: Option<CallId>,
    pub from: ThreadStep,
    /// Where the late partner arrived.
    pub until: ThreadStep,
    pub kind: WaitKind,
}

impl Wait {
    pub fn stretch(&self, times: &[Ns]) -> TimeRange {
        TimeRange { from: times[self.from.step as usize], to: times[self.until.step as usize] }
    }
}

pub struct TracedWaits {
    /// In the order in which they ended, and after all that led to them.
    pub all: Vec<Wait>,
    /// For each step, the place in `all` of the wait that starts with it.
    places: Vec<u32>,
}

impl TracedWaits {
    pub fn find(trace: &Trace, graph: &DependencyGraph, times: &[Ns]) -> Self {
        let mut partners = Partners::new(graph);
        let of_call = |&call: &CallId| of_call(trace, times, &mut partners, call);
        let mut all: Vec<Wait> = graph.order.iter().filter_map(of_call).collect();
        all.extend(in_finalize(trace, times));
        all.sort_by_key(|wait| times[wait.until.step as usize]);
        let mut places = vec![u32::MAX; times.len()];
        all.iter().zip(0..).for_each(|(wait, place)| places[wait.from.step as usize] = place);
        Self { all, places }
    }

    /// The wait that starts with this step, and its place in `all`.
    pub fn at(&self, step: usize) -> Option<(usize, &Wait)> {
        let place = self.places[step] as usize;
        self.all.get(place).map(|wait| (place, wait))
    }
}

fn of_call(trace: &Trace, times: &[Ns], partners: &mut Partners, call: CallId) -> Option<Wait> {
    let entry_ns = |call| times[trace.entry(call)];
    let (mut last, mut ready_ns, mut senders_ns) = (None, entry_ns(call), entry_ns(call));
    for (partner, kind) in partners.of(call, entry_ns) {
        if entry_ns(partner) > ready_ns {
            (last, ready_ns) = (Some((partner, kind)), entry_ns(partner));
        }
        if kind == WaitKind::LateSender {
            senders_ns = ready_ns;
        }
    }
    let (partner, kind) = last?;
    // In an exchange, a late rank posts its send and its receive in either order.
    let is_for_senders = senders_ns - entry_ns(call) > ready_ns - senders_ns;
    let entry = |call| ThreadStep { thread: trace.call(call).thread, step: trace.call(call).entry };
    Some(Wait {
        call: Some(call),
        from: entry(call),
        until: entry(partner),
        kind: if is_for_senders { WaitKind::LateSender } else { kind },
    })
}

fn in_finalize(trace: &Trace, times: &[Ns]) -> impl Iterator<Item = Wait> {
    let ends = trace.ranks.iter().map(|rank| ThreadStep {
        thread: rank.threads.start as u32,
        step: trace.main_thread(rank).last_step() as u32,
    });
    let ns = move |moment: &ThreadStep| times[moment.step as usize];
    let have_all_finished = trace.ranks.iter().all(|rank| rank.has_finished);
    let last = ends.clone().max_by_key(ns).filter(|_| have_all_finished);
    ends.filter_map(move |from| {
        let until = last.filter(|last| ns(last) > ns(&from))?;
        Some(Wait { call: None, from, until, kind: WaitKind::Finalize })
    })
}
