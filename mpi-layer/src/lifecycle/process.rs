//! The process's forks and its exit, which is also where a run without MPI ends.

use std::{ffi::c_int, sync::Once, thread};

use mpiscope_core::recorder::Window;

use super::deliver::deliver;
use crate::{
    checkpoint::CHECKPOINTS,
    gather::{self, Team},
    state::{phase::Phase, session, settings::Mode, switches},
    sys::{
        hooks::{self, ExitHandler},
        shielded, signals,
    },
};

pub fn watch() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        hooks::stay_loaded();
        hooks::call_at_exit::<SaveAtExit>();
        hooks::call_in_forked_child(in_forked_child);
    });
}

struct SaveAtExit;

impl ExitHandler for SaveAtExit {
    fn at_exit(code: Option<c_int>) {
        if Phase::Serial.is_current() && !signals::is_in_signal_handler() {
            finish_serial(code.is_none_or(|code| code == 0));
        } else {
            CHECKPOINTS.on_exit(code);
        }
    }
}

extern "C" fn in_forked_child() {
    match Phase::current().is_before_mpi() {
        true => Phase::ForkedBeforeMpi.enter(),
        false => Phase::ForkedFromRank.enter(),
    }
    switches::set_level(0);
}

/// Reports one rank, if MPI never started and that hasn't been done.
pub fn finish_serial(is_success: bool) {
    let is_on = || session::lock().settings.mode() != Mode::Off;
    if !(Phase::Serial.is_current() && is_on() && Phase::Serial.advance_to(Phase::SerialReported)) {
        return;
    }
    shielded(|| {
        let mut own = gather::rank_profile(&gather::snapshot(Window::Whole)?, None)?;
        own.ended_normally = is_success && !thread::panicking();
        let merged = gather::merged_profile(Team::ALONE, Some(own)).ok()??;
        CHECKPOINTS.stand_down(deliver(merged));
        Some(())
    });
}
