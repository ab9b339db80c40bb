//! MPI programs with injected delays. Delays sleep, so that ranks may outnumber cores.

use std::{hint::black_box, thread::sleep, time::Duration};

use mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};
use mpiscope::scope;

use crate::truth::{CpuTimes, Log, Meeting, cpu_ns, now_ns};

const DELAY_MS: u64 = 5;
const BULK_BYTES: usize = 4 << 20;

/// What the first finding must name.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// The rank chosen to be late, in the region `assemble`, which this call follows.
    LateRank(Call),
    /// The region `assemble`, and no one rank.
    Region,
    /// There must be no finding.
    Nothing,
    /// The estimate can't tell these waits from transfers, so only a trace is held to them.
    OnlyTraced,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Send,
    Receive,
    Post,
    Reduce,
}

impl Call {
    /// The one that is marked with its name.
    pub fn line(self) -> usize {
        let mark = format!("// @{self:?}");
        1 + include_str!("cases.rs")
            .lines()
            .position(|line| line.ends_with(&mark))
            .expect("a marked line")
    }
}

/// How a case is run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Annotated,
    Bare,
    /// Bare, with more rounds, and with delays that use the CPU.
    Sampled,
}

impl Style {
    pub const ALL: [Self; 3] = [Self::Annotated, Self::Bare, Self::Sampled];
}

pub struct Case {
    pub name: &'static str,
    pub ranks: i32,
    pub rounds: u64,
    pub cause: Cause,
    pub round: fn(&mut Program),
}

const fn case(
    name: &'static str,
    ranks: i32,
    rounds: u64,
    cause: Cause,
    round: fn(&mut Program),
) -> Case {
    Case { name, ranks, rounds, cause, round }
}

pub const CASES: &[Case] = &[
    case("sender-always-late", 2, 25, Cause::LateRank(Call::Send), |it| {
        it.work(it.is_late());
        it.send_to_next(0, 8);
    }),
    case("sender-sometimes-late", 2, 60, Cause::LateRank(Call::Send), |it| {
        it.work(it.is_late() && it.round % 3 == 0);
        it.send_to_next(0, 8);
    }),
    case("chain-of-three", 3, 25, Cause::LateRank(Call::Send), |it| {
        it.work(it.is_late());
        it.send_to_next(0, 8);
        if it.position() == 1 {
            let _relay = it.region("relay");
            sleep(Duration::from_millis(1));
        }
        it.send_to_next(1, 8);
    }),
    case("irecv-waitall", 2, 25, Cause::LateRank(Call::Post), |it| {
        it.work(it.is_late());
        it.exchange(8192);
    }),
    case("bulk-receiver-late", 2, 25, Cause::LateRank(Call::Receive), |it| {
        it.work(it.is_late());
        it.send_to_next(1, BULK_BYTES);
    }),
    case("straggler-fixed", 4, 25, Cause::LateRank(Call::Reduce), |it| {
        it.work(it.is_late());
        it.allreduce();
    }),
    case("straggler-rotating", 4, 24, Cause::Region, |it| {
        it.work(it.position() as u64 == it.round % 4);
        it.allreduce();
    }),
    case("bulk-send-recv", 2, 300, Cause::Nothing, |it| it.send_to_next(0, BULK_BYTES)),
    case("bulk-waitall", 2, 200, Cause::Nothing, |it| it.exchange(BULK_BYTES)),
    case("balanced-2-ranks", 2, 150, Cause::Nothing, |it| {
        compute(black_box(400_000));
        it.exchange(8192);
        it.allreduce();
    }),
    case("balanced-4-ranks", 4, 25, Cause::Nothing, |it| {
        it.work(true);
        it.allreduce();
    }),
    case("everybody-waits", 2, 25, Cause::OnlyTraced, |it| {
        for turn in 0..2 {
            it.work(it.position() == turn);
            it.send_to_next(turn, 8);
        }
    }),
    case("slow-transfers", 2, 25, Cause::OnlyTraced, |it| {
        it.work(it.is_late());
        // Fresh pages make most transfers far slower than the quickest.
        if it.round % 5 != 4 && !it.is_late() {
            it.incoming = vec![0; 16 * BULK_BYTES];
        }
        it.send_to_next(0, BULK_BYTES);
    }),
];

/// A fixed amount of work, so that a slower or busier core shows.
#[mpiscope::region]
fn compute(steps: u32) {
    black_box((0..steps).fold(1.0_f64, |x, _| x * 0.999 + 0.5));
}

