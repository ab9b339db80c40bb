//! Samples of CPU time, by path and address. Whoever takes them brings them here.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::{
    cache::make_room,
    overflow::Limit,
    paths::{self, CallPath},
    pauses::{self, Epoch},
    thread_record::ThreadRecord,
    threads,
};
use crate::{
    limits::RECORDED_PLACES,
    profile::{Address, CodeSums},
};

/// What a thread was in when it was sampled.
#[derive(Clone, Copy, Debug)]
pub struct SampleContext {
    path: &'static CallPath,
    is_main: bool,
    epoch: Epoch,
}

fn innermost(thread: &ThreadRecord) -> Option<&'static CallPath> {
    thread.root.higher().map_while(|level| level.frame.read()).last().map(|call| call.node.path)
}

impl SampleContext {
    /// The calling thread's; `None` in a pause. It is safe in a signal handler, once the run has started.
    pub fn here() -> Option<Self> {
        let own = threads::all().find(|thread| thread.owner.get() == threads::this_thread());
        // A worker that is in no region works for the main thread's, even while that one is in MPI.
        let mains_region = || {
            let path = innermost(threads::all().find(|thread| threads::is_main(thread))?);
            std::iter::successors(path, |path| path.parent).find(|path| !path.within_mpi)
        };
        (!pauses::is_paused()).then(|| Self {
            path: own.and_then(innermost).or_else(mains_region).unwrap_or(&paths::ROOT),
            is_main: own.is_some_and(threads::is_main),
            epoch: Epoch::current(),
        })
    }

    /// Books the sample. One inside MPI counts as the call's, whatever its address.
    pub fn book(self, address: &mut dyn FnMut() -> Option<Address>, cpu_ns: u64) {
        if self.epoch != Epoch::current() {
            return;
        }
        let mut key = (self.path.id, if self.path.within_mpi { None } else { address() });
        let mut samples = samples();
        let has_row = samples.contains_key(&key)
            || samples.len() < RECORDED_PLACES && make_room(&mut samples, size_of::<SampleRow>());
        if !has_row {
            if key.1.is_some() && samples.len() >= RECORDED_PLACES {
                Limit::Samples.note_reached();
            }
            key.1 = None;
        }
        if samples.try_reserve(1).is_ok() {
            let new =
                SampleRow { path: self.path, address: key.1.clone(), sums: CodeSums::default() };
            let main_ns = if self.is_main { cpu_ns } else { 0 };
            samples.entry(key).or_insert(new).sums.add(&CodeSums {
                count: 1,
                ns: cpu_ns,
                main_ns,
                ..CodeSums::default()
            });
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct SampleRow {
    pub path: &'static CallPath,
    pub address: Option<Address>,
    pub sums: CodeSums,
}

type SampleTable = FxHashMap<(u32, Option<Address>), SampleRow>;

fn samples() -> MutexGuard<'static, SampleTable> {
    static SAMPLES: LazyLock<Mutex<SampleTable>> = LazyLock::new(Mutex::default);
    SAMPLES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn read() -> Vec<SampleRow> {
    samples().values().cloned().collect()
}

pub(super) fn forget() {
    samples().clear();
}
