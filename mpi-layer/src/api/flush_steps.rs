//! The steps of a flush. Only facts that all ranks share end one early.
//!
//! Every fn here is `#[inline]`, so that only a program that flushes compiles it.

use std::collections::BTreeMap;

use mpiscope_analysis::query::{FlushPlan, PartialRows, Rows};
use mpiscope_core::{
    label::Label,
    profile::Notes,
    recorder::{LabelId, Window},
    run::Snapshot,
};
use serde::Serialize;

use super::{
    comm::Comm, flush_callers::Callers, flush_error::FlushError, flush_window::FlushWindow,
};
use crate::{
    gather::{self, Mergeable, Team},
    spans::OwnTime,
    state::{phase::Phase, session, settings::Mode},
    sys::{catch_panic, facts},
};

/// The profile shows a flush as a phase of this name, so that waiting in it isn't taken for work.
const PHASE: &str = "mpiscope::flush";

pub type Keys = BTreeMap<String, String>;

/// Waits for the other ranks, and checks that all make the same request. `None` if this rank has
/// nothing to do.
#[inline]
pub fn assemble<'a>(
    comm: Comm<'a>,
    request: &impl Serialize,
) -> Result<Option<Team<'a>>, FlushError> {
    let phase = Phase::current();
    let is_recording = matches!(phase, Phase::Unasked | Phase::Serial | Phase::Parallel);
    let mode = if is_recording { session::lock().settings.mode() } else { Mode::Off };
    if mode == Mode::Off {
        return Ok(None);
    }
    let has_worked = Callers::lock().has_rank_worked();
    let communicates = phase == Phase::Parallel && mode == Mode::On && comm.size() > 1;
    // The first flush over a communicator already waits while it makes our copy of it.
    let barrier = || OwnTime::start(LabelId::intern(&|| Label::PhaseBarrier(PHASE.into()), None));
    let _waiting = communicates.then(barrier);
    let Some(team) = team_of(comm, communicates)? else { return Ok(None) };

    let own = postcard::to_stdvec(request).unwrap_or_default();
    if let Some(rank) = team.first_rank_where(team.broadcast(own.clone())? != own)? {
        return Err(FlushError::Disagreement { rank });
    }
    // A rank that had nothing to do must cover the same time as the others.
    if team.first_rank_where(has_worked)?.is_some() {
        Callers::lock().start_round();
    }
    Ok(Some(team))
}

#[cfg_attr(not(feature = "mpi"), allow(unused_variables))]
#[inline]
fn team_of(comm: Comm<'_>, communicates: bool) -> Result<Option<Team<'_>>, FlushError> {
    #[cfg(feature = "mpi")]
    if Phase::Parallel.is_current() {
        let raw = comm.handle().raw;
        // SAFETY: MPI is running, and the view borrows a live communicator.
        let members = unsafe { crate::ffi::communicator::inspect(raw) };
        if !members.is_some_and(|members| !members.is_inter() && members.is_within_world) {
            return Err(FlushError::Communicator);
        } else if communicates {
            // SAFETY: MPI is running, and the view borrows a live intracommunicator.
            return Ok(Some(Team::over(unsafe { crate::ffi::private::channel(raw) }?)));
        }
    }
    Ok((comm.rank() == 0).then_some(Team::ALONE))
}

/// Their ranks in the world, which are the same for a communicator that is made anew in each step.
#[cfg_attr(not(feature = "mpi"), allow(unused_variables))]
#[inline]
pub fn members_of(comm: Comm) -> Vec<u32> {
    #[cfg(feature = "mpi")]
    if Phase::Parallel.is_current()
        // SAFETY: MPI is running, and the view borrows a live communicator.
        && let Some(known) = unsafe { crate::ffi::communicator::with_peers(comm.handle().raw) }
    {
        return (0..known.size).filter_map(|member| Some(known.world_rank(member)?.0)).collect();
    }
    Vec::new()
}

/// While it lives, the flush is booked as our own time.
pub struct Flushing(Option<OwnTime>);

impl Drop for Flushing {
    #[inline]
    fn drop(&mut self) {
        drop(self.0.take());
        Callers::lock().end_flush();
    }
}

/// Of the whole run, if there is no window.
#[inline]
pub fn snapshot(window: Option<FlushWindow>) -> (Option<Snapshot>, Flushing) {
    let snapshot = gather::flush(window.as_ref().map_or(Window::RUN, FlushWindow::id));
    (snapshot, Flushing(Some(OwnTime::start(LabelId::intern(&|| Label::region(PHASE), None)))))
}

/// The rows and the user's keys of some ranks.
pub struct FlushRows<'a> {
    plan: &'a FlushPlan,
    rows: PartialRows,
    keys: Keys,
}

impl<'a> FlushRows<'a> {
    /// Collective, if the plan needs idle times.
    #[inline]
    pub fn of_this_rank(
        plan: &'a FlushPlan,
        snapshot: Option<&Snapshot>,
        keys: &Keys,
        team: Team,
    ) -> Result<Self, FlushError> {
        let whole =
            snapshot.and_then(|snapshot| gather::rank_profile(snapshot, gather::Part::Paths));
        let pool = || gather::pooled_baseline(team, whole.as_ref());
        let baseline = plan.needs_idle_time().then(pool).transpose()?;
        let mut own = Self { plan, rows: PartialRows::default(), keys: keys.clone() };
        own.add_keys(
            session::lock().notes.keys.iter().map(|(key, (_, value))| (key.clone(), value.clone())),
        );
        let rows = catch_panic(|| {
            let (snapshot, whole) = snapshot.zip(whole)?;
            let rank = whole.ranks.first()?;
            let of_thread = |number| {
                Some((number, gather::rank_profile(snapshot, gather::Part::PathsOfThread(number))?))
            };
            let numbers = snapshot.calls.threads.iter().map(|thread| thread.state.number);
            let mut threads: Vec<_> = match plan.tells_threads_apart() {
                true => numbers.filter_map(of_thread).collect(),
                false => vec![(0, whole)],
            };
            if let Some((baseline, _)) = baseline {
                threads.iter_mut().for_each(|(_, profile)| baseline.estimate(profile));
            }
            Some(plan.partial(rank, &facts::host(), &threads))
        });
        own.rows = rows.flatten().unwrap_or_default();
        Ok(own)
    }

    /// The earlier values hold. Bounded, as each rank may bring keys of its own.
    #[inline]
    fn add_keys(&mut self, keys: impl Iterator<Item = (String, String)>) {
        keys.for_each(|(key, value)| _ = self.keys.entry(key).or_insert(value));
        while self.keys.len() > Notes::MAX_KEYS {
            self.keys.pop_last();
        }
    }

    #[inline]
    pub fn finish(self) -> Rows {
        self.plan.finish(self.rows).with_keys(self.keys)
    }
}

impl Mergeable for FlushRows<'_> {
    #[inline]
    fn what(&self) -> &'static str {
        "rows"
    }

    #[inline]
    fn encode(&mut self) -> Result<Vec<u8>, String> {
        postcard::to_stdvec(&(&self.rows, &self.keys)).map_err(|error| error.to_string())
    }

    #[inline]
    fn absorb(&mut self, bytes: Vec<u8>) -> Result<(), String> {
        let (rows, keys): (PartialRows, Keys) =
            postcard::from_bytes(&bytes).map_err(|error| error.to_string())?;
        self.rows = self.plan.merge(std::mem::take(&mut self.rows), rows);
        self.add_keys(keys.into_iter());
        Ok(())
    }
}
