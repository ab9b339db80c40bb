//! Joins the call that posted a send, a receive or a collective with the call that completed it.

use mpiscope_core::{
    measure::trace::{Collective, Event, Message, PostNumber},
    profile::{CommunicatorId, Rank},
};
use rustc_hash::FxHashMap;

use super::model::{Call, CallId};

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
