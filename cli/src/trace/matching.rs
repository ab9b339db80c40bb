//! Finds each message's receive, and each collective's members.

use std::ops::Range;

use mpiscope_core::profile::CommunicatorId;

use super::{
    model::{CallId, TimeRange, Trace},
    requests::{Envelope, Member, Requests, TracedEndpoint, TracedRequest},
};

#[derive(Clone, Copy, Debug)]
pub struct MatchedMessage {
    pub send: TracedRequest,
    pub receive: TracedRequest,
    pub tag: i32,
    pub bytes: u64,
}

/// What has no partner, though the partner's trace should hold one.
#[derive(Clone, Debug, Default)]
pub struct Unmatched {
    pub sends: UnmatchedTally<Envelope>,
    pub receives: UnmatchedTally<Envelope>,
    pub collectives: UnmatchedTally<CallId>,
}

#[derive(Clone, Debug)]
pub struct UnmatchedTally<T> {
    pub count: u64,
    pub example: Option<T>,
}

impl<T> Default for UnmatchedTally<T> {
    fn default() -> Self {
        Self { count: 0, example: None }
    }
}

impl<T> UnmatchedTally<T> {
    fn add(&mut self, example: T) {
        self.count += 1;
        self.example.get_or_insert(example);
    }
}

#[derive(Default)]
pub struct Matches {
    pub messages: Vec<MatchedMessage>,
    /// A probe, and the call that posted the send that it saw.
    pub probes: Vec<(CallId, CallId)>,
    pub members: Vec<Member>,
    /// Among `members`, each ascending by own rank.
    pub collectives: Vec<Range<usize>>,
    /// For each call, whether it may have waited for a partner that the trace lacks.
    pub lacks_partner: Vec<bool>,
    pub unmatched: Unmatched,
}

impl Matches {
    pub fn find(trace: &Trace, requests: Requests) -> Self {
        let Requests { mut sends, mut receives, mut probes, members } = requests;
        for endpoints in [&mut sends, &mut receives] {
            endpoints.sort_unstable_by_key(|it| (it.envelope, it.post));
        }
        probes.sort_unstable();
        let lacks_partner = vec![false; trace.calls.len()];
        let matches = Self { members, lacks_partner, ..Self::default() };
        let mut matcher = Matcher { trace, covered: trace.covered(&trace.times), matches };

        let (mut sends, mut receives, mut probes) = (&sends[..], &mut receives[..], &probes[..]);
        loop {
            let firsts = [sends.first(), receives.first()].map(|it| it.map(|it| it.envelope));
            let Some(envelope) = firsts.into_iter().flatten().min() else { break };
            let count = |all: &[TracedEndpoint]| leading(all, |it| it.envelope == envelope);
            let (sent, received, probed);
            (sent, sends) = sends.split_at(count(sends));
            (received, receives) = receives.split_at_mut(count(receives));
            (probed, probes) = probes.split_at(leading(probes, |it| it.0 <= envelope));
            let probed = probed.iter().filter(|it| it.0 == envelope).map(|it| it.1);
            matcher.match_channel(envelope, (sent, received), probed);
        }
        matcher.match_collectives();
        matcher.matches
    }
}

fn leading<T>(all: &[T], belongs: impl Fn(&T) -> bool) -> usize {
    all.iter().take_while(|it| belongs(it)).count()
}

struct Matcher<'a> {
    trace: &'a Trace,
    covered: TimeRange,
    matches: Matches,
}

