//! What happens in `MPI_Finalize`: the reduce, and the report.
//!
//! The reduce runs as the delete callback of an early attribute on `MPI_COMM_SELF`. MPI runs that
//! after the program's own callbacks, which may still send what another rank is waiting for.

use std::{
    ffi::{c_int, c_void},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use mpi::ffi::{MPI_Comm, PMPI_Abort};
use mpiscope_core::{
    profile::{Ending, Profile},
    recorder::{Snapshot, Window},
};

use super::deliver::deliver;
use crate::{
    checkpoint::CHECKPOINTS,
    ffi::{
        abort::PANIC_CODE,
        channel::Channel,
        constants::{self, SUCCESS},
        error::MpiError,
        library,
    },
    gather::{self, Team},
    state::{phase::Phase, session},
    sys::{locked, say, shielded},
};

/// What `MPI_Init` and the entry to `MPI_Finalize` leave for the callback.
#[derive(Default)]
struct Finalization {
    /// `None` under `MPISCOPE=local`.
    channel: Option<Channel>,
    /// Taken on entry to `MPI_Finalize`, before other tools spend time there.
    snapshot: Option<Snapshot>,
}

static FINALIZATION: Mutex<Finalization> =
    Mutex::new(Finalization { channel: None, snapshot: None });

pub fn arrange(channel: Option<Channel>) {
    locked(&FINALIZATION).channel = channel;
    library::call_in_finalize(in_finalize);
}

pub fn on_entry() {
    if thread::panicking() && CHECKPOINTS.is_armed() && CHECKPOINTS.has_company() {
        abort_after_panic();
    }
    if Phase::Parallel.is_current() {
        locked(&FINALIZATION).snapshot = gather::snapshot(Window::Whole);
    }
}

/// The other ranks are waiting for this one somewhere else, and would do so for good.
fn abort_after_panic() {
    const TIME_FOR_OTHERS_THAT_PANIC: Duration = Duration::from_millis(250);
    CHECKPOINTS.save_dying(Ending::Panic, None);
    let rank = session::lock().rank;
    say(format_args!("rank {rank} panicked; aborting the job with code {PANIC_CODE}"));
    thread::sleep(TIME_FOR_OTHERS_THAT_PANIC);
    // SAFETY: MPI is still running.
    unsafe { PMPI_Abort(constants::comm_world(), PANIC_CODE) };
}

extern "C" fn in_finalize(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    if Phase::Parallel.advance_to(Phase::Finalizing) {
        shielded(finish);
        Phase::Finished.enter();
    }
    SUCCESS
}

fn finish() {
    let Finalization { channel, snapshot } = std::mem::take(&mut *locked(&FINALIZATION));
    let snapshot = snapshot.or_else(|| gather::snapshot(Window::Whole)).map(Arc::new);
    snapshot.iter().for_each(|snapshot| CHECKPOINTS.enter_finalize(snapshot.clone()));
    let mut is_saved = false;
    match channel {
        Some(channel) => {
            match finish_together(&channel, snapshot.as_deref()) {
                Ok(saved) => is_saved = saved,
                Err(error) => {
                    say(format_args!("the ranks' profiles could not be reduced: {error}"))
                }
            }
            channel.free();
        }
        None => CHECKPOINTS.save_at_end(),
    }
    CHECKPOINTS.stand_down(is_saved);
}

/// Returns whether the profile of all ranks is safely on disk.
fn finish_together(channel: &Channel, snapshot: Option<&Snapshot>) -> Result<bool, MpiError> {
    let (is_wanted, patience) = {
        let session = session::lock();
        (session.is_wanted, session.settings.finalize_patience())
    };
    let mut is_patient = true;
    let [any_wants, ..] = channel.all_max([is_wanted.into(); 3], &mut |waited| {
        if waited >= patience && std::mem::take(&mut is_patient) {
            CHECKPOINTS.save_while_waiting(waited);
        }
    })?;
    if any_wants == 0 {
        return Ok(false);
    }
    let own = snapshot.and_then(|snapshot| gather::rank_profile(snapshot, None));
    let own = own.map(|own| Profile { ended_normally: !thread::panicking(), ..own });
    let merged = gather::merged_profile(Team::over(channel), own)?;
    let is_whole = merged.as_ref().is_some_and(|merged| merged.missing_ranks().is_empty());
    let is_saved = shielded(|| merged.is_some_and(deliver)) == Some(true) && is_whole;
    Ok(channel.broadcast(vec![is_saved.into()])? == [1])
}
