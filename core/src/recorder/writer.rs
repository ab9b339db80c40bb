//! One thread's side of the recorder: its stack of open calls.

use std::{cell::Cell, num::NonZeroU64};

use super::{
    budget::noted,
    cache::LookupCache,
    counters::{Counters, Surcharge},
    frame::{FrameKind, Token, elapsed_ns},
    layouts::StackLayouts,
    meter,
    paths::{self, CallPath, LabelId},
    pauses::{self, Moment},
    poll_loop::PollLoop,
    publish::FrameContents,
    series,
    stack::StackLevel,
    thread_record::ThreadRecord,
    trace_cursor::{TraceCursor, is_tracing},
};
use crate::{
    clock::Clock,
    function::MpiFunction,
    label::Label,
    memory::try_leak,
    trace::{Event, PathNumber},
};

/// Leaves no time before a thread's first call: when the thread began is not known.
const NO_CALL_YET: u64 = u64::MAX;

/// A call that has just been booked.
#[derive(Clone, Copy, Debug)]
pub struct EndedCall {
    pub counters: &'static Counters,
    pub ns: u64,
    /// In recorded time.
    pub(super) start_ns: u64,
}

/// Records for one thread.
#[derive(Debug)]
pub struct Writer {
    pub(super) record: &'static ThreadRecord,
    clock: Clock,
    /// The innermost open call, or the root.
    top: Cell<&'static StackLevel>,
    last_token: Cell<u64>,
    /// When on the clock this thread is to come to the meter and the series, as only the main thread
    /// ever is. It is 0 on any thread that has untimed polls to book.
    pub(super) meter_due_ns: Cell<u64>,
    /// For the caller: the call by which this thread is inside the library that is being recorded.
    pub in_library: Cell<Option<Token>>,
    /// For the caller: how many of this thread's open regions want to be told of those calls.
    pub watchers: Cell<u32>,
    /// This thread's last MPI call, or its root, and the recorded time at which that ended.
    last_call: Cell<(&'static Counters, u64)>,
    pub(super) polls: PollLoop,
    pub trace_cursor: TraceCursor,
    pub(super) layouts: StackLayouts,
    pub(super) cache: LookupCache,
}

impl Writer {
    /// `None` if there is no memory for it.
    pub(super) fn new(record: &'static ThreadRecord) -> Option<Self> {
        let root = noted(try_leak(Counters::new(&paths::ROOT, record.number)))?;
        record.root.frame.open(FrameContents { token: 0, node: root, start: 0, extra: 0 });
        Some(Self {
            record,
            clock: Clock::get(),
            top: Cell::new(&record.root),
            last_token: Cell::new(u64::from(record.number) << Token::THREAD_SHIFT),
            meter_due_ns: Cell::new(u64::MAX),
            in_library: Cell::new(None),
            watchers: Cell::new(0),
            last_call: Cell::new((root, NO_CALL_YET)),
            polls: PollLoop::default(),
            trace_cursor: TraceCursor::default(),
            layouts: StackLayouts::default(),
            cache: LookupCache::new(record, root)?,
        })
    }

    #[inline(always)]
    pub fn fresh_token(&self) -> Token {
        let token = self.last_token.get().wrapping_add(1);
        self.last_token.set(token);
        Token(Token::FRESH | token)
    }

    /// The counters of the innermost open call, or of the root.
    #[inline(always)]
    pub(super) fn innermost(&self) -> Option<&'static Counters> {
        self.top.get().frame.node()
    }

