//! The process's forks and its exit, which is also where a run without MPI ends.

use std::{ffi::c_int, sync::Once, thread, time::Duration};

use mpiscope_core::{measure::usage, memory, process::Task, profile::Rank, run};

use super::deliver::deliver;
use crate::{
    checkpoint::checkpoints,
    gather::{self, Team},
    sampling,
    state::{phase::Phase, session, settings::Mode, switches},
    sys::{
        fork,
        hooks::{self, ExitHandler},
        say, shielded, signals, streams,
        thread::{appoint_heir_when_this_thread_ends, forget_guests, resident},
    },
    trace::{self, TraceFile},
};

pub fn watch() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        hooks::stay_loaded();
        appoint_heir_when_this_thread_ends();
        signals::prepare_backtraces();
        hooks::call_at_exit::<SaveAtExit>();
        hooks::call_around_forks(before_fork, in_forking_parent, in_forked_child);
        streams::remember();
        memory::take_reserve();
    });
}

/// Starts the wall time, with the caller as the main thread.
pub fn start_run(mpi_threads: Vec<Task>) {
    usage::prepare(mpi_threads, |work, patience| _ = resident::errand(work).wait(patience));
    run::start();
}

struct SaveAtExit;

impl ExitHandler for SaveAtExit {
    fn at_exit(code: Option<c_int>) {
        signals::wait_if_dying();
        // Only now is it known that no session will follow, and no `MPI_Init`.
        #[cfg(has_sessions)]
        if Phase::Parallel.is_current()
            && session::lock().has_only_sessions
            && !crate::ffi::sessions::is_any_open()
        {
            Phase::Serial.enter();
        }
        if Phase::Serial.is_current() && !signals::is_in_signal_handler() {
            finish_serial(code.is_none_or(|code| code == 0));
        } else {
            checkpoints().on_exit(code);
        }
    }
}

extern "C" fn before_fork() {
    // Only a child that may yet start MPI will take our locks, but any may need the loader's.
    let may_start_mpi = cfg!(feature = "mpi") && Phase::current().is_before_mpi();
    fork::begin(Duration::from_millis(if may_start_mpi { 2000 } else { 50 }));
}

extern "C" fn in_forking_parent() {
    fork::end_in_parent();
    // The child may become the rank, and then the `_exit` of its supervisor ends no run.
    #[cfg(sees_departures)]
    if cfg!(feature = "mpi") && Phase::current().is_before_mpi() {
        crate::sys::departures::stop_watching();
    }
}

extern "C" fn in_forked_child() {
    fork::end_in_child();
    forget_guests();
    signals::withdraw_all();
    match Phase::current().is_before_mpi() {
        true => Phase::ForkedBeforeMpi.enter(),
        false => Phase::ForkedFromRank.enter(),
    }
    switches::set_level(0);
    mpiscope_core::measure::trace::stop_trace();
}

/// Reports, if our `MPI_Init` never ran and that hasn't been done.
pub fn finish_serial(is_success: bool) {
    let is_on = || session::lock().settings.mode() != Mode::Off;
    if !(Phase::Serial.is_current() && is_on() && Phase::Serial.advance_to(Phase::SerialReported)) {
        return;
    }
    shielded(|| {
        memory::release_reserve();
        sampling::stop();
        trace::end();
        #[cfg(feature = "mpi")]
        super::unseen::start().inspect(|warning| session::lock().warn(warning));
        if checkpoints().has_other_ranks() {
            finish_one_of_several(is_success);
            return None;
        }
        let mut own = gather::rank_profile(&gather::snapshot()?, gather::Part::All)?;
        own.ended_normally = is_success && !thread::panicking();
        TraceFile::save_beside(&mut own);
        let merged = gather::merged_profile(Team::ALONE, Some(own)).ok()??;
        checkpoints().disarm(deliver(merged));
        Some(())
    });
}

/// The launcher has started others too, and there is no MPI to reduce over.
fn finish_one_of_several(is_success: bool) {
    let mut session = session::lock();
    let warning = match session.has_only_sessions {
        true => "the program uses only MPI sessions, so each rank has saved a file of its own",
        false => {
            "mpiscope saw no MPI_Init, so each rank that the launcher started has saved a file of its own"
        }
    };
    session.warn(warning);
    let speaks = session.rank == Rank(0);
    let has_folder = session.settings.directory().is_some();
    drop(session);
    #[cfg(feature = "mpi")]
    super::unseen::start().filter(|_| speaks).inspect(|text| say(format_args!("warning: {text}")));
    if speaks && !has_folder {
        say(format_args!(
            "there is no report: without MPI_Init the ranks can only save files, and MPISCOPE_DIR is none"
        ));
    }
    match is_success {
        true => checkpoints().save_at_end(),
        false => checkpoints().on_exit(None),
    }
    if is_success {
        checkpoints().disarm(true);
    }
}
