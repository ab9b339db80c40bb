//! Keeps the highest memory that was seen in each slot.

use std::{sync::Mutex, time::Duration};

use super::{
    figures::{MemorySlot, RankMemory},
    kernel,
};
use crate::{
    clock::Clock,
    lock::{BRIEFLY, locked_within},
    measure::{
        measurement::Restart,
        series::{SLOTS, SlotWidth},
        trace,
    },
    memory, process,
    recorder::{allocating, budget},
};

const LEAST_SPACING_NS: u64 = 40_000_000;
const LOOKS_IN_A_SLOT: u64 = 4;

struct Log {
    run_start_ns: u64,
    /// On the clock.
    due_ns: u64,
    last: Option<MemorySlot>,
    so_far: RankMemory,
}

// A static, as a snapshot has no other way to it.
static LOG: Mutex<Option<Log>> = Mutex::new(None);

fn with_log<R>(patience: Duration, work: impl FnOnce(&mut Option<Log>) -> Option<R>) -> Option<R> {
    process::keeping_errno(|| allocating(|| work(&mut *locked_within(&LOG, patience)?)))?
}

pub(super) fn restart(Restart { run_start_ns, .. }: Restart) {
    with_log(BRIEFLY, |log| {
        *log = None;
        let mut so_far = RankMemory::default();
        so_far.slots.try_reserve_exact(SLOTS).ok()?;
        *log = Some(Log { run_start_ns, due_ns: 0, last: None, so_far });
        Some(())
    });
}

/// For a thread of ours that wakes anyway.
pub fn look_if_due() {
    let clock_ns = Clock::get().now_ns();
    with_log(Duration::ZERO, |log| log.as_mut().filter(|it| clock_ns >= it.due_ns)?.look(clock_ns));
}

pub(super) fn read(clock_ns: u64) -> Option<RankMemory> {
    let so_far = with_log(BRIEFLY, |log| {
        let log = log.as_mut()?;
        log.look(clock_ns).map(|()| log.so_far.clone())
    })?;
    Some(RankMemory {
        profiler_bytes: profiler_bytes(),
        proportional_bytes: kernel::proportional_bytes(),
        room: kernel::room(),
        ..so_far
    })
}

fn profiler_bytes() -> u64 {
    budget::used_bytes() + trace::ring_bytes()
}

impl Log {
    fn look(&mut self, clock_ns: u64) -> Option<()> {
        let [resident, private] = memory::has_room(16 << 10).then(kernel::resident_bytes)??;
        let kib = |bytes: u64| u32::try_from(bytes >> 10).unwrap_or(u32::MAX);
        let now = MemorySlot {
            resident_kib: kib(resident),
            private_kib: kib(private.saturating_sub(profiler_bytes())),
        };
        let (so_far, age_ns) = (&mut self.so_far, clock_ns.saturating_sub(self.run_start_ns));
        so_far.widen(SlotWidth::for_run(age_ns));
        let slot = ((age_ns / so_far.width.ns()) as usize).min(SLOTS - 1);
        // A slot without a look has what was last seen.
        so_far.slots.resize(so_far.slots.len().max(slot), self.last.replace(now).unwrap_or(now));
        match so_far.slots.get_mut(slot) {
            Some(seen) => seen.raise_to(now),
            None => so_far.slots.push(now),
        }
        self.due_ns = clock_ns + LEAST_SPACING_NS.max(so_far.width.ns() / LOOKS_IN_A_SLOT);
        Some(())
    }
}
