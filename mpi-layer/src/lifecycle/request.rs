//! What `init()` and `layer()` start.

use mpiscope_core::{
    memory,
    profile::{Notes, Rank},
    run,
};

use super::process;
use crate::{
    checkpoint::checkpoints,
    sampling,
    state::{
        phase::{Phase, is_forked_child},
        session::{self, Session},
        settings::{
            Mode,
            choices::{Choices, Tracing},
        },
        switches,
    },
    sys::{facts, hooks, launcher, say, shielded},
    trace,
};

/// What has become of a request for a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    IsFirst,
    /// An earlier run without MPI has been reported, and this is the next.
    StartsAgain,
    Joins,
}

pub fn request_profile(choices: Choices) -> Request {
    #[cfg(feature = "mpi")]
    super::exports::keep_linked();
    let requested = (!is_forked_child()).then(|| shielded(|| request(choices)));
    requested.flatten().unwrap_or(Request::Joins)
}

/// Why there can be no run after the one that has been reported.
fn obstacle_to_another_run(session: &Session) -> Option<&'static str> {
    match Phase::current() {
        Phase::Finished => Some(
            "MPI has been finalized, and can't start again; `#[mpiscope::mpi_test]` gives each test a job of its own",
        ),
        Phase::SerialReported if session.world_size > 1 => {
            Some("the processes of a launcher have one run together, which has been saved")
        }
        Phase::SerialReported if session.settings.tracing() != Tracing::Off => {
            Some("a process can trace only its first run; unset MPISCOPE_TRACE, or keep one guard")
        }
        _ => None,
    }
}

fn request(choices: Choices) -> Request {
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
    let obstacle = obstacle_to_another_run(&session);
    // A copy that has stood down is finished from the start, and has said so.
    #[cfg(feature = "mpi")]
    let obstacle = obstacle.filter(|_| !session.has_stood_down);
    if let Some(obstacle) = obstacle.filter(|_| !is_off && session.rank == Rank(0)) {
        say(format_args!("warning: this `init()` or `layer()` starts no profile, as {obstacle}"));
    }
    let starts_again =
        !is_off && obstacle.is_none() && Phase::SerialReported.advance_to(Phase::Serial);
    if starts_again {
        session.notes = Notes::default();
        memory::take_reserve();
        run::resume();
        run::reset();
    }
    if starts_again || !is_off && Phase::Unasked.advance_to(Phase::Serial) {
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
    match (is_first, starts_again) {
        (true, _) => Request::IsFirst,
        (_, true) => Request::StartsAgain,
        _ => Request::Joins,
    }
}
