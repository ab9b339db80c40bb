//! The rules for whom a call waits.
//!
//! Some hold in every MPI: no receive ends before its send begins, and no barrier before its last
//! member has entered. Clocks are corrected by those. Whether a send waits for its receiver, or a
//! broadcast for more than its root, depends on the library, and is read from the corrected times.

use mpiscope_analysis::summary::WaitKind::{Collective, LateReceiver, LateSender};
use mpiscope_core::function::MpiFunction;

use super::{
    graph::{CallPartner, DependencyGraph, GraphBuilder},
    matching::{MatchedMessage, Matches, Member},
    model::{CallId, Ns, Trace},
    paths::Activity,
};

/// A call that needs no partner is over within this time.
const BRIEF_NS: Ns = 20_000;
/// No library holds up the sender of this much,
const ALWAYS_EAGER_BYTES: u64 = 256;
/// and most hold up the sender of more than this.
const USUALLY_EAGER_BYTES: u64 = 16 << 10;

pub fn certain(trace: &Trace, matches: &Matches) -> DependencyGraph {
    let mut graph = GraphBuilder::default();
    add_senders(&mut graph, matches, |_, _| true);
    for members in &matches.collectives {
        let members = &matches.members[members.clone()];
        let pattern = CollectivePattern::of(trace, members);
        if !pattern.is_certain || members.iter().any(|it| it.facts.bytes == 0 && pattern.has_data) {
            continue;
        }
        let by_rank = graph.add_meeting(members.iter().map(|it| it.posted));
        for (place, member) in members.iter().enumerate() {
            let partner = match pattern.needs(member) {
                Needs::All => CallPartner::Arrivals(by_rank, members.len() as u32),
                Needs::LowerRanks => CallPartner::Arrivals(by_rank, place as u32),
                Needs::Root(root) => CallPartner::Call(root),
                Needs::Nobody => continue,
            };
            member.completed.inspect(|&call| graph.add(call, partner, Collective));
        }
    }
    graph.finish(trace)
}

/// Every partner in this graph began before its call ended.
pub fn observed(trace: &Trace, matches: &Matches) -> DependencyGraph {
    let mut graph = GraphBuilder::default();
    add_senders(&mut graph, matches, |call, send| trace.entry_ns(send) <= trace.exit_ns(call));
    let protocol = Protocol::of(trace, matches);
    matches.messages.iter().for_each(|message| protocol.add_handshake(&mut graph, message));
    for members in &matches.collectives {
        add_collective(&mut graph, trace, &matches.members[members.clone()]);
    }
    graph.finish(trace)
}

fn add_senders(
    graph: &mut GraphBuilder,
    matches: &Matches,
    holds: impl Fn(CallId, CallId) -> bool,
) {
    let receives =
        matches.messages.iter().filter_map(|it| it.receive.completed.zip(it.send.posted));
    for (call, send) in receives.chain(matches.probes.iter().copied()) {
        if holds(call, send) {
            graph.add(call, CallPartner::Call(send), LateSender);
        }
    }
}

/// What this run shows of when its library lets a sender go on alone.
struct Protocol<'a> {
    trace: &'a Trace,
    /// The largest standard send that ended before its receive was posted.
    eager_bytes: u64,
    /// For each call, whether it completed a receive or a collective.
    has_other_cause: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SendMode {
    Standard,
    Buffered,
    Synchronous,
}

impl SendMode {
    fn of(function: Option<MpiFunction>) -> Self {
        use MpiFunction::{Bsend, Bsend_c, Ibsend, Ibsend_c, Issend, Issend_c, Ssend, Ssend_c};
        match function {
            Some(Bsend | Bsend_c | Ibsend | Ibsend_c) => Self::Buffered,
            Some(Ssend | Ssend_c | Issend | Issend_c) => Self::Synchronous,
            _ => Self::Standard,
        }
    }
}

