//! Pairs sends with receives, and tells whom each end waits for.
//!
//! MPI keeps the messages of one envelope in order, so the n-th send meets the n-th receive. Where a
//! ring has lost its start, sequence numbers decide. No receive ends before its send begins. Whether
//! a send waits for its receiver depends on the library, and is read from the times.

use std::{
    cell::RefCell,
    collections::{VecDeque, hash_map::Entry},
    rc::Rc,
};

use mpiscope_analysis::summary::WaitKind::{LateReceiver, LateSender};
use mpiscope_core::function::MpiFunction;
use rustc_hash::FxHashMap;

use super::{
    faults::{Envelope, Faults},
    follower::{Delivery, Follower},
    ties::{Arrival, BRIEF_NS, Need, Ties, USUALLY_EAGER_BYTES},
};
use crate::trace::{
    model::{Ns, Trace, TracedRank},
    steps::Step,
};

/// No library holds up the sender of this much.
const ALWAYS_EAGER_BYTES: u64 = 256;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum SendMode {
    #[default]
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

/// What a send and its receive have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MessageKey {
    envelope: Envelope,
    /// 0 if both ranks have all their events, as the order then tells enough.
    sequence: u32,
}

/// How far the trace can hold both ends of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    InOrder,
    /// A ring may have lost the other end, which then came before the covered stretch.
    ByNumber,
    /// The other rank is missing, or the message has no number.
    Impossible,
}

#[derive(Clone, Copy)]
pub struct Address {
    key: MessageKey,
    pairing: Pairing,
}

/// What the call that posts a send tells.
#[derive(Clone, Copy, Default)]
struct Sending {
    bytes: u64,
    mode: SendMode,
    call_ns: Ns,
}

/// The calls of one end.
struct End<F: Follower> {
    /// The call that offers the data or asks for it. For partitions, the last of them.
    posted: Option<Arrival<F>>,
    completing: Option<Arrival<F>>,
    /// When that call has ended.
    done_ns: Option<Ns>,
}

pub struct Message<F: Follower> {
    address: Address,
    sending: Sending,
    send: End<F>,
    receive: End<F>,
}

pub type MessageRef<F> = Rc<RefCell<Message<F>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Send,
    Receive,
}

impl<F: Follower> Message<F> {
    fn new(address: Address) -> MessageRef<F> {
        let end = || End { posted: None, completing: None, done_ns: None };
        Rc::new(RefCell::new(Self {
            address,
            sending: Sending::default(),
            send: end(),
            receive: end(),
        }))
    }

    fn end(&mut self, side: Side) -> &mut End<F> {
        if side == Side::Send { &mut self.send } else { &mut self.receive }
    }

    pub fn enter_completion(&mut self, side: Side, arrival: &Arrival<F>) {
        self.end(side).completing = Some(arrival.clone());
    }

    pub fn envelope(&self) -> Envelope {
        self.address.key.envelope
    }

    /// For a call that has seen the message, or a partition of it, and leaves it.
    pub fn tie_to_sender(&self, ties: &mut Ties<F>) {
        match &self.send.posted {
            Some(sent) => ties.add(sent, LateSender),
            None => ties.lacks_partner |= self.address.pairing != Pairing::ByNumber,
        }
    }
}

/// The sends that no receive has met yet, or the other way round. Most have only one, which takes no allocation.
struct Queue<F: Follower> {
    side: Side,
    first: MessageRef<F>,
    rest: VecDeque<MessageRef<F>>,
}

pub struct Messages<'a, F: Follower> {
    trace: &'a Trace,
    queues: FxHashMap<MessageKey, Queue<F>>,
    /// The largest standard send so far that has ended before its receive was posted.
    eager_bytes: u64,
    contradictions: u64,
    impatient: Need,
}