/// Uses this much CPU time, and says how much exactly. It is all in the caller, even by its lines.
macro_rules! burn {
    ($ms:expr, $factor:literal) => {{
        let (start_ns, mut x) = (cpu_ns(), 1.0_f64);
        while cpu_ns() - start_ns < $ms * 1_000_000 {
            for _ in 0..black_box(20_000) {
                x = x * $factor + 0.5;
            }
            black_box(x);
        }
        cpu_ns() - start_ns
    }};
}

#[inline(never)]
fn smooth(ms: u64) -> u64 {
    burn!(ms, 0.25)
}

#[inline(never)]
fn assemble(ms: u64) -> u64 {
    burn!(ms, 0.75)
}

/// One rank of a case.
pub struct Program {
    world: SimpleCommunicator,
    style: Style,
    late_rank: i32,
    round: u64,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    log: Log,
    cpu_times: CpuTimes,
}

impl Program {
    pub fn run(case: &Case, style: Style, late_rank: i32) {
        let (outgoing, incoming) = (vec![1; BULK_BYTES], vec![2; BULK_BYTES]);
        let _profile = mpiscope::init();
        let universe = mpi::initialize().unwrap();
        let (world, log) = (universe.world(), Log::default());
        let mut program = Self {
            world,
            style,
            late_rank,
            round: 0,
            outgoing,
            incoming,
            log,
            cpu_times: CpuTimes::default(),
        };
        let start_ns = cpu_ns();
        for round in 0..case.rounds * if style == Style::Sampled { 10 } else { 1 } {
            let _solve = program.region("solve");
            program.round = round;
            (case.round)(&mut program);
        }
        let rank = program.world.rank();
        program.cpu_times.all_ns = cpu_ns() - start_ns;
        drop(universe);
        program.cpu_times.save(rank);
        program.log.save(rank);
    }

    fn region(&self, name: &str) -> Option<mpiscope::Region> {
        (self.style == Style::Annotated).then(|| scope!(name))
    }

    /// The place in a ring that starts at the late rank.
    fn position(&self) -> i32 {
        (self.world.rank() - self.late_rank).rem_euclid(self.world.size())
    }

    fn is_late(&self) -> bool {
        self.position() == 0
    }

    fn meeting(&self, step: i32) -> Meeting {
        self.round << 8 | step as u64
    }

    /// A balanced region as a decoy, and then the one with the delay.
    fn work(&mut self, is_delayed: bool) {
        let delay_ms = if is_delayed { DELAY_MS } else { 0 };
        if self.style == Style::Sampled {
            self.cpu_times.smooth_ns += smooth(1);
            self.cpu_times.assemble_ns += assemble(delay_ms);
            return;
        }
        for (region, ms) in [("smooth", 1), ("assemble", delay_ms)] {
            let _region = self.region(region);
            sleep(Duration::from_millis(ms));
        }
    }

    /// A message from this position of the ring to the next.
    fn send_to_next(&mut self, from: i32, bytes: usize) {
        let rank_at = |position: i32| (self.late_rank + position) % self.world.size();
        let (sender, receiver, meeting) = (rank_at(from), rank_at(from + 1), self.meeting(from));
        if self.world.rank() == sender {
            let to = self.world.process_at_rank(receiver);
            self.log.blocking(meeting, || to.send(&self.outgoing[..bytes])); // @Send
        } else if self.world.rank() == receiver {
            let from = self.world.process_at_rank(sender);
            self.log.blocking(meeting, || from.receive_into(&mut self.incoming[..bytes])); // @Receive
        }
    }

    /// Two ranks swap messages with `Irecv`, `Isend` and `Waitall`.
    fn exchange(&mut self, bytes: usize) {
        let (other, meeting) =
            (self.world.process_at_rank(1 - self.world.rank()), self.meeting(10));
        mpi::request::multiple_scope(2, |scope, requests| {
            let arrived_ns = now_ns();
            requests.add(other.immediate_receive_into(scope, &mut self.incoming[..bytes])); // @Post
            requests.add(other.immediate_send(scope, &self.outgoing[..bytes]));
            self.log.wait(meeting, arrived_ns, || requests.wait_all(&mut Vec::new()));
        });
    }

    fn allreduce(&mut self) {
        let (mut sum, meeting) = (0.0, self.meeting(20));
        self.log.blocking(meeting, || {
            self.world.all_reduce_into(&1.0, &mut sum, SystemOperation::sum()) // @Reduce
        });
    }
}
