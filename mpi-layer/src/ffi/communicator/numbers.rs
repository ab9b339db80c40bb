//! Numbers the communicators that calls are made on, for the recorder, and keeps what each number stands for.

use std::sync::{
    LazyLock, Mutex,
    atomic::{AtomicU16, Ordering::Relaxed},
};

use mpiscope_core::{
    measure::communicators::{CommunicatorFacts, CommunicatorNumber, RECORDED_COMMUNICATORS},
    profile::CommunicatorId,
};
use rustc_hash::FxHashMap;

use crate::{
    ffi::handles::{HandleKey, HandleSlots},
    sys::{BRIEFLY, locked, locked_within},
};

pub const WORLD: CommunicatorNumber = CommunicatorNumber(0);
pub const SELF: CommunicatorNumber = CommunicatorNumber(1);
const OTHERS: CommunicatorNumber = CommunicatorNumber(2);

#[derive(Default)]
struct NumberTable {
    by_handle: FxHashMap<HandleKey, CommunicatorNumber>,
    /// By number. They stay when a communicator is freed.
    facts: Vec<CommunicatorFacts>,
}

static TABLE: LazyLock<Mutex<NumberTable>> = LazyLock::new(Mutex::default);
/// Changed under the lock of `TABLE`.
static RECENT: HandleSlots<AtomicU16, 128> = HandleSlots::new([const { AtomicU16::new(0) }; 128]);

pub fn start(world: CommunicatorFacts, [world_handle, self_handle]: [HandleKey; 2]) {
    let origin = "MPI_COMM_SELF".into();
    let own = CommunicatorFacts { id: CommunicatorId::SELF, size: 1, origin, given_name: None };
    let mut table = locked(&TABLE);
    // `MPI_Init` may come after a session.
    if table.facts.is_empty() {
        table.facts = vec![world, own, CommunicatorFacts::others()];
        table.by_handle.extend([(world_handle, WORLD), (self_handle, SELF)]);
    }
}

#[inline]
pub fn recent(handle: HandleKey) -> Option<CommunicatorNumber> {
    RECENT.get(handle).map(|number| CommunicatorNumber(number.load(Relaxed)))
}

/// A new number stands for `facts`, or else for what [`describe`] will say once it is known.
pub fn of(handle: HandleKey, facts: &dyn Fn() -> Option<CommunicatorFacts>) -> CommunicatorNumber {
    within(RECORDED_COMMUNICATORS, handle, facts)
}

fn within(
    most: usize,
    handle: HandleKey,
    facts: &dyn Fn() -> Option<CommunicatorFacts>,
) -> CommunicatorNumber {
    let table = &mut *locked(&TABLE);
    let number = match table.by_handle.get(&handle) {
        Some(&number) => number,
        None if table.facts.len() > usize::from(OTHERS.0) + most => OTHERS,
        None => {
            let number = CommunicatorNumber(table.facts.len() as u16);
            table.facts.push(facts().unwrap_or_else(CommunicatorFacts::others));
            table.by_handle.insert(handle, number);
            number
        }
    };
    RECENT.claim(handle, |kept| kept.store(number.0, Relaxed));
    number
}

fn change(handle: HandleKey, change: impl FnOnce(&mut CommunicatorFacts)) {
    let table = &mut *locked(&TABLE);
    if let Some(number) = table.by_handle.get(&handle) {
        change(&mut table.facts[usize::from(number.0)]);
    }
}

/// For a communicator that was used before it was learnt.
pub fn describe(handle: HandleKey, learnt: CommunicatorFacts) {
    change(handle, |facts| {
        if facts.id == CommunicatorId::OTHERS {
            *facts = CommunicatorFacts { given_name: facts.given_name.take(), ..learnt };
        }
    });
}

/// One that the program names gets a number also when nameless ones have used theirs up.
pub fn rename(handle: HandleKey, name: String, facts: &dyn Fn() -> Option<CommunicatorFacts>) {
    {
        let _changing = locked(&TABLE);
        RECENT.release(handle);
    }
    within(2 * RECORDED_COMMUNICATORS, handle, facts);
    change(handle, |facts| facts.given_name = Some(name).filter(|name| !name.is_empty()));
}

/// The handle may now come to mean another communicator.
pub fn release(handle: HandleKey) {
    let mut table = locked(&TABLE);
    if table.by_handle.get(&handle) != Some(&SELF) {
        table.by_handle.remove(&handle);
        RECENT.release(handle);
    }
}

/// By number. Empty if a thread that a signal has stopped holds the table.
pub fn all() -> Vec<CommunicatorFacts> {
    locked_within(&TABLE, BRIEFLY).map(|table| table.facts.clone()).unwrap_or_default()
}
