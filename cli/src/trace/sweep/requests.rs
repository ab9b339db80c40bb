//! Turns what a call did into what it waits for. A request carries that to the call that completes it.

use mpiscope_core::{
    measure::trace::{Channel, Event, PostNumber},
    profile::{CommunicatorId, Rank},
};
use rustc_hash::FxHashMap;

use super::{
    collectives::{Collectives, Member},
    faults::{Envelope, Faults},
    follower::Follower,
    locks::{LockCall, Locks},
    messages::{Address, MessageRef, Messages, Side},
    ties::{Arrival, BRIEF_NS, Need, Ties},
};
use crate::trace::{
    model::Trace,
    scout::{RequestEnd, Scout},
    steps::Step,
};

/// One thing that a call may wait for.
pub enum Awaited<F: Follower> {
    Message(Side, MessageRef<F>),
    /// A message that the call claims, or of which it sees a partition.
    Sender(MessageRef<F>),
    Probe(Address),
    Collective(Member<F>),
    Lock(LockCall),
    /// Its request was posted before the first event that is left.
    Lost,
}

/// A call that has been entered.
pub struct OpenCall<F: Follower> {
    pub awaited: Vec<Awaited<F>>,
    /// Another thread may go on with such a request until the call ends.
    completed: Vec<PostNumber>,
    pub communicator: Option<CommunicatorId>,
}

impl<F: Follower> Default for OpenCall<F> {
    fn default() -> Self {
        Self { awaited: Vec::new(), completed: Vec::new(), communicator: None }
    }
}

impl<F: Follower> OpenCall<F> {
    pub fn has_other_cause(&self) -> bool {
        self.awaited
            .iter()
            .any(|it| matches!(it, Awaited::Message(Side::Receive, _) | Awaited::Collective(_)))
    }
}

struct RankRequests<'a, F: Follower> {
    scout: Scout<'a>,
    /// Those that a later call completes.
    open: FxHashMap<PostNumber, Awaited<F>>,
}

pub struct Matcher<'a, F: Follower> {
    trace: &'a Trace,
    ranks: Vec<RankRequests<'a, F>>,
    messages: Messages<'a, F>,
    collectives: Collectives<'a, F>,
    pub locks: Locks<F>,
    pub faults: Faults,
}

impl<'a, F: Follower> Matcher<'a, F> {
    pub fn new(trace: &'a Trace) -> Self {
        let needs_numbers = trace.ranks.iter().any(|rank| !rank.has_start);
        let ranks = trace.ranks.iter().map(|rank| {
            let communicating =
                trace.threads[rank.threads.clone()].iter().filter(|it| it.communicates);
            let scout = Scout::new(
                &rank.file,
                communicating.map(|it| it.place),
                &rank.lasting,
                needs_numbers,
            );
            RankRequests { scout, open: FxHashMap::default() }
        });
        Self {
            trace,
            ranks: ranks.collect(),
            messages: Messages::new(trace),
            collectives: Collectives::new(trace),
            locks: Locks::new(trace.threads.len()),
            faults: Faults::default(),
        }
    }

