//! Lends each thread a writer, and takes it back when the thread ends.

use std::{
    cell::Cell,
    hint::black_box,
    sync::{LazyLock, Mutex, MutexGuard},
};

use crate::{
    clock::Clock,
    lock::locked,
    measure::{Measurement, Measurements},
    memory::try_leak,
    process::Task,
    recorder::{
        self, LabelId,
        budget::{allocating, noted},
        thread::{
            ThreadRecord,
            registry::{self, is_main, this_thread},
        },
    },
};

/// Records for one thread, with all measurements.
pub type Writer = recorder::writer::Writer<Measurements>;

static SPARE: Mutex<Vec<SpareWriter>> = Mutex::new(Vec::new());

struct SpareWriter(&'static Writer);

// SAFETY: a writer becomes spare only when its thread has dropped every reference to it:
// `with_writer` lends none beyond its closure. The mutex orders the hand-over.
unsafe impl Send for SpareWriter {}

// Only `LEASE` has a destructor, so the others stay usable in the user's own destructors.
thread_local! {
    static WRITER: Cell<Option<&'static Writer>> = const { Cell::new(None) };
    /// The writer of a thread whose lease has ended, for as long as it has a call open.
    static LATE_WRITER: Cell<Option<&'static Writer>> = const { Cell::new(None) };
    static LATE_USES: Cell<u32> = const { Cell::new(0) };
    static IS_IGNORED: Cell<bool> = const { Cell::new(false) };
    static LEASE: Lease = const { Lease };
}

struct Lease;

impl Drop for Lease {
    fn drop(&mut self) {
        // The main thread keeps its writer: what it has open at exit is still to be reported.
        if let Some(writer) = WRITER.get().filter(|writer| !is_main(writer.record)) {
            WRITER.set(None);
            writer.exit_all();
            give_back(writer);
        }
    }
}

fn give_back(writer: &'static Writer) {
    Measurements::thread_ended(writer.record);
    writer.alarm_ns.set(u64::MAX);
    writer.record.owner.set(0);
    allocating(|| {
        let mut spare = spare();
        spare.try_reserve(1).map(|()| spare.push(SpareWriter(writer)))
    });
}

/// For a thread of the profiler's own, whose allocations the program may have annotated.
pub fn ignore_this_thread() {
    IS_IGNORED.set(true);
}

fn spare() -> MutexGuard<'static, Vec<SpareWriter>> {
    locked(&SPARE)
}

/// Calls `record` with this thread's writer. It is `None` inside the recorder's own allocations,
/// on an ignored thread, and if there is no memory for one.
#[inline(always)]
pub fn with_writer<R>(record: impl FnOnce(Option<&Writer>) -> R) -> R {
    with_writer_if(true, record)
}

/// [`with_writer`], but with `None` and no lease unless it `is_wanted`.
#[inline(always)]
pub fn with_writer_if<R>(is_wanted: bool, record: impl FnOnce(Option<&Writer>) -> R) -> R {
    let (writer, _late_use) = match WRITER.get() {
        _ if !is_wanted => (None, None),
        Some(writer) => (Some(writer), None),
        None => lease(),
    };
    record(writer)
}

/// The cheaper [`with_writer`] for hot paths: `None` if this thread has yet to lease a writer.
#[inline(always)]
pub fn with_leased_writer<R>(record: impl FnOnce(&Writer) -> R) -> Option<R> {
    WRITER.get().map(record)
}

#[cold]
fn lease() -> (Option<&'static Writer>, Option<LateUse>) {
    let take = || {
        let mut spare = spare();
        let new = || noted(try_leak(Writer::new(registry::add()?)?));
        let writer = spare.pop().map_or_else(new, |SpareWriter(writer)| Some(writer))?;
        writer.record.set_task(Task::current());
        writer.record.owner.set(this_thread());
        Some(writer)
    };
    let leased = allocating(|| {
        if IS_IGNORED.get() {
            return (None, None);
        } else if LEASE.try_with(|_| ()).is_ok() {
            WRITER.set(take());
            return (WRITER.get(), None);
        }
        LATE_WRITER.set(LATE_WRITER.get().or_else(take));
        LATE_USES.set(LATE_USES.get() + 1);
        (LATE_WRITER.get(), Some(LateUse))
    });
    leased.unwrap_or((None, None))
}

/// Gives a late writer back as soon as nothing needs it, since no destructor is left to do so.
struct LateUse;

impl Drop for LateUse {
    #[cold]
    fn drop(&mut self) {
        LATE_USES.set(LATE_USES.get() - 1);
        let is_done =
            |writer: &&Writer| LATE_USES.get() == 0 && writer.is_idle() && !is_main(writer.record);
        if let Some(writer) = LATE_WRITER.get().filter(is_done) {
            LATE_WRITER.set(None);
            give_back(writer);
        }
    }
}

pub(super) fn make_this_thread_main() {
    with_writer(|writer| {
        let Some(writer) = writer else { return };
        registry::set_main(writer.record);
        // A fork gives the thread another number.
        writer.record.set_task(Task::current());
        writer.forget_last_call(true);
        writer.alarm_ns.set(0);
    });
}

/// What recording one call costs here, measured on a tree that no snapshot reads.
pub fn event_cost_ns() -> u32 {
    const CALLS: u64 = 200;
    static COST: LazyLock<u32> = LazyLock::new(|| {
        let Some(writer) =
            try_leak(ThreadRecord::new(ThreadRecord::UNLISTED)).and_then(Writer::new)
        else {
            return 0;
        };
        let clock = Clock::get();
        let batch = |_| {
            let start = clock.now_ns();
            for _ in 0..CALLS {
                let token = writer.fresh_token();
                black_box(&writer).enter(LabelId::OVERFLOW, token);
                black_box(&writer).exit(token);
            }
            clock.now_ns().saturating_sub(start) / CALLS
        };
        (0..5).map(batch).min().map_or(0, |ns| ns as u32)
    });
    *COST
}