impl<'a> Protocol<'a> {
    fn of(trace: &'a Trace, matches: &Matches) -> Self {
        let eager_size = |MatchedMessage { send, receive, bytes, .. }: &MatchedMessage| {
            let is_standard = SendMode::of(trace.function_of(send.posted?)) == SendMode::Standard;
            let is_ahead = trace.exit_ns(send.completed?) < trace.entry_ns(receive.posted?);
            (is_standard && is_ahead).then_some(*bytes)
        };
        let eager_bytes = matches.messages.iter().filter_map(eager_size).max().unwrap_or(0);
        let mut has_other_cause = vec![false; trace.calls.len()];
        let receives = matches.messages.iter().map(|it| it.receive.completed);
        for call in receives.chain(matches.members.iter().map(|it| it.completed)).flatten() {
            has_other_cause[call.index()] = true;
        }
        Self { trace, eager_bytes: eager_bytes.max(ALWAYS_EAGER_BYTES), has_other_cause }
    }

    fn add_handshake(&self, graph: &mut GraphBuilder, message: &MatchedMessage) {
        let (trace, MatchedMessage { send, receive, bytes, .. }) = (self.trace, *message);
        let Some((sent, asked)) = send.posted.zip(receive.posted) else { return };
        let (mode, asked_ns) = (SendMode::of(trace.function_of(sent)), trace.entry_ns(asked));
        let is_large = bytes > self.eager_bytes.max(USUALLY_EAGER_BYTES);
        let both_posted_ns = asked_ns.max(trace.entry_ns(sent));

        if let Some(call) = send.completed.filter(|&call| asked_ns < trace.exit_ns(call)) {
            let late_ns = asked_ns - trace.entry_ns(call);
            let has_waited = late_ns > 0 && bytes > self.eager_bytes
                || late_ns > BRIEF_NS && !self.has_other_cause[call.index()];
            if mode == SendMode::Synchronous
                || mode == SendMode::Standard && (is_large || has_waited)
            {
                graph.add(call, CallPartner::Call(asked), LateReceiver);
            }
            let is_held = mode != SendMode::Buffered
                && (bytes > self.eager_bytes || !self.has_other_cause[call.index()]);
            if let Some(other) = receive.completed
                && is_held
                && stalls_for(trace, (call, other), both_posted_ns, bytes)
            {
                graph.add(call, CallPartner::Call(other), LateReceiver);
            }
        }
        if let Some((call, other)) = receive.completed.zip(send.completed)
            && bytes > self.eager_bytes
            && stalls_for(trace, (call, other), both_posted_ns, bytes)
        {
            graph.add(call, CallPartner::Call(other), LateSender);
        }
    }
}

/// Most libraries move data only inside a call. So `call` has waited for `other` if it ended only
/// once that had begun, though the other thread had by then been out of MPI for longer than the
/// transfer could take.
fn stalls_for(trace: &Trace, (call, other): (CallId, CallId), posted_ns: Ns, bytes: u64) -> bool {
    const SLOW_LATENCY_NS: Ns = 100_000;
    const SLOW_NS_PER_BYTE: Ns = 2;
    const MOST_STEPS: usize = 256;
    let back_ns = trace.entry_ns(other);
    let away_from_ns = back_ns - SLOW_LATENCY_NS - SLOW_NS_PER_BYTE * bytes.min(1 << 50) as Ns;
    let steps = (trace.thread_of(other).steps.start..trace.entry(other)).rev().take(MOST_STEPS);
    let mut away = steps.take_while(|&step| trace.times[step + 1] > away_from_ns);
    trace.entry_ns(call) < back_ns
        && back_ns < trace.exit_ns(call)
        && posted_ns < away_from_ns
        && away.all(|step| trace.paths.activity(trace.step_paths[step]) == Activity::Work)
}

