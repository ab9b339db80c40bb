//! What `init()` and `layer()` start.

use super::process;
use crate::{
    checkpoint::checkpoints,
    sampling,
    state::{
        phase::{Phase, is_forked_child},
        session,
        settings::{Mode, choices::Choices},
        switches,
    },
    sys::{facts, hooks, launcher, shielded},
    trace,
};

/// Asks for a profile, and says whether this is the first to do so.
pub fn request_profile(choices: Choices) -> bool {
    #[cfg(feature = "mpi")]
    super::exports::keep_linked();
    !is_forked_child() && shielded(|| request(choices)) == Some(true)
}

fn request(choices: Choices) -> bool {
    hooks::stay_loaded();
    let mut session = session::lock();
    session.settings.choose(choices, !Phase::current().is_before_mpi());
    switches::follow(&session.settings);
    let is_first = !std::mem::replace(&mut session.is_wanted, true);
    #[cfg(feature = "mpi")]
    if is_first && session.has_stood_down {
        super::start::say_that_it_stood_down();
    }
    let is_off = session.settings.mode() == Mode::Off;
    if !is_off && Phase::Unasked.advance_to(Phase::Serial) {
        session.run = facts::new_run();
        if let Some((rank, world_size)) = launcher::place() {
            (session.rank, session.world_size, session.run.id) =
                (rank, world_size, launcher::run_id());
        }
        process::watch();
        trace::follow(&mut session);
        process::start_run(Vec::new());
    }
    let sampling = session.settings.sampling();
    drop(session);
    if matches!(Phase::current(), Phase::Serial | Phase::Parallel) {
        sampling::follow(sampling);
    }
    match Phase::current() {
        Phase::Serial | Phase::Parallel if is_off => checkpoints().disarm(true),
        Phase::Serial | Phase::Parallel => checkpoints().arm(),
        _ => {}
    }
    is_first
}
