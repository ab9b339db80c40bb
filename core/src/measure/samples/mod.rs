//! Samples of CPU time, by path and address. Whoever takes them brings them here.
//!
//! They are saved in the format's section of code.

use std::sync::{
    LazyLock, Mutex, MutexGuard,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use rustc_hash::FxHashMap;

use super::measurement::{Measurement, Restart};
use crate::{
    lock::locked,
    profile::{
        Address, Checker, CodeRow, CodeRows, CodeSums, Parts, Place, Profile, Stack, Verdict,
    },
    recorder::{
        CallPath, CallSnapshot, Epoch, Hooks,
        budget::make_room,
        paths, pauses,
        snapshot::{CounterRow, Extraction},
        thread::registry,
    },
};

/// What a thread was in when it was sampled.
#[derive(Clone, Copy, Debug)]
pub struct SampleContext {
    path: &'static CallPath,
    is_main: bool,
    epoch: Epoch,
}

impl SampleContext {
    /// The calling thread's; `None` in a pause. It is safe in a signal handler, once the run has started.
    pub fn here() -> Option<Self> {
        let own = registry::all().find(|thread| thread.owner.get() == registry::this_thread());
        let own_path = own.and_then(|thread| thread.open_calls().last()).map(|call| call.node.path);
        // A worker that is in no region works for the main thread's, even while that one is in MPI.
        let mains_region = || {
            let path = registry::main().map(|main| main.path());
            std::iter::successors(path, |path| path.parent).find(|path| !path.within_mpi)
        };
        let path = own_path.or_else(mains_region).unwrap_or(&paths::ROOT);
        (!pauses::is_paused()).then(|| Self {
            path,
            is_main: own.is_some_and(registry::is_main),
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
            || samples.len() < CodeRow::MOST_RECORDED
                && make_room(&mut samples, size_of::<SampledAddress>());
        if !has_row {
            if key.1.is_some() && samples.len() >= CodeRow::MOST_RECORDED {
                ARE_TOO_MANY.store(true, Relaxed);
            }
            key.1 = None;
        }
        if samples.try_reserve(1).is_ok() {
            let new = SampledAddress {
                path: self.path,
                address: key.1.clone(),
                sums: CodeSums::default(),
            };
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
pub struct SampledAddress {
    path: &'static CallPath,
    address: Option<Address>,
    sums: CodeSums,
}

static ARE_TOO_MANY: AtomicBool = AtomicBool::new(false);

type SampleTable = FxHashMap<(u32, Option<Address>), SampledAddress>;

fn samples() -> MutexGuard<'static, SampleTable> {
    static SAMPLES: LazyLock<Mutex<SampleTable>> = LazyLock::new(Mutex::default);
    locked(&SAMPLES)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples;

impl Hooks for Samples {}

impl Measurement for Samples {
    type Reading = Vec<SampledAddress>;
    /// Whether they are wanted.
    type Options = bool;

    fn restart(_: Restart) {
        samples().clear();
    }

    fn read(_: u64) -> Self::Reading {
        samples().values().cloned().collect()
    }

    fn places(reading: &Self::Reading, _: &CallSnapshot) -> usize {
        reading.len()
    }

    fn extract(
        reading: &Self::Reading,
        &is_wanted: &bool,
        _: &[CounterRow],
        into: &mut Extraction,
    ) {
        if !is_wanted {
            return;
        }
        for SampledAddress { path, address, sums } in reading {
            let stack = Stack(address.clone().map(Place::at).into_iter().collect());
            let row =
                CodeRow { stack, bins: vec![(into.builder.bin(), *sums)], ..CodeRow::default() };
            into.add_to_path(path, SampleRows::of(row));
        }
        if ARE_TOO_MANY.load(Relaxed) {
            let text = format!(
                "samples fell on more than {} addresses: those on later ones are booked to an \
                 unknown place; sample less often, or reset after the set-up",
                CodeRow::MOST_RECORDED
            );
            into.builder.notes.warn(into.builder.rank, &text);
        }
    }

    fn finish(profile: &mut Profile) {
        let most = CodeRow::most_per_rank(profile.world_size);
        let lists = profile.path_parts_mut().filter_map(|parts| parts.get_mut::<SampleRows>());
        if CodeRow::keep_costliest(lists.map(|rows| &mut rows.0).collect(), most) {
            profile.warn(format!("a rank has more than {most} sampled addresses: the cheapest are booked to an unknown place"));
        }
    }

    fn check(checker: &mut Checker) -> Verdict {
        checker.check_rows(Parts::samples, "its samples are malformed")
    }
}

type SampleRows = CodeRows<Samples>;

impl Parts {
    /// Those taken in this path and in none of its children.
    pub fn samples(&self) -> &[CodeRow] {
        self.get::<SampleRows>().map_or(&[], |rows| &rows.0)
    }

    pub fn samples_mut(&mut self) -> &mut Vec<CodeRow> {
        &mut self.entry::<SampleRows>().0
    }
}
