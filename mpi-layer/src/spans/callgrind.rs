//! Tells callgrind which instructions to count, and which region they belong to.
//!
//! Callgrind knows functions but no regions. So a thread has it dump its counts whenever the thread
//! has changed its region, with a [`Mark`] that says where the thread goes on.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    ffi::CString,
    iter, ptr,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crabgrind::{callgrind, valgrind};
use mpiscope_compare::harness::counting::{Mark, RegionNumber};
use mpiscope_core::{
    function::{MpiFunction, Role},
    label::Label,
    recorder::CallPath,
    run::with_leased_writer,
};

use crate::sys::locked;

// Callgrind's own state is the process's, and wrappers have no other way to reach ours.
static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static IS_IN_ITERATION: AtomicBool = AtomicBool::new(false);
static REGIONS: Mutex<Vec<VisitedRegion>> = Mutex::new(Vec::new());

thread_local! {
    /// Callgrind's switch is a toggle, so only the outermost gap may touch it.
    static OPEN_GAPS: Cell<u32> = const { Cell::new(0) };
    static RUNS_ROUTINE: Cell<bool> = const { Cell::new(false) };
    static REGION: Cell<RegionNumber> = const { Cell::new(RegionNumber::OUTSIDE) };
    /// The regions that it has been in since it polled, unless another MPI call has come since.
    static SINCE_POLL: RefCell<BTreeSet<RegionNumber>> = const { RefCell::new(BTreeSet::new()) };
}

struct VisitedRegion {
    /// `None` outside all regions.
    path: Option<&'static CallPath>,
    polls: bool,
}

fn dump(mark: Mark) {
    let Ok(command) = CString::new(format!("dump {mark}")) else { return };
    match mark {
        Mark::RoutineStarts | Mark::WorkerEnters(_) => callgrind::dump_stats(&*command),
        _ => _ = valgrind::monitor_command(command),
    }
}

/// A stretch of one thread in which nothing is counted.
pub struct Gap(());

impl Gap {
    /// `function` is the MPI call that it is for.
    #[inline(always)]
    pub fn if_counting(function: Option<MpiFunction>) -> Option<Self> {
        IS_COUNTING.load(Relaxed).then(|| Self::open(function))
    }

    #[cold]
    #[inline(never)]
    fn open(function: Option<MpiFunction>) -> Self {
        if OPEN_GAPS.replace(OPEN_GAPS.get() + 1) == 0 {
            callgrind::toggle_collect();
            function.into_iter().for_each(note_call);
        }
        Self(())
    }

    /// For a caller that can't hold the guard: the gap lasts until it calls this function.
    pub fn into_closer(self) -> extern "C" fn() {
        extern "C" fn close() {
            drop(Gap(()));
        }
        std::mem::forget(self);
        close
    }
}

impl Drop for Gap {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        if OPEN_GAPS.get() == 1 {
            follow_region();
            callgrind::toggle_collect();
        }
        OPEN_GAPS.set(OPEN_GAPS.get() - 1);
    }
}

/// Whatever a thread runs between two polls is part of a loop that polls.
fn note_call(function: MpiFunction) {
    let _ = SINCE_POLL.try_with(|since_poll| {
        let mut since_poll = since_poll.borrow_mut();
        if function.is_polling() && IS_IN_ITERATION.load(Relaxed) {
            let mut regions = locked(&REGIONS);
            since_poll.insert(REGION.get());
            for number in std::mem::replace(&mut *since_poll, [REGION.get()].into()) {
                regions.get_mut(number.0).into_iter().for_each(|region| region.polls = true);
            }
        } else if function.role() != Role::Trivial {
            since_poll.clear();
        }
    });
}

fn follow_region() {
    let path = with_leased_writer(|writer| writer.path()).filter(|path| path.parent.is_some());
    let number = {
        let mut regions = locked(&REGIONS);
        let is_this =
            |known: &VisitedRegion| known.path.map(ptr::from_ref) == path.map(ptr::from_ref);
        RegionNumber(regions.iter().position(is_this).unwrap_or_else(|| {
            regions.push(VisitedRegion { path, polls: false });
            regions.len() - 1
        }))
    };
    if REGION.replace(number) == number {
        return;
    }
    let _ = SINCE_POLL.try_with(|since_poll| {
        let mut since_poll = since_poll.borrow_mut();
        if !since_poll.is_empty() {
            since_poll.insert(number);
        }
    });
    let mark = if RUNS_ROUTINE.get() { Mark::RoutineEnters } else { Mark::WorkerEnters };
    dump(mark(number));
}

/// Called once, by the thread that runs the routine. Until then callgrind only translates the
/// program, which is several times quicker and leaves its tables small for the many dumps.
pub fn start() {
    locked(&REGIONS).push(VisitedRegion { path: None, polls: false });
    RUNS_ROUTINE.set(true);
    callgrind::start_instrumentation();
    dump(Mark::RoutineStarts);
    IS_COUNTING.store(true, Relaxed);
}

/// Counts one iteration. `None` if it has jumped out of an MPI call, and so left counting off.
#[inline(never)]
pub fn count<T>(iteration: impl FnOnce() -> T) -> Option<T> {
    let pass = |mark: Mark| {
        let _gap = Gap::open(None);
        SINCE_POLL.take();
        IS_IN_ITERATION.store(mark == Mark::IterationStarts, Relaxed);
        dump(mark);
    };
    pass(Mark::IterationStarts);
    let output = iteration();
    pass(Mark::IterationEnds);
    (OPEN_GAPS.get() == 0).then_some(output)
}

/// Each region's labels from the outermost on, and whether it is part of a loop that polls.
pub fn stop() -> Vec<(Vec<Label>, bool)> {
    IS_COUNTING.store(false, Relaxed);
    callgrind::stop_instrumentation();
    let described = |region: &VisitedRegion| {
        let steps = iter::successors(region.path, |path| path.parent);
        let mut labels: Vec<Label> =
            steps.filter(|step| step.parent.is_some()).map(|step| step.label.clone()).collect();
        labels.reverse();
        (labels, region.polls)
    };
    locked(&REGIONS).iter().map(described).collect()
}
