//! Traces the collective calls that a communicator's count of collectives leaves out.
//!
//! MPI keeps each *series* of them in order only within itself: the calls that make something of a
//! communicator, and the calls on each persistent request, window and file that those have made.
//! So each series has its own count, and takes its number from the call that made it.

use std::sync::Mutex;

use mpiscope_core::{
    function::MpiFunction,
    measure::trace::{Collective, CollectiveSeries, Event, PostNumber},
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::requests::TracedPost;
use crate::{
    ffi::{
        communicator::{Communicator, CommunicatorRef},
        handles::HandleKey,
    },
    sys::locked,
    trace::{Tracer, member_of},
};

/// The number of the series of the calls that make things. Those things count from 1.
const MAKINGS: u64 = 0;
/// Each takes about 200 bytes.
const MOST_SERIES: usize = 1 << 16;

/// What has a series of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SeriesOwner {
    Request(HandleKey),
    Window(HandleKey),
    File(HandleKey),
}

pub struct Series {
    /// The program may have freed it.
    pub comm: CommunicatorRef,
    /// Its last call, with a sequence number of 0 before the first.
    pub last: Collective,
    /// Of a persistent neighbourhood collective.
    pub neighbours: Vec<Event>,
}

static SERIES: Mutex<FxHashMap<SeriesOwner, Series>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Traces a call that all members make in order to get something of `comm`, and gives its number.
pub fn making(
    tracer: Tracer,
    comm: &Communicator,
    function: MpiFunction,
    is_blocking: bool,
) -> (u64, TracedPost) {
    let (number, series) =
        (comm.count_making(), Some(CollectiveSeries { number: MAKINGS, function }));
    let post = tracer.collective(Collective { series, is_blocking, ..member_of(comm, number) });
    (number, TracedPost { post: Some(post), communicator: comm.lineage.id })
}

impl Series {
    /// Begins it with the call that has made its owner.
    pub fn begin(tracer: Tracer, owner: SeriesOwner, function: MpiFunction, mut series: Self) {
        let (number, _) = making(tracer, &series.comm, function, true);
        series.last.series = Some(CollectiveSeries { number, function });
        let mut all = locked(&SERIES);
        all.remove(&owner);
        if all.len() < MOST_SERIES && all.try_reserve(1).is_ok() {
            all.insert(owner, series);
        }
    }

    /// For a window or a file.
    pub fn without_data(comm: CommunicatorRef) -> Self {
        Self { last: member_of(&comm, 0), comm, neighbours: Vec::new() }
    }

    pub fn with<R>(owner: SeriesOwner, look: impl FnOnce(&mut Self) -> R) -> Option<R> {
        locked(&SERIES).get_mut(&owner).map(look)
    }

    pub fn end(owner: SeriesOwner) {
        locked(&SERIES).remove(&owner);
    }

    /// Traces the next call. Without a `function`, it does what the call that made the owner has said.
    pub fn next_call(
        tracer: Tracer,
        owner: SeriesOwner,
        function: Option<MpiFunction>,
        is_blocking: bool,
    ) -> TracedPost {
        let traced = Self::with(owner, |Self { last, neighbours, .. }| {
            (last.sequence, last.is_blocking) = (last.sequence + 1, is_blocking);
            if let Some((series, function)) = last.series.as_mut().zip(function) {
                series.function = function;
            }
            last.post = tracer.collective(*last);
            neighbours.iter().for_each(|&neighbour| tracer.write(neighbour));
            TracedPost { post: Some(last.post), communicator: last.communicator }
        });
        traced.unwrap_or(TracedPost::NONE)
    }

    /// Of the split collective that is under way on a file.
    pub fn last_post(owner: SeriesOwner) -> Option<PostNumber> {
        Self::with(owner, |series| series.last.post)
    }
}