impl<'a, F: Follower> Messages<'a, F> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            queues: FxHashMap::default(),
            eager_bytes: ALWAYS_EAGER_BYTES,
            contradictions: 0,
            impatient: Need::impatient(trace),
        }
    }

    fn ends_of(&self, envelope: Envelope) -> Option<[&'a TracedRank; 2]> {
        let rank = |rank| Some(&self.trace.ranks[self.trace.index_of(rank)?]);
        Some([rank(envelope.sender)?, rank(envelope.receiver)?])
    }

    pub fn address(&self, envelope: Envelope, sequence: u32) -> Address {
        let (pairing, sequence) = match self.ends_of(envelope) {
            Some([sender, receiver]) if sender.has_start && receiver.has_start => {
                (Pairing::InOrder, 0)
            }
            Some(_) if sequence > 0 => (Pairing::ByNumber, sequence),
            _ => (Pairing::Impossible, 0),
        };
        Address { key: MessageKey { envelope, sequence }, pairing }
    }

    /// The message of the other end if that is there, or else a new one, which waits for it.
    fn meet(&mut self, address: Address, side: Side) -> MessageRef<F> {
        match self.queues.entry(address.key) {
            _ if address.pairing == Pairing::Impossible => Message::new(address),
            Entry::Occupied(mut queue) if queue.get().side != side => {
                match queue.get_mut().rest.pop_front() {
                    Some(second) => std::mem::replace(&mut queue.get_mut().first, second),
                    None => queue.remove().first,
                }
            }
            entry => {
                let new = Message::new(address);
                match entry {
                    Entry::Occupied(mut queue) => queue.get_mut().rest.push_back(new.clone()),
                    Entry::Vacant(place) => {
                        _ = place.insert(Queue { side, first: new.clone(), rest: VecDeque::new() })
                    }
                }
                new
            }
        }
    }

    pub fn post_send(
        &mut self,
        address: Address,
        bytes: u64,
        call: &Step,
        arrival: &Arrival<F>,
    ) -> MessageRef<F> {
        let message = self.meet(address, Side::Send);
        let mut own = message.borrow_mut();
        let mode = SendMode::of(self.trace.paths.label(call.path).function());
        own.sending = Sending { bytes, mode, call_ns: call.to - call.from };
        own.send.posted = Some(arrival.clone());
        self.contradictions += u64::from(own.receive.done_ns.is_some());
        drop(own);
        message
    }

    /// For a send that is done with at this time. Nothing waits for it if the receiver's events begin
    /// only later, and its receive may be lost, which would leave it here for good.
    pub fn release_send(&mut self, Message { address, .. }: &Message<F>, ns: Ns) {
        let begins_later = |[_, receiver]: [&TracedRank; 2]| {
            !receiver.has_start && ns < self.trace.threads[receiver.threads.start].times.from
        };
        if address.pairing == Pairing::ByNumber
            && self.ends_of(address.key.envelope).is_some_and(begins_later)
        {
            self.queues.remove(&address.key);
        }
    }

    /// It takes its place in the order, but [`Self::resume`] asks for its data.
    pub fn post_receive(&mut self, address: Address) -> MessageRef<F> {
        self.meet(address, Side::Receive)
    }

    /// A call asks for the data, or makes a partition of it ready.
    pub fn resume(&mut self, message: &mut Message<F>, side: Side, arrival: &Arrival<F>) {
        arrival.join_into(&mut message.end(side).posted);
        self.learn_protocol(message);
    }

    fn learn_protocol(&mut self, Message { sending, send, receive, .. }: &Message<F>) {
        let is_ahead =
            send.done_ns.zip(receive.posted.as_ref()).is_some_and(|(ns, asked)| ns < asked.ns);
        if is_ahead && sending.mode == SendMode::Standard {
            self.eager_bytes = self.eager_bytes.max(sending.bytes);
        }
    }

    /// The message that the channel's next receive will get, if it has been sent.
    pub fn probe(&self, address: Address) -> Option<MessageRef<F>> {
        let queue = self.queues.get(&address.key).filter(|queue| queue.side == Side::Send)?;
        Some(queue.first.clone())
    }

    /// What a receive or a probe needs, if it has found this message.
    pub fn need(&self, message: Option<&MessageRef<F>>) -> Need {
        let Some(message) = message.map(|it| it.borrow()) else { return self.impatient };
        match (&message.send.posted, message.address.pairing) {
            (Some(sent), _) => Need::Entry(sent.ns),
            (None, Pairing::InOrder) => Need::PATIENT,
            (None, Pairing::ByNumber) => self.impatient,
            (None, Pairing::Impossible) => Need::Nothing,
        }
    }

    /// Whether a brief call that completes it has waited for nothing that is yet to be posted.
    pub fn is_settled(&self, message: &Message<F>, side: Side, entry_ns: Ns) -> bool {
        let Sending { bytes, mode, .. } = message.sending;
        let is_there = |end: &End<F>| end.posted.as_ref().is_some_and(|it| it.ns <= entry_ns);
        // Only the last of its partitions counts.
        let is_partitioned =
            message.envelope().communicator != message.envelope().communicator.plain();
        match side {
            Side::Send => {
                is_there(&message.receive)
                    || bytes <= self.eager_bytes && mode != SendMode::Synchronous
            }
            Side::Receive => is_there(&message.send) && !is_partitioned,
        }
    }

    pub fn end_probe(&self, address: Address, ties: &mut Ties<F>) {
        match self.probe(address) {
            Some(message) => message.borrow().tie_to_sender(ties),
            None => ties.lacks_partner |= address.pairing != Pairing::ByNumber,
        }
    }

    pub fn end_send(&mut self, message: &mut Message<F>, ties: &mut Ties<F>) {
        message.send.done_ns = Some(ties.exit_ns);
        self.release_send(message, ties.exit_ns);
        self.learn_protocol(message);
        ties.lacks_partner |= message.address.pairing == Pairing::Impossible;
        let Some((sent, asked)) = message.send.posted.as_ref().zip(message.receive.posted.as_ref())
        else {
            return;
        };
        let Sending { bytes, mode, .. } = message.sending;
        if asked.ns >= ties.exit_ns || mode == SendMode::Buffered {
            return;
        }
        let (late_ns, may_be_held) = (asked.ns - ties.entry_ns, bytes > self.eager_bytes);
        let has_waited = late_ns > 0 && may_be_held || late_ns > BRIEF_NS && !ties.has_other_cause;
        if mode == SendMode::Synchronous || has_waited || may_be_held && bytes > USUALLY_EAGER_BYTES
        {
            ties.add(asked, LateReceiver);
        }
        if let Some(other) = &message.receive.completing
            && (may_be_held || !ties.has_other_cause)
            && ties.stalls_for(other, asked.ns.max(sent.ns), bytes)
        {
            ties.add(other, LateReceiver);
        }
    }

    pub fn end_receive(
        &mut self,
        message: &mut Message<F>,
        ties: &mut Ties<F>,
    ) -> Option<Delivery> {
        message.receive.done_ns = Some(ties.exit_ns);
        message.tie_to_sender(ties);
        let Message { address, sending: Sending { bytes, call_ns, .. }, send, receive } = &*message;
        let Some(sent) = &send.posted else {
            // It keeps its place for a late send, unless that is likely to be lost.
            if address.pairing == Pairing::ByNumber && ties.exit_ns < self.trace.window.from {
                self.queues.remove(&address.key);
            }
            return None;
        };
        if let Some((other, asked)) = send.completing.as_ref().zip(receive.posted.as_ref())
            && *bytes > self.eager_bytes
            && ties.stalls_for(other, asked.ns.max(sent.ns), *bytes)
        {
            ties.add(other, LateSender);
        }
        Some(Delivery {
            longest_ns: (ties.exit_ns - ties.entry_ns).max(*call_ns),
            sent: (sent.ns, sent.thread),
            received: (ties.exit_ns, receive.completing.as_ref()?.thread),
            tag: address.key.envelope.tag,
            bytes: *bytes,
        })
    }

    /// Counts what is left over.
    pub fn finish(&self, faults: &mut Faults) {
        let window = self.trace.window;
        faults.contradictions += self.contradictions;
        for (&MessageKey { envelope, .. }, Queue { first, rest, .. }) in &self.queues {
            let Some([_, receiver]) = self.ends_of(envelope) else { continue };
            for message in rest.iter().chain([first]).map(|message| message.borrow()) {
                let is_covered = |sent: &Arrival<F>| receiver.has_start || sent.ns > window.from;
                if receiver.has_finished && message.send.posted.as_ref().is_some_and(is_covered) {
                    faults.sends.add(envelope);
                } else if message.address.pairing == Pairing::InOrder
                    && message.receive.done_ns.is_some_and(|ns| ns <= window.to)
                {
                    faults.receives.add(envelope);
                }
            }
        }
    }
}
