//! Random programs on a simulated network, whose waits are known by arithmetic. The fuzz test uses them too.
//!
//! A program is one list of operations, and each rank takes its part in them in that order. So none
//! deadlocks, and the simulation needs no matching: it knows both ends of everything.
#![allow(dead_code, reason = "each target uses some")]

use std::{collections::HashMap, ops::Range};

use fastrand::Rng;
use mpiscope_core::{
    function::MpiFunction::{self, *},
    measure::trace::{
        Channel, Collective, CollectiveSeries, Event, LockAction, Message, PostNumber, WindowLock,
    },
    profile::{CommunicatorId, Rank},
};

use crate::trace_files::RankTrace;

pub const REGIONS: [&str; 3] = ["assemble", "solve", "write"];
/// What every call takes once its partners are there.
const CALL_NS: u64 = 1000;
const SMALL: u64 = 8;
/// Its sender waits for its receiver.
const LARGE: u64 = 1 << 20;

pub struct Program {
    ranks: usize,
    operations: usize,
    seed: u64,
}

pub struct KnownWait {
    pub rank: u32,
    pub function: MpiFunction,
    pub span: Range<u64>,
    /// When the first call began that ties it to its partner.
    pub tied_ns: u64,
}

pub struct Run<'a> {
    pub traces: Vec<RankTrace>,
    pub waits: Vec<KnownWait>,
    random: Rng,
    factor: &'a dyn Fn(&str) -> f64,
    /// Of collectives, by communicator and series.
    counts: HashMap<(u64, Option<u64>), u64>,
}

impl Program {
    pub fn random(random: &mut Rng, operations: usize) -> Self {
        Self { ranks: random.usize(2..7), operations, seed: random.u64(..) }
    }

    /// `factor` multiplies the time of a region.
    pub fn run<'a>(&self, factor: &'a dyn Fn(&str) -> f64) -> Run<'a> {
        let world = self.ranks as u32;
        let traces = (0..world).map(|rank| RankTrace::new(rank, world)).collect();
        let (random, (waits, counts)) = (Rng::with_seed(self.seed), Default::default());
        let mut run = Run { traces, waits, random, factor, counts };
        (0..self.ranks).for_each(|rank| run.work(rank));
        (0..self.operations).for_each(|_| run.operation());
        run
    }
}

