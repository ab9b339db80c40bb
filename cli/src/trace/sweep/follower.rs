//! What a sweep tells those that follow it.

use mpiscope_analysis::summary::WaitKind;
use mpiscope_core::profile::CommunicatorId;

use crate::trace::{model::Ns, steps::Step};

/// Works something out from the steps of all threads, which come in an order in which they can have run.
pub trait Follower {
    /// What it needs to know of the entry to a call, when another call has waited for that.
    type Mark: Clone;

    /// A worker starts while its main thread is in this step, which has yet to be told.
    fn start_worker(&mut self, _worker: usize, _main: usize, _step: &Step) {}

    /// The thread's next step is a call that others may wait for.
    fn mark(&mut self, thread: usize) -> Self::Mark;

    /// Keeps the later of two.
    fn join(mark: &mut Self::Mark, other: &Self::Mark);

    /// `partners` joins the marks of all the calls that this step can't end before.
    fn step(&mut self, thread: usize, step: &MatchedStep, partners: Option<&Self::Mark>);

    fn delivered(&mut self, _message: &Delivery) {}
}

/// What a step's time is, once its partners are there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// The rank's own, in its code or in MPI.
    Own,
    /// What an ideal network would save.
    Network,
    /// It may hold a wait for a partner that the trace doesn't show.
    Unseen,
}

/// A step on the corrected clocks.
#[derive(Clone, Copy, Debug)]
pub struct MatchedStep {
    pub step: Step,
    pub kind: StepKind,
    /// When its last partner began, or else its own start.
    pub ready_ns: Ns,
    /// What it has chiefly waited for, if it has partners.
    pub awaited: WaitKind,
    /// Of the first thing that it did.
    pub communicator: CommunicatorId,
}

/// A message, from the entry to the call that sent it to the end of the call that received it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Delivery {
    /// The length of the longer of those calls.
    pub longest_ns: Ns,
    /// Each is a time and a thread.
    pub sent: (Ns, usize),
    pub received: (Ns, usize),
    pub tag: i32,
    pub bytes: u64,
}

/// Both follow one sweep.
impl<A: Follower, B: Follower> Follower for (A, B) {
    type Mark = (A::Mark, B::Mark);

    fn start_worker(&mut self, worker: usize, main: usize, step: &Step) {
        self.0.start_worker(worker, main, step);
        self.1.start_worker(worker, main, step);
    }

    fn mark(&mut self, thread: usize) -> Self::Mark {
        (self.0.mark(thread), self.1.mark(thread))
    }

    fn join(mark: &mut Self::Mark, other: &Self::Mark) {
        A::join(&mut mark.0, &other.0);
        B::join(&mut mark.1, &other.1);
    }

    fn step(&mut self, thread: usize, step: &MatchedStep, partners: Option<&Self::Mark>) {
        self.0.step(thread, step, partners.map(|mark| &mark.0));
        self.1.step(thread, step, partners.map(|mark| &mark.1));
    }

    fn delivered(&mut self, message: &Delivery) {
        self.0.delivered(message);
        self.1.delivered(message);
    }
}