impl Matcher<'_> {
    /// Both lists are in the order of posting.
    fn match_channel(
        &mut self,
        envelope: Envelope,
        (sends, receives): (&[TracedEndpoint], &mut [TracedEndpoint]),
        probes: impl Iterator<Item = CallId>,
    ) {
        let trace = self.trace;
        let [sender, receiver] = [envelope.sender, envelope.receiver].map(|rank| trace.rank(rank));
        let [sender_is_whole, receiver_is_whole] =
            [sender, receiver].map(|rank| rank.is_some_and(|rank| rank.has_start));
        let is_in_order = sender_is_whole && receiver_is_whole;
        if !is_in_order {
            // Receives were numbered as they completed, but MPI matches them as they were posted.
            let mut numbers: Vec<u32> = receives.iter().map(|it| it.sequence).collect();
            numbers.sort_unstable();
            receives.iter_mut().zip(numbers).for_each(|(it, number)| it.sequence = number);
        }
        let send_of = |place: usize| {
            if is_in_order {
                return (place < sends.len()).then_some(place);
            }
            let number = receives.get(place).map(|it| it.sequence).filter(|&number| number > 0)?;
            sends.binary_search_by_key(&number, |it| it.sequence).ok()
        };

        let mut is_received = vec![false; sends.len()];
        for (place, receive) in receives.iter().enumerate() {
            if let Some(at) = send_of(place).filter(|&at| !is_received[at]) {
                is_received[at] = true;
                let TracedEndpoint { request: send, bytes, .. } = sends[at];
                let receive = receive.request;
                self.matches.messages.push(MatchedMessage {
                    send,
                    receive,
                    tag: envelope.tag,
                    bytes,
                });
            } else if let Some(call) = receive.request.completed {
                // A send that the ring has lost came before the covered stretch, so nobody waits for it there.
                let is_lost = !sender_is_whole && sender.is_some() && receive.sequence > 0;
                self.matches.lacks_partner[call.index()] |= !is_lost;
                if !is_lost && sender.is_some() && trace.exit_ns(call) <= self.covered.to {
                    self.matches.unmatched.receives.add(envelope);
                }
            }
        }
        for (send, _) in sends.iter().zip(is_received).filter(|(_, is_received)| !is_received) {
            let is_covered = |call| receiver_is_whole || trace.entry_ns(call) > self.covered.from;
            if receiver.is_some_and(|rank| rank.has_finished)
                && send.request.posted.is_some_and(is_covered)
            {
                self.matches.unmatched.sends.add(envelope);
            }
            if let Some(call) = send.request.completed.filter(|_| receiver.is_none()) {
                self.matches.lacks_partner[call.index()] = true;
            }
        }
        for probe in probes {
            let is_earlier = |it: &TracedEndpoint| {
                it.request.posted.is_none_or(|posted| match trace.call(posted).thread {
                    thread if thread == trace.call(probe).thread => posted < probe,
                    _ => trace.entry_ns(posted) < trace.exit_ns(probe),
                })
            };
            let next = receives.partition_point(is_earlier);
            let send = send_of(next).map(|at| &sends[at]);
            match send.and_then(|send| send.request.posted) {
                Some(posted) => self.matches.probes.push((probe, posted)),
                None => self.matches.lacks_partner[probe.index()] |= sender_is_whole,
            }
        }
    }

    fn match_collectives(&mut self) {
        let (trace, matches) = (self.trace, &mut self.matches);
        let key = |it: &Member| (it.facts.communicator, it.facts.sequence);
        matches.members.retain(|it| it.facts.members > 1);
        matches.members.sort_unstable_by_key(|it| (key(it), it.facts.own_rank));
        let is_whole = trace.has_all_ranks()
            && trace.ranks.iter().all(|rank| rank.has_start && rank.has_finished);
        let mut first = 0;
        for members in matches.members.chunk_by(|a, b| key(a) == key(b)) {
            let (size, is_known) =
                (members[0].facts.members as usize, key(&members[0]).0 != CommunicatorId::OTHERS);
            let is_one = is_known && members.len() <= size;
            if is_one {
                matches.collectives.push(first..first + members.len());
            }
            first += members.len();
            if is_one && members.len() == size {
                continue;
            }
            if is_whole || !is_one {
                matches.unmatched.collectives.add(members[0].posted);
            }
            // Otherwise the members that aren't here lie outside the covered stretch.
            if is_whole || !is_one || !trace.has_all_ranks() {
                for call in members.iter().filter_map(|it| it.completed) {
                    matches.lacks_partner[call.index()] = true;
                }
            }
        }
    }
}