    /// Posts what the call posts, and fills `call` with what it completes.
    pub fn enter(
        &mut self,
        (step, effects): (&Step, &[Event]),
        arrival: &Arrival<F>,
        call: &mut OpenCall<F>,
    ) {
        let thread = &self.trace.threads[arrival.thread];
        let (own, RankRequests { scout, open }) = (thread.rank, &mut self.ranks[thread.rank_index]);
        let messages = &mut self.messages;
        let envelope = |sender: Rank, receiver: Rank, Channel { communicator, tag, .. }| Envelope {
            sender,
            receiver,
            communicator,
            tag,
        };
        let incoming = |messages: &Messages<F>, channel: Channel, sequence| {
            messages.address(envelope(channel.peer, own, channel), sequence)
        };
        for (at, &event) in effects.iter().enumerate() {
            let awaited = match event {
                Event::Send(it) => {
                    let address =
                        messages.address(envelope(own, it.channel.peer, it.channel), it.sequence);
                    let message = messages.post_send(address, it.bytes, step, arrival);
                    call.communicator.get_or_insert(it.channel.communicator);
                    if !it.is_blocking {
                        match scout.end_of(it.post) {
                            Some(_) => {
                                _ = open.insert(it.post, Awaited::Message(Side::Send, message))
                            }
                            None => messages.release_send(&message.borrow(), step.to),
                        }
                        continue;
                    }
                    Awaited::Message(Side::Send, message)
                }
                Event::ReceivePosted(post) => {
                    if let Some(RequestEnd::Received { channel, sequence, is_freed }) =
                        scout.end_of(post)
                    {
                        let message = messages.post_receive(incoming(messages, channel, sequence));
                        messages.resume(&mut message.borrow_mut(), Side::Receive, arrival);
                        open.extend(
                            (!is_freed).then_some((post, Awaited::Message(Side::Receive, message))),
                        );
                    }
                    continue;
                }
                Event::Received(it) if !it.is_blocking && open.contains_key(&it.post) => {
                    completion(open, it.post, arrival, call)
                }
                Event::Received(it) => {
                    let sequence = scout.sequence_of(&it);
                    let message = messages.post_receive(incoming(messages, it.channel, sequence));
                    // The call that has posted any other is lost.
                    if it.is_blocking {
                        messages.resume(&mut message.borrow_mut(), Side::Receive, arrival);
                    }
                    Awaited::Message(Side::Receive, message)
                }
                Event::Claimed(it) => {
                    let message = messages.post_receive(incoming(
                        messages,
                        it.channel,
                        scout.sequence_of(&it),
                    ));
                    open.insert(it.post, Awaited::Message(Side::Receive, message.clone()));
                    Awaited::Sender(message)
                }
                Event::Probed(it) => {
                    let address = incoming(messages, it.channel, it.sequence);
                    call.communicator.get_or_insert(it.channel.communicator);
                    messages.probe(address).map_or(Awaited::Probe(address), Awaited::Sender)
                }
                Event::Resumed(post) => {
                    if let Some(Awaited::Message(side, message)) = open.get(&post) {
                        messages.resume(&mut message.borrow_mut(), *side, arrival);
                    }
                    continue;
                }
                Event::PartitionArrived(post) => match open.get(&post) {
                    Some(Awaited::Message(Side::Receive, message)) => {
                        Awaited::Sender(message.clone())
                    }
                    _ => Awaited::Lost,
                },
                Event::Collective(it) => {
                    let end = (!it.is_blocking).then(|| scout.end_of(it.post));
                    call.communicator.get_or_insert(it.communicator);
                    let Some(mut member) =
                        self.collectives.post(&it, step.path, arrival, &mut self.faults)
                    else {
                        continue;
                    };
                    member.neighbours.extend(effects[at + 1..].iter().map_while(
                        |event| match *event {
                            Event::Neighbour { rank, is_source } => Some((rank, is_source)),
                            _ => None,
                        },
                    ));
                    if let Some(end) = end {
                        open.extend(end.map(|_| (it.post, Awaited::Collective(member))));
                        continue;
                    }
                    Awaited::Collective(member)
                }
                Event::Completed(post) => completion(open, post, arrival, call),
                Event::Lock(lock) => Awaited::Lock(self.locks.enter(own, lock, arrival)),
                _ => continue,
            };
            match &awaited {
                Awaited::Message(side, message) => {
                    let mut message = message.borrow_mut();
                    message.enter_completion(*side, arrival);
                    call.communicator.get_or_insert(message.envelope().communicator);
                }
                Awaited::Sender(message) => {
                    _ = call.communicator.get_or_insert(message.borrow().envelope().communicator)
                }
                Awaited::Collective(member) => {
                    _ = call.communicator.get_or_insert(member.communicator)
                }
                Awaited::Probe(_) | Awaited::Lock(_) | Awaited::Lost => {}
            }
            call.awaited.push(awaited);
        }
    }

    pub fn need(&self, awaited: &Awaited<F>) -> Need {
        match awaited {
            Awaited::Message(Side::Receive, message) | Awaited::Sender(message) => {
                self.messages.need(Some(message))
            }
            Awaited::Probe(address) => self.messages.need(self.messages.probe(*address).as_ref()),
            Awaited::Collective(member) => member.need(),
            Awaited::Message(Side::Send, _) | Awaited::Lock(_) | Awaited::Lost => Need::Nothing,
        }
    }

    /// Whether the call can end at once, as nothing that other threads have yet to post can concern it.
    pub fn is_settled(&self, call: &OpenCall<F>, step: &Step) -> bool {
        call.awaited.iter().all(|awaited| match awaited {
            Awaited::Message(side, message) => {
                step.to - step.from <= BRIEF_NS
                    && self.messages.is_settled(&message.borrow(), *side, step.from)
            }
            _ => false,
        })
    }

    /// Ties the call to its partners, and empties it.
    pub fn leave(
        &mut self,
        thread: usize,
        call: &mut OpenCall<F>,
        ties: &mut Ties<F>,
        follower: &mut F,
    ) {
        for awaited in call.awaited.drain(..) {
            match awaited {
                Awaited::Message(Side::Send, message) => {
                    self.messages.end_send(&mut message.borrow_mut(), ties)
                }
                Awaited::Message(Side::Receive, message) => {
                    let delivery = self.messages.end_receive(&mut message.borrow_mut(), ties);
                    delivery.inspect(|delivery| follower.delivered(delivery));
                }
                Awaited::Sender(message) => message.borrow().tie_to_sender(ties),
                Awaited::Probe(address) => self.messages.end_probe(address, ties),
                Awaited::Collective(member) => member.end(ties),
                Awaited::Lock(lock) => self.locks.end(&lock, ties),
                Awaited::Lost => {}
            }
        }
        let open = &mut self.ranks[self.trace.threads[thread].rank_index].open;
        call.completed.drain(..).for_each(|post| _ = open.remove(&post));
    }

    pub fn finish(mut self) -> Faults {
        self.messages.finish(&mut self.faults);
        self.collectives.finish(&mut self.faults);
        self.faults
    }
}

/// What the call that completes this request waits for.
fn completion<F: Follower>(
    open: &FxHashMap<PostNumber, Awaited<F>>,
    post: PostNumber,
    arrival: &Arrival<F>,
    call: &mut OpenCall<F>,
) -> Awaited<F> {
    call.completed.push(post);
    match open.get(&post) {
        Some(Awaited::Message(side, message)) => Awaited::Message(*side, message.clone()),
        Some(Awaited::Collective(member)) => {
            member.enter_completion(arrival);
            Awaited::Collective(member.clone())
        }
        _ => Awaited::Lost,
    }
}