impl Run<'_> {
    pub fn wall_ns(&self) -> u64 {
        self.traces.iter().map(RankTrace::now_ns).max().unwrap()
    }

    fn now(&self, rank: usize) -> u64 {
        self.traces[rank].now_ns()
    }

    fn work(&mut self, rank: usize) {
        let region = self.random.choice(REGIONS).unwrap();
        let ns = (4 * CALL_NS * self.random.u64(50..500)) as f64 * (self.factor)(region);
        let until_ns = self.now(rank) + ns as u64;
        self.traces[rank].work(region, until_ns);
    }

    /// A call that can't go on before `ready_ns`. Gives the time of its entry.
    fn call(&mut self, rank: usize, function: MpiFunction, ready_ns: u64, events: &[Event]) -> u64 {
        let entry_ns = self.now(rank);
        self.note_wait(rank, function, entry_ns..ready_ns.max(entry_ns));
        self.traces[rank].call(function, ready_ns.max(entry_ns) + CALL_NS);
        events.iter().for_each(|&event| _ = self.traces[rank].push(event));
        entry_ns
    }

    fn note_wait(&mut self, rank: usize, function: MpiFunction, span: Range<u64>) {
        self.waits.push(KnownWait { rank: rank as u32, function, tied_ns: span.start, span });
    }

    fn tie_last_wait(&mut self, ns: u64) {
        let wait = self.waits.last_mut().unwrap();
        wait.tied_ns = wait.tied_ns.min(ns);
    }

    fn post_receive(&mut self, rank: usize, function: MpiFunction) -> PostNumber {
        let post = self.traces[rank].post();
        self.call(rank, function, 0, &[Event::ReceivePosted(post)]);
        post
    }

    fn operation(&mut self) {
        let from = self.random.usize(..self.traces.len());
        let to = (from + self.random.usize(1..self.traces.len())) % self.traces.len();
        let (communicator, tag) = (CommunicatorId::WORLD, self.random.i32(0..2));
        let pair = Pair { from, to, communicator, tag };
        [from, to].into_iter().for_each(|rank| self.work(rank));
        match self.random.u8(..14) {
            0 => self.blocking(pair, Send, SMALL),
            1 => self.blocking(pair, Send, LARGE),
            2 => self.blocking(pair, Ssend, SMALL),
            3 => self.overtaking(pair),
            4 => self.polled(pair),
            5 => self.probed(pair),
            6 => self.claimed(pair),
            7 => self.partitioned(Pair { communicator: communicator.for_partitions(), ..pair }),
            8 => self.freed(pair),
            9 => self.locked(pair),
            _ => self.collective(),
        }
    }

    /// Without a `post`, it is a blocking call's.
    fn end(&mut self, pair: Pair, is_send: bool, post: Option<PostNumber>, bytes: u64) -> Message {
        let (own, peer) = if is_send { (pair.from, pair.to) } else { (pair.to, pair.from) };
        let channel =
            Channel { communicator: pair.communicator, peer: Rank(peer as u32), tag: pair.tag };
        let (trace, is_blocking) = (&mut self.traces[own], post.is_none());
        let post = post.unwrap_or_else(|| trace.post());
        Message { bytes, ..trace.message_in(channel, is_send, post, is_blocking) }
    }

    fn send(&mut self, pair: Pair, function: MpiFunction, bytes: u64, ready_ns: u64) -> u64 {
        let message = self.end(pair, true, None, bytes);
        self.call(pair.from, function, ready_ns, &[Event::Send(message)])
    }

    fn receive(&mut self, pair: Pair, post: Option<PostNumber>, bytes: u64, sent_ns: u64) {
        let message = self.end(pair, false, post, bytes);
        self.call(
            pair.to,
            if post.is_some() { Wait } else { Recv },
            sent_ns,
            &[Event::Received(message)],
        );
    }

    fn blocking(&mut self, pair: Pair, function: MpiFunction, bytes: u64) {
        let asked_ns = if function == Ssend || bytes == LARGE { self.now(pair.to) } else { 0 };
        let sent_ns = self.send(pair, function, bytes, asked_ns);
        self.receive(pair, None, bytes, sent_ns);
    }

    /// The second of two receives is completed first.
    fn overtaking(&mut self, pair: Pair) {
        let posts = [(); 2].map(|()| self.post_receive(pair.to, Irecv));
        let sent_ns = [(); 2].map(|()| {
            self.work(pair.from);
            self.send(pair, Send, SMALL, 0)
        });
        for at in [1, 0] {
            self.receive(pair, Some(posts[at]), SMALL, sent_ns[at]);
        }
    }

    /// The loop spins, or sleeps between its polls.
    fn polled(&mut self, pair: Pair) {
        let (post, sleeps) = (self.post_receive(pair.to, Irecv), self.random.bool());
        let (sent_ns, entry_ns) = (self.send(pair, Send, SMALL, 0), self.now(pair.to));
        let (poll_ns, gap_ns) =
            if sleeps { (CALL_NS, 200 * CALL_NS) } else { (300 * CALL_NS, 5 * CALL_NS) };
        let message = self.end(pair, false, Some(post), SMALL);
        let trace = &mut self.traces[pair.to];
        while trace.now_ns() + poll_ns + gap_ns < sent_ns {
            let end_ns = trace.now_ns() + poll_ns;
            trace.poll(Test, sleeps, end_ns).run(end_ns + gap_ns);
        }
        trace.poll(Test, sleeps, sent_ns.max(entry_ns) + CALL_NS).push(Event::Received(message));
        self.note_wait(pair.to, Test, entry_ns..sent_ns.max(entry_ns));
    }

    fn probed(&mut self, pair: Pair) {
        let (sent_ns, post) = (self.send(pair, Send, SMALL, 0), self.traces[pair.to].post());
        let message = self.end(pair, false, None, SMALL);
        self.call(pair.to, Probe, sent_ns, &[Event::Probed(Message { post, ..message })]);
        self.work(pair.to);
        self.call(pair.to, Recv, sent_ns, &[Event::Received(message)]);
    }

    fn claimed(&mut self, pair: Pair) {
        let message = self.end(pair, false, None, LARGE);
        self.call(pair.to, Mprobe, self.now(pair.from), &[Event::Claimed(message)]);
        self.work(pair.to);
        let asked_ns = self.call(
            pair.to,
            Mrecv,
            0,
            &[Event::Resumed(message.post), Event::Completed(message.post)],
        );
        self.send(pair, Send, LARGE, asked_ns);
    }

    fn partitioned(&mut self, pair: Pair) {
        let (received, sent) = (self.post_receive(pair.to, Start), self.traces[pair.from].post());
        let message = self.end(pair, true, Some(sent), SMALL);
        let started_ns = self.call(pair.from, Start, 0, &[Event::Send(message)]);
        let [_, ready_ns] = [(); 2].map(|()| {
            self.work(pair.from);
            self.call(pair.from, Pready, 0, &[Event::Resumed(sent)])
        });
        self.call(pair.from, Wait, 0, &[Event::Completed(sent)]);
        self.receive(pair, Some(received), SMALL, ready_ns);
        self.tie_last_wait(started_ns);
    }

    fn freed(&mut self, pair: Pair) {
        let post = self.post_receive(pair.to, Irecv);
        let message = self.end(pair, false, Some(post), 0);
        self.call(pair.to, Request_free, 0, &[Event::Freed(message)]);
        self.send(pair, Send, SMALL, 0);
    }

    /// One rank asks for a lock that the other has told it of holding.
    fn locked(&mut self, pair: Pair) {
        let lock = |action| {
            [Event::Lock(WindowLock { action, window: 1, target: Some(Rank(pair.from as u32)) })]
        };
        self.call(pair.from, Win_lock, 0, &lock(LockAction::Exclusive));
        self.blocking(pair, Ssend, SMALL);
        self.work(pair.from);
        let released_ns = self.call(pair.from, Win_unlock, 0, &lock(LockAction::Unlock));
        self.call(pair.to, Win_lock, released_ns, &lock(LockAction::Shared));
        self.call(pair.to, Win_unlock, 0, &lock(LockAction::Unlock));
    }

    /// On the world, or on its ranks from 1 on. Neighbours lie on a line.
    fn collective(&mut self) {
        let first = self.random.usize(..2).min(self.traces.len() - 2);
        let (members, communicator) = (first..self.traces.len(), CommunicatorId(1 + first as u64));
        let (function, series) = self
            .random
            .choice([
                (Barrier, None),
                (Allreduce, None),
                (Bcast, None),
                (Reduce, None),
                (Scan, None),
                (Iallreduce, None),
                (Neighbor_alltoall, None),
                (Comm_split, Some(0)),
                (Win_fence, Some(1)),
                (File_write_all, Some(2)),
                (Start, Some(3)),
            ])
            .unwrap();
        let count = self.counts.entry((communicator.0, series)).or_default();
        *count += 1;
        let (sequence, root) = (*count, self.random.usize(members.clone()));
        members.clone().for_each(|rank| self.work(rank));
        let entries = Vec::from_iter((0..members.end).map(|rank| self.now(rank)));
        let last_of = |ranks: Range<usize>| entries[ranks].iter().copied().max().unwrap_or(0);
        for rank in members.clone() {
            let (post, near) = (
                self.traces[rank].post(),
                rank.saturating_sub(1).max(first)..(rank + 2).min(members.end),
            );
            let ready_ns = match function {
                Bcast => entries[root],
                Reduce if rank != root => 0,
                Scan => last_of(first..rank),
                Neighbor_alltoall => last_of(near.clone()),
                _ => last_of(members.clone()),
            };
            let own = if function == Start { Allreduce_init } else { function };
            let facts = Collective {
                post,
                is_blocking: !matches!(function, Iallreduce | Start),
                communicator,
                series: series.map(|number| CollectiveSeries { number, function: own }),
                sequence,
                members: members.len() as u32,
                own_rank: (rank - first) as u32,
                is_root: rank == root && matches!(function, Bcast | Reduce),
                bytes: SMALL,
            };
            let neighbours = near.filter(|&other| other != rank && function == Neighbor_alltoall);
            let neighbours = neighbours.flat_map(|it| {
                [true, false].map(|is_source| Event::Neighbour { rank: Rank(it as u32), is_source })
            });
            let events = Vec::from_iter([Event::Collective(facts)].into_iter().chain(neighbours));
            self.call(rank, function, if facts.is_blocking { ready_ns } else { 0 }, &events);
            if !facts.is_blocking {
                self.work(rank);
                self.call(rank, Wait, ready_ns, &[Event::Completed(post)]);
                self.tie_last_wait(entries[rank]);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Pair {
    from: usize,
    to: usize,
    communicator: CommunicatorId,
    tag: i32,
}
