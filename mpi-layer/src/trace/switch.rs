//! Turns the trace on and off.

use std::sync::OnceLock;

use mpiscope_analysis::display::units;
use mpiscope_core::{
    clock::Clock,
    measure::trace::{is_tracing, start_trace, stop_trace},
};

use super::clocks;
use crate::state::{session::Session, settings::choices::Tracing};

/// The rank's proper end, on its clock.
pub(super) static END_NS: OnceLock<u64> = OnceLock::new();

/// To be called before the run starts.
pub fn follow(session: &mut Session) {
    let Tracing::Ring { bytes } = session.settings.tracing() else { return stop_trace() };
    if session.settings.directory().is_none() {
        stop_trace();
        return session.warn("there is no trace, as MPISCOPE_DIR is none");
    }
    clocks::begin();
    #[cfg(intercepts)]
    let has_room = super::sequences::prepare();
    #[cfg(not(intercepts))]
    let has_room = true;
    if !(has_room && start_trace(bytes)) {
        let size = units::bytes(bytes as f64);
        session.warn(&format!("there is no trace, as there is no memory for a ring of {size}; set MPISCOPE_TRACE to less"));
    }
}

/// The run has come to its proper end.
pub fn end() {
    if is_tracing() {
        stop_trace();
        END_NS.get_or_init(|| Clock::get().now_ns());
    }
}
