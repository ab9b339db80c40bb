//! Calls that are entered many times, on any thread, and are still one call: async spans, mostly.

use std::sync::{
    OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    calls::Writer,
    hooks::Hooks,
    tree::{CallTree, EndedCall},
};
use crate::recorder::{
    counters::{Counters, Overhead},
    paths::{CallPath, LabelId},
    pauses::{self, Epoch},
    thread::{FrameKind, StackLevel, Token, registry},
};

/// One such call. Its duration is the sum of its pieces, without the time between them.
#[derive(Debug)]
pub struct PiecewiseCall {
    label: LabelId,
    /// Where it first ran, which is where the call is counted.
    home: OnceLock<&'static CallPath>,
    busy_ns: AtomicU64,
    /// The epoch that has counted it as begun, or 0.
    begun_in: AtomicU64,
}

impl PiecewiseCall {
    pub fn new(label: LabelId) -> Self {
        Self {
            label,
            home: OnceLock::new(),
            busy_ns: AtomicU64::new(0),
            begun_in: AtomicU64::new(0),
        }
    }

    pub fn enter(&self, writer: &Writer<impl Hooks>, token: Token) {
        if writer.is_open(token) {
            return writer.push_repeat(token);
        }
        let home = self.home.get().filter(|_| writer.is_free_worker());
        let counters = match home {
            Some(home) => writer.counters(home),
            None => writer.child(self.label, FrameKind::Piece),
        };
        if let Some(counters) = counters {
            self.home.get_or_init(|| counters.path);
            if !pauses::is_paused() {
                self.begin(writer);
            }
            writer.push(counters, token, FrameKind::Piece);
        }
    }

    pub fn exit(&self, writer: &Writer<impl Hooks>, token: Token) {
        if let Some(piece) = writer.exit_out_of_line(token)
            && let Some(home) = self.begin(writer)
        {
            home.pieces.run_ns.add(piece.ns);
            self.busy_ns.fetch_add(piece.ns, Relaxed);
        }
    }

    /// Counts the call, after its last piece. `None` if no piece was recorded.
    pub fn end(&self, writer: &CallTree) -> Option<EndedCall> {
        if self.begun_in.swap(0, Relaxed) != Epoch::current().0.get() {
            return None;
        }
        let (home, busy_ns) = (writer.counters(self.home.get()?)?, self.busy_ns.load(Relaxed));
        home.pieces.ended.add(1);
        home.pieces.ended_ns.add(busy_ns);
        home.sample(busy_ns);
        Some(EndedCall { counters: home, ns: busy_ns, start_ns: 0 })
    }

    fn begin(&self, writer: &CallTree) -> Option<&'static Counters> {
        let home = writer.counters(self.home.get()?)?;
        let epoch = Epoch::current().0.get();
        if self.begun_in.load(Relaxed) != epoch && self.begun_in.swap(epoch, Relaxed) != epoch {
            self.busy_ns.store(0, Relaxed);
            home.pieces.begun.add(1);
        }
        Some(home)
    }
}

/// The path of the call that another thread has open at this level, if it has this token.
fn path_at(level: Option<&StackLevel>, token: Token) -> Option<&'static CallPath> {
    let frame = &level?.frame;
    let call = frame.read().filter(|call| call.token == token.0.get())?;
    frame.read().is_some_and(|again| again.is_same_call(&call)).then_some(call.node.path)
}

impl CallTree {
    /// A worker with nothing open can take up any path: its time is not part of the wall time.
    fn is_free_worker(&self) -> bool {
        self.is_idle() && !registry::is_main(self.record)
    }

    /// Searching all threads each time would make a pool's cost grow with its square.
    fn path_of_open(&self, token: Token) -> Option<&'static CallPath> {
        let recent = &self.cache.recent_contexts;

        recent.iter().find_map(|level| path_at(level.get(), token)).or_else(|| {
            let found = registry::level_of_open(token);
            recent.iter().fold(found, |newer, place| place.replace(newer));
            path_at(found, token)
        })
    }
}

impl<H: Hooks> Writer<H> {
    /// Enters a span as this worker's context, if the main thread has it open. That takes no lock and
    /// writes nothing that threads share, so a pool's size doesn't matter. Says whether it did.
    pub fn enter_as_callers(&self, token: Token) -> bool {
        let Some(main) = registry::main().filter(|_| self.is_free_worker()) else {
            return false;
        };
        let mut open = main.root.higher().take_while(|level| level.frame.token() != 0);
        let path = path_at(open.find(|level| level.frame.token() == token.0.get()), token);
        let counters = path.filter(|path| !path.within_mpi).and_then(|path| self.counters(path));
        counters.map(|counters| self.push(counters, token, FrameKind::Context)).is_some()
    }

    /// Leaves the span, if it is this thread's innermost and only a context. Says whether it did.
    pub fn exit_as_callers(&self, token: Token, overhead: Option<Overhead>) -> bool {
        let is_context =
            self.innermost_kind() == FrameKind::Context && self.innermost_token() == Some(token);
        if is_context && let Some((ended, overhead)) = self.exit_out_of_line(token).zip(overhead) {
            ended.counters.add_overhead(overhead);
        }
        is_context
    }

    /// Enters a call that is open elsewhere, so that a worker's regions nest under it.
    pub fn enter_context(&self, token: Token) {
        let path = self.is_free_worker().then(|| self.path_of_open(token)).flatten();
        match path.and_then(|path| self.counters(path)) {
            Some(counters) => self.push(counters, token, FrameKind::Context),
            None => self.push_repeat(token),
        }
    }
}