    #[inline(always)]
    pub(super) fn recent_child(&self, label: LabelId) -> Option<&'static Counters> {
        self.cache.recent_child(self.innermost()?, label)
    }

    /// The counters for a call inside the innermost open one; `None` if it folds into that one.
    #[inline(always)]
    pub(super) fn child(&self, label: LabelId, kind: FrameKind) -> Option<&'static Counters> {
        let parent = self.innermost()?;
        let recent = self.cache.recent_child(parent, label);
        recent.or_else(|| self.cache.child_from_table(parent, label, kind))
    }

    /// The path of the innermost open call.
    #[inline(always)]
    pub fn path(&self) -> &'static CallPath {
        self.innermost().map_or(&paths::ROOT, |counters| counters.path)
    }

    pub fn innermost_token(&self) -> Option<Token> {
        NonZeroU64::new(self.top.get().frame.token()).map(Token)
    }

    pub(super) fn innermost_kind(&self) -> FrameKind {
        FrameKind::unpack(self.top.get().frame.extra()).0
    }

    pub fn is_idle(&self) -> bool {
        self.top.get().below.is_none()
    }

    /// Opens a call. Every `enter` needs an [`Self::exit`] with its token on the same thread.
    pub fn enter(&self, label: LabelId, token: Token) {
        if let Some(counters) = self.child(label, FrameKind::Call) {
            self.enter_child(counters, token);
        }
    }

    /// The same if this thread has just been here, which takes no call to other code.
    #[inline(always)]
    pub fn try_enter(&self, label: LabelId, token: Token) -> Option<Token> {
        let (node, level) = (self.recent_child(label)?, self.top.get().known_above()?);
        let clock_ns = self.clock.counter_ns().filter(|&ns| ns < self.meter_due_ns.get())?;
        let start = pauses::unless_paused(clock_ns)?;
        if is_tracing() && !self.trace_cursor.try_write(entering(node, clock_ns)) {
            return None;
        }
        level.frame.open(FrameContents {
            token: token.0.get(),
            node,
            start,
            extra: FrameKind::Call.pack(),
        });
        self.top.set(level);
        Some(token)
    }

    /// Opens a call on counters that this writer has just given out as a child's.
    #[inline(always)]
    pub fn enter_child(&self, counters: &'static Counters, token: Token) {
        self.push(counters, token, FrameKind::Call);
    }

    /// Books the call, unless it lay wholly within a pause or beyond a limit.
    #[inline(always)]
    pub fn exit(&self, token: Token) -> Option<EndedCall> {
        let clock_ns = self.clock.now_ns();
        let StackLevel { frame, below, .. } = self.top.get();
        let start_ns = frame.start();
        if frame.token() == token.0.get()
            && frame.extra() == FrameKind::Call.pack()
            && clock_ns < self.meter_due_ns.get()
            && let Some(ns) = pauses::plainly_since(start_ns, clock_ns)
            && let (Some(counters), Some(below)) = (frame.node(), below)
        {
            frame.close();
            self.top.set(below);
            counters.total_ns.add(ns);
            counters.sample(ns);
            if is_tracing() {
                self.trace_leave(clock_ns);
            }
            return Some(EndedCall { counters, ns, start_ns });
        }
        self.exit_in_general(token, clock_ns)
    }

    /// The same as one call to shared code, for all but the hottest callers.
    #[inline(never)]
    pub fn exit_out_of_line(&self, token: Token) -> Option<EndedCall> {
        let ended = self.exit(token)?;
        let CallPath { parent, label, .. } = ended.counters.path;
        match label {
            _ if parent.is_some_and(|parent| parent.within_mpi) => {}
            Label::Function(_) => self.book_gap(ended),
            // It is ours, so the gap goes on after it.
            Label::PhaseBarrier(_) => self.last_call.update(|(call, end_ns)| {
                (call, end_ns.max(pauses::floor()).saturating_add(ended.ns))
            }),
            _ => {}
        }
        Some(ended)
    }

    /// Books the time from this thread's previous MPI call to one that [`Self::exit`] has just ended.
    #[inline(always)]
    pub fn book_gap(&self, EndedCall { counters, ns, start_ns }: EndedCall) {
        let (previous, previous_end_ns) =
            self.last_call.replace((counters, start_ns.wrapping_add(ns)));
        let gap_ns = pauses::between(previous_end_ns, start_ns);
        counters.gap.add(previous, gap_ns);
    }

    /// The next gap counts from the start of the run, or for `false` is not booked.
    pub(super) fn forget_last_call(&self, is_main: bool) {
        self.record
            .root
            .frame
            .node()
            .inspect(|&root| self.last_call.set((root, if is_main { 0 } else { NO_CALL_YET })));
    }

    /// Also for a call below the top of the stack. The calls above it then go on one level up,
    /// and leave the time so far where it was spent, so that self times still add up.
    #[cold]
    fn exit_in_general(&self, token: Token, clock_ns: u64) -> Option<EndedCall> {
        let (now, level) = (pauses::at(clock_ns), self.level_of(token)?);
        if clock_ns >= self.meter_due_ns.get() {
            self.read_meter(clock_ns);
        }
        let open = level.frame.read()?;
        level.frame.close();
        self.top.set(level.below?);
        // A repeat is not in the trace, but the calls above it are entered anew.
        let has_higher = level.known_above().is_some_and(|above| above.frame.token() != 0);
        if is_tracing() && (has_higher || FrameKind::unpack(open.extra).0 != FrameKind::Repeat) {
            self.trace_leave(clock_ns);
        }
        let ended = self.book_time(level, &open, now).map(|ns| {
            let (kind, earlier_ns) = FrameKind::unpack(open.extra);
            match kind {
                FrameKind::Call => open.node.sample(earlier_ns + ns),
                FrameKind::Piece => open.node.charge(Surcharge::Span),
                FrameKind::Context | FrameKind::Repeat => open.node.charge(Surcharge::Lookup),
            }
            open.node.entries.add((kind != FrameKind::Call).into());
            EndedCall {
                counters: open.node,
                ns: earlier_ns + ns,
                start_ns: now.ns.saturating_sub(earlier_ns + ns),
            }
        });

        for higher @ StackLevel { frame, .. } in level.higher() {
            let Some(open) = frame.read() else { break };
            frame.close();
            let extra = open.extra + self.book_time(higher, &open, now).unwrap_or(0);
            let node = match FrameKind::unpack(extra).0 {
                FrameKind::Repeat => self.innermost(),
                kind => self.child(open.node.path.label_id, kind),
            };
            if let Some(node) = node {
                self.push_open(|| {
                    self.trace_entry(node, FrameKind::unpack(extra).0, clock_ns);
                    FrameContents { node, start: now.ns, extra, ..open }
                });
            }
        }
        ended
    }

    /// Ends all open calls, as the thread has.
    pub(super) fn exit_all(&self) {
        self.end_untimed_polls(self.clock.now_ns());
        while let Some(token) = self.innermost_token() {
            self.exit_out_of_line(token);
        }
        self.in_library.set(None);
        self.watchers.set(0);
        self.forget_last_call(false);
    }

    pub fn is_open(&self, token: Token) -> bool {
        self.level_of(token).is_some()
    }

    fn level_of(&self, token: Token) -> Option<&'static StackLevel> {
        self.top.get().and_lower().find(|level| level.frame.token() == token.0.get())
    }

    #[inline(always)]
    pub(super) fn push(&self, node: &'static Counters, token: Token, kind: FrameKind) {
        self.push_open(
            #[inline(always)]
            || {
                let clock_ns = self.start_on_clock();
                self.trace_entry(node, kind, clock_ns);
                FrameContents {
                    token: token.0.get(),
                    node,
                    start: pauses::at(clock_ns).ns,
                    extra: kind.pack(),
                }
            },
        );
    }

    /// A reading of the meter that is due comes before the call starts.
    #[inline(always)]
    fn start_on_clock(&self) -> u64 {
        match self.clock.now_ns() {
            clock_ns if clock_ns < self.meter_due_ns.get() => clock_ns,
            clock_ns => self.read_meter(clock_ns),
        }
    }

    /// Returns the clock's reading afterwards.
    #[cold]
    #[inline(never)]
    fn read_meter(&self, clock_ns: u64) -> u64 {
        self.end_untimed_polls(clock_ns);
        if clock_ns >= self.meter_due_ns.get() {
            self.meter_due_ns
                .set(series::advance_if_due(clock_ns).min(meter::read_if_due(clock_ns)));
        }
        self.clock.now_ns()
    }

    /// Adds a frame's time to its path, and returns it.
    fn book_time(
        &self,
        level: &StackLevel,
        open: &FrameContents<Counters>,
        now: Moment,
    ) -> Option<u64> {
        let (ns, path) = (elapsed_ns(open, now)?, open.node.path);
        open.node.total_ns.add(ns);
        if level.is_outermost() && !path.is_outermost() && !path.label.is_mpi() {
            self.record.adopted_ns.add(ns);
        }
        Some(ns)
    }

    /// Opens a frame that books nothing, as an open call already holds its time.
    pub fn push_repeat(&self, token: Token) {
        if let Some(node) = self.innermost() {
            self.push(node, token, FrameKind::Repeat);
        }
    }

    #[inline(always)]
    fn push_open(&self, open: impl FnOnce() -> FrameContents<Counters>) {
        if let Some(level) = self.top.get().above() {
            self.top.set(level);
            level.frame.open(open());
        }
    }

    /// Leaves readers a [`CallNote`](super::note::CallNote) about a call that is open, or about to be.
    #[inline(always)]
    pub fn note_call(&self, token: Token, first: u64, rest: impl Iterator<Item = u64>) {
        self.record.note.set(token.0.get(), first, rest);
    }
}

