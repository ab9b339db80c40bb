//! Finds each message's receive, and each collective's members.
//!
//! A rank records only its own side, often in two calls: one posts a request and another completes
//! it. Those are joined first. MPI keeps the messages of one envelope in order, so the n-th send
//! meets the n-th receive; where a ring buffer has lost its start, sequence numbers decide.

use std::ops::Range;

use mpiscope_core::{
    measure::trace::{Collective, Event, Message, PostNumber},
    profile::{CommunicatorId, Rank},
};
use rustc_hash::FxHashMap;

use super::model::{Call, CallId, TimeRange, Trace};

/// The calls of one send, receive or collective. A blocking call is both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TracedRequest {
    /// `None` if the ring has lost it.
    pub posted: Option<CallId>,
    pub completed: Option<CallId>,
}

/// The messages that MPI keeps in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Envelope {
    pub sender: Rank,
    pub receiver: Rank,
    pub communicator: CommunicatorId,
    pub tag: i32,
}

/// A message as one of its two ranks saw it.
#[derive(Clone, Copy, Debug)]
pub struct TracedEndpoint {
    pub envelope: Envelope,
    pub post: PostNumber,
    pub sequence: u32,
    pub bytes: u64,
    pub request: TracedRequest,
}

/// One rank's part in a collective.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub facts: Collective,
    pub posted: CallId,
    pub completed: Option<CallId>,
}

#[derive(Default)]
pub struct Requests {
    pub sends: Vec<TracedEndpoint>,
    pub receives: Vec<TracedEndpoint>,
    pub probes: Vec<(Envelope, CallId)>,
    pub members: Vec<Member>,
}

/// Gathers one rank's requests. One thread may complete what another has posted, so they are joined last.
pub struct RankRequests<'a> {
    all: &'a mut Requests,
    rank: Rank,
    /// Where this rank's sends, receives and members start.
    firsts: [usize; 3],
    receive_posts: FxHashMap<PostNumber, CallId>,
    completions: FxHashMap<PostNumber, CallId>,
}

impl<'a> RankRequests<'a> {
    pub fn new(all: &'a mut Requests, rank: Rank) -> Self {
        let firsts = [all.sends.len(), all.receives.len(), all.members.len()];
        let (receive_posts, completions) = Default::default();
        Self { all, rank, firsts, receive_posts, completions }
    }

    /// `call` is `None` if it began before the thread's first event.
    pub fn add(&mut self, event: Event, call: Option<CallId>) {
        let own = self.rank;
        let endpoint = |message: Message, sender, receiver, request| {
            let Message { post, channel, sequence, bytes, .. } = message;
            let envelope =
                Envelope { sender, receiver, communicator: channel.communicator, tag: channel.tag };
            TracedEndpoint { envelope, post, sequence, bytes, request }
        };
        match (event, call) {
            (Event::Send(it), _) => {
                let request =
                    TracedRequest { posted: call, completed: call.filter(|_| it.is_blocking) };
                self.all.sends.push(endpoint(it, own, it.channel.peer, request));
            }
            (Event::Received(it), _) => {
                let request =
                    TracedRequest { posted: call.filter(|_| it.is_blocking), completed: call };
                self.all.receives.push(endpoint(it, it.channel.peer, own, request));
            }
            (Event::Probed(it), Some(call)) => {
                let probed = endpoint(it, it.channel.peer, own, TracedRequest::default());
                self.all.probes.push((probed.envelope, call));
            }
            (Event::Collective(facts), Some(posted)) => {
                let completed = facts.is_blocking.then_some(posted);
                self.all.members.push(Member { facts, posted, completed });
            }
            (Event::ReceivePosted(post), Some(call)) => _ = self.receive_posts.insert(post, call),
            (Event::Completed(post), Some(call)) => _ = self.completions.insert(post, call),
            _ => {}
        }
    }

    /// Also gives their communicator to calls that have only completed something.
    pub fn finish(self, calls: &mut [Call]) {
        let [first_send, first_receive, first_member] = self.firsts;
        let mut complete = |post, communicator, completed: &mut Option<CallId>| {
            *completed = completed.or_else(|| self.completions.get(&post).copied());
            if let Some(call) = completed.map(|call| &mut calls[call.index()])
                && call.communicator == CommunicatorId::OTHERS
            {
                call.communicator = communicator;
            }
        };
        for TracedEndpoint { envelope, post, request, .. } in
            &mut self.all.receives[first_receive..]
        {
            request.posted = request.posted.or_else(|| self.receive_posts.get(post).copied());
            complete(*post, envelope.communicator, &mut request.completed);
        }
        for TracedEndpoint { envelope, post, request, .. } in &mut self.all.sends[first_send..] {
            complete(*post, envelope.communicator, &mut request.completed);
        }
        for Member { facts, completed, .. } in &mut self.all.members[first_member..] {
            complete(facts.post, facts.communicator, completed);
        }
    }
}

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
    pub sends: Vec<Envelope>,
    pub receives: Vec<Envelope>,
    pub collectives: Vec<CallId>,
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
                let (receive, tag) = (receive.request, envelope.tag);
                self.matches.messages.push(MatchedMessage { send, receive, tag, bytes });
            } else if let Some(call) = receive.request.completed {
                // A send that the ring has lost came before the covered stretch, so nobody waits for it there.
                let is_lost = !sender_is_whole && sender.is_some() && receive.sequence > 0;
                self.matches.lacks_partner[call.index()] |= !is_lost;
                if !is_lost && sender.is_some() && trace.exit_ns(call) <= self.covered.to {
                    self.matches.unmatched.receives.push(envelope);
                }
            }
        }
        for (send, _) in sends.iter().zip(is_received).filter(|(_, is_received)| !is_received) {
            let is_covered = |call| receiver_is_whole || trace.entry_ns(call) > self.covered.from;
            if receiver.is_some_and(|rank| rank.has_finished)
                && send.request.posted.is_some_and(is_covered)
            {
                self.matches.unmatched.sends.push(envelope);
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
                matches.unmatched.collectives.push(members[0].posted);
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
