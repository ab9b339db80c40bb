//! What happens in `MPI_Init`: the only place where ranks agree on anything.

use std::{
    ffi::c_int,
    time::{Duration, Instant},
};

use mpiscope_core::{process::Task, profile::Rank, recorder};

use super::{
    agreement::{self, Proposal},
    finish,
    preload::{self, Election},
    process,
};
use crate::{
    checkpoint::checkpoints,
    ffi::{
        channel::Channel,
        communicator,
        constants::{self, SUCCESS},
        error::MpiError,
        library, operations, private,
    },
    sampling,
    state::{
        phase::Phase,
        session,
        settings::{Mode, choices::Sampling},
        switches::{self, Switch},
    },
    sys::{facts, launcher, say, shielded, streams},
};

/// Whichever process starts MPI is the rank, even if a supervisor forked it after `init()`.
pub fn around(init: &dyn Fn() -> c_int) -> c_int {
    let before = Phase::current();
    // A library may build `MPI_Init` on `MPI_Init_thread`.
    if cfg!(feature = "off") || !before.is_before_mpi() || !before.advance_to(Phase::StartingMpi) {
        return init();
    }
    shielded(|| checkpoints().before_mpi_starts(before == Phase::ForkedBeforeMpi));
    // Signals have hung the start of some MPIs.
    shielded(|| sampling::follow(Sampling::Off));
    streams::remember();
    let election = shielded(preload::elect).flatten();
    let (earlier_threads, entry) = (Task::all(), Instant::now());
    let code = init();
    if code != SUCCESS {
        before.enter();
    } else if election != Some(Election::StandDown)
        && let Some(Err(error)) = shielded(|| start(entry.elapsed(), election, &earlier_threads))
    {
        say(format_args!("profiling is off, as the ranks could not agree on settings: {error}"));
    }
    // Whatever has happened, no rank may report as if it were alone.
    Phase::StartingMpi.advance_to(Phase::Finished);
    code
}

fn start(
    init_took: Duration,
    election: Option<Election>,
    earlier_threads: &[Task],
) -> Result<(), MpiError> {
    let world = communicator::start();
    // First, so that our operations and communicators outlive the final reduce.
    operations::free_at_finalize();
    private::free_at_finalize();
    let mut run = facts::new_run();
    run.mpi_library = Some(library::library_version());
    run.init_ns = Some(init_took.as_nanos() as u64);
    // How the library was built says nothing about the program.
    run.build.take_if(|_| election == Some(Election::ProfileAsLibrary));
    let (mut settings, mut is_wanted) = {
        let session = session::lock();
        (session.settings.clone(), session.is_wanted)
    };

    let (mut channel, mut is_any_blind) = (None, false);
    if settings.mode() == Mode::Local {
        run.id = launcher::run_id();
    } else {
        let _alarm = agreement::complain_if_slow();
        // SAFETY: MPI has just started, and `finish` frees the channel.
        let own_channel = unsafe { Channel::duplicate(constants::comm_world()) }?;
        let own = Proposal { settings, run_id: run.id, started_unix_ms: run.started_unix_ms };
        let Some(agreed) = agreement::agree(&own_channel, &own, is_wanted)? else {
            own_channel.free();
            return Ok(());
        };
        Proposal { settings, run_id: run.id, started_unix_ms: run.started_unix_ms } =
            agreed.proposal;
        (channel, is_wanted, is_any_blind) =
            (Some(own_channel), agreed.is_wanted, agreed.is_any_blind);
    }
    let mode = settings.mode();
    switches::follow(&settings);
    Switch::PhaseBarriers.set(mode == Mode::On);
    Switch::Synchronise.set(settings.sync() && !is_any_blind);

    let is_spawned = library::is_spawned();
    let mut session = session::lock();
    if settings.sync() && is_any_blind {
        session.warn("MPISCOPE_SYNC=on is ignored: it needs the `intercept` feature");
    }
    (session.settings, session.run, session.is_spawned) = (settings, run, is_spawned);
    (session.rank, session.world_size) = (Rank(world.rank as u32), world.size as u32);
    drop(session);
    if mode == Mode::Off {
        channel.into_iter().for_each(Channel::free);
        return Ok(());
    }

    process::watch();
    finish::arrange(channel);
    #[cfg(intercepts)]
    crate::wrappers::start();
    let mut of_mpi = Task::all();
    of_mpi.retain(|task| !earlier_threads.contains(task));
    recorder::start_run(of_mpi);
    Phase::Parallel.enter();
    if is_wanted {
        let sampling = session::lock().settings.sampling();
        sampling::follow(sampling);
        checkpoints().arm();
        #[cfg(intercepts)]
        watch_fatal_errors();
    }
    Ok(())
}

#[cfg(intercepts)]
fn watch_fatal_errors() {
    use crate::{ffi::fatal_errors, state::settings::Checkpoints};
    if session::lock().settings.checkpoints() != Checkpoints::Never {
        fatal_errors::watch(|error| {
            shielded(|| {
                session::ABORT_CAUSE.get_or_init(|| fatal_errors::describe(error));
                checkpoints().save_dying(mpiscope_core::profile::Ending::MpiError, Some(error));
            });
        });
    }
}