/// The trace.
impl Writer {
    /// For an event that tells what the call that has just ended did.
    #[inline(never)]
    pub fn trace(&self, event: Event) {
        self.trace_cursor.write(self.record, event);
    }

    /// Begins a call that has no frame, and so is only in the trace. [`Self::trace_untimed_end`] ends it.
    pub fn trace_untimed_start(&self, function: MpiFunction) {
        self.trace(Event::EnterUntimed { function: function.id(), ns: self.clock.now_ns() });
    }

    pub fn trace_untimed_end(&self) {
        self.trace_leave(self.clock.now_ns());
    }

    #[inline(always)]
    fn trace_entry(&self, node: &Counters, kind: FrameKind, clock_ns: u64) {
        if is_tracing() && kind != FrameKind::Repeat {
            self.trace_enter(node, clock_ns);
        }
    }

    #[inline(never)]
    fn trace_enter(&self, node: &Counters, clock_ns: u64) {
        self.trace_cursor.write(self.record, entering(node, clock_ns));
    }

    #[inline(never)]
    fn trace_leave(&self, ns: u64) {
        self.trace_cursor.write(self.record, Event::Leave { to: PathNumber(self.path().id), ns });
    }
}

#[inline(always)]
fn entering(node: &Counters, ns: u64) -> Event {
    Event::Enter { path: PathNumber(node.path.id), ns }
}