fn add_collective(graph: &mut GraphBuilder, trace: &Trace, members: &[Member]) {
    let pattern = CollectivePattern::of(trace, members);
    let in_time = |mut calls: Vec<CallId>| {
        calls.sort_unstable_by_key(|&call| trace.entry_ns(call));
        calls
    };
    let arrivals = in_time(members.iter().map(|it| it.posted).collect());
    let returns = members.iter().filter(|it| !it.facts.is_blocking);
    let returns = in_time(returns.filter_map(|it| it.completed).collect());
    let by_time = graph.add_meeting(arrivals.iter().copied());
    let by_rank = (pattern.flow == DataFlow::Prefix)
        .then(|| graph.add_meeting(members.iter().map(|it| it.posted)));

    let mut lower_ranks_ns = Ns::MIN;
    for (place, member) in members.iter().enumerate() {
        let before_ns = lower_ranks_ns;
        lower_ranks_ns = lower_ranks_ns.max(trace.entry_ns(member.posted));
        let Some(call) = member.completed else { continue };
        let exit_ns = trace.exit_ns(call);
        let needs = pattern.needs(member);
        let needed = match needs {
            Needs::Root(root) => Some((CallPartner::Call(root), trace.entry_ns(root))),
            Needs::LowerRanks => {
                by_rank.map(|it| (CallPartner::Arrivals(it, place as u32), before_ns))
            }
            Needs::All | Needs::Nobody => None,
        };
        let needed = needed.filter(|&(_, ns)| ns <= exit_ns);
        needed.inspect(|&(partner, _)| graph.add(call, partner, Collective));

        // It can have waited only for those that entered before it left.
        let last_before = |calls: &[CallId]| {
            calls.partition_point(|&it| trace.entry_ns(it) < exit_ns).checked_sub(1)
        };
        let Some(last) = last_before(&arrivals) else { continue };
        let (last_ns, bytes) = (trace.entry_ns(arrivals[last]), member.facts.bytes);
        let free_ns = needed.map_or(Ns::MIN, |(_, ns)| ns).max(trace.entry_ns(call));
        if needs == Needs::All || bytes > USUALLY_EAGER_BYTES || last_ns > free_ns + BRIEF_NS {
            graph.add(call, CallPartner::Arrivals(by_time, last as u32 + 1), Collective);
        }
        if let Some(other) = last_before(&returns).map(|at| returns[at])
            && stalls_for(trace, (call, other), last_ns, bytes)
        {
            graph.add(call, CallPartner::Call(other), Collective);
        }
    }
}

/// Which way a collective's data goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DataFlow {
    AllToAll,
    FromRoot,
    ToRoot,
    Prefix,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    All,
    Root(CallId),
    LowerRanks,
    Nobody,
}

struct CollectivePattern {
    flow: DataFlow,
    root: Option<CallId>,
    /// False where a member may have nothing to get from another: in the `v`, `w` and
    /// neighbourhood calls, and on an intercommunicator.
    is_certain: bool,
    has_data: bool,
}

impl CollectivePattern {
    /// `members` ascend by their own rank.
    fn of(trace: &Trace, members: &[Member]) -> Self {
        // Only a phase's barrier has no function.
        let name = trace.function_of(members[0].posted).map_or("MPI_Barrier", MpiFunction::name);
        let name = name.trim_start_matches("MPI_").trim_end_matches("_c");
        let stem = name.strip_prefix('I').unwrap_or(name);
        let is = |stems: &[&str]| stems.iter().any(|it| it.eq_ignore_ascii_case(stem));
        let (flow, is_certain) = match () {
            () if is(&["Barrier", "Allreduce", "Allgather", "Alltoall"]) => {
                (DataFlow::AllToAll, true)
            }
            () if is(&["Bcast", "Scatter", "Scatterv"]) => (DataFlow::FromRoot, !is(&["Scatterv"])),
            () if is(&["Reduce", "Gather", "Gatherv"]) => (DataFlow::ToRoot, !is(&["Gatherv"])),
            () if is(&["Scan", "Exscan"]) => (DataFlow::Prefix, true),
            () => (DataFlow::AllToAll, false),
        };
        // Both groups of an intercommunicator count from 0.
        let is_one_group = members.len() == members[0].facts.members as usize
            && members.iter().zip(0..).all(|(member, rank)| member.facts.own_rank == rank);
        Self {
            flow,
            root: members.iter().find(|it| it.facts.is_root).map(|it| it.posted),
            is_certain: is_certain && is_one_group,
            has_data: !is(&["Barrier"]),
        }
    }

    fn needs(&self, member: &Member) -> Needs {
        match (self.flow, member.facts.is_root) {
            (DataFlow::AllToAll, _) | (DataFlow::ToRoot, true) => Needs::All,
            (DataFlow::Prefix, _) => Needs::LowerRanks,
            (DataFlow::FromRoot, false) => self.root.map_or(Needs::Nobody, Needs::Root),
            (DataFlow::FromRoot, true) | (DataFlow::ToRoot, false) => Needs::Nobody,
        }
    }
}
