//! The ways in which a process dies, and the save that each asks for.

use std::{
    ffi::c_int,
    panic,
    sync::Once,
    thread,
    time::{Duration, Instant},
};

use mpiscope_core::profile::Ending;

use super::{
    identity::Identity,
    last_panic::LAST_PANIC,
    writer::{CheckpointWriter, checkpoints},
};
use crate::{
    ffi::abort::PANIC_CODE,
    state::settings::Checkpoints,
    sys::signals::{self, CRASHES, Effect, STOPS},
};

/// How long a dying thread waits for its save.
const PATIENCE: Duration = Duration::from_secs(5);
/// A handler that exits may have output in its buffers, and SIGKILL may be 250 ms away.
const PATIENCE_IN_A_HANDLER: Duration = Duration::from_millis(200);
/// A launcher kills all ranks within milliseconds once one has ended, so none may end at once.
const TIME_FOR_ALL_TO_SAVE: Duration = Duration::from_millis(500);

impl CheckpointWriter {
    /// Starts to look after the profile, or follows a change of settings.
    pub fn arm(&'static self) {
        let identity = Identity::current();
        let watch_signals: fn() = match identity.checkpoints {
            Checkpoints::Never => || {},
            _ if signals::is_hidden() => || {
                STOPS
                    .iter()
                    .chain(&CRASHES)
                    .for_each(|&(signal, _)| signals::watch(signal, on_signal))
            },
            // Handlers that the program can see may change what it does, so it has to ask for one.
            Checkpoints::Auto => || {},
            Checkpoints::Every(_) => || signals::watch(libc::SIGTERM, on_signal),
        };
        self.start(&identity, watch_signals);
        signals::withdraw_all();
        watch_signals();
        watch_panics();
    }

    /// Saves for a process that is exiting, with its exit code if the platform tells it.
    pub fn on_exit(&'static self, code: Option<c_int>) {
        let is_panic = code == Some(PANIC_CODE) && LAST_PANIC.has_happened();
        self.save_dying(if is_panic { Ending::Panic } else { Ending::Exit }, code);
    }

    pub fn save_dying(&'static self, ending: Ending, code: Option<c_int>) {
        if !self.is_armed() {
            return;
        }
        let is_in_handler = signals::is_in_signal_handler();
        if !is_in_handler {
            self.start_thread();
        }
        // The program's panic hook may itself exit or abort.
        let ending = if thread::panicking() { Ending::Panic } else { ending };
        self.ask(ending, code, if is_in_handler { PATIENCE_IN_A_HANDLER } else { PATIENCE });
    }

    /// Empty if there was none, or if the program's hook has replaced ours.
    #[cfg(feature = "mpi")]
    pub fn last_panic(&self) -> String {
        LAST_PANIC.text()
    }
}

fn watch_panics() {
    /// Even with unwinding, a panic aborts in a destructor or an `extern "C"` fn.
    fn expect_abort() {
        checkpoints().start_thread();
        signals::watch(libc::SIGABRT, on_signal);
    }
    static HOOK: Once = Once::new();
    // Setting a hook panics on a thread that is panicking.
    if !thread::panicking() {
        HOOK.call_once(|| {
            let theirs = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if checkpoints().is_armed() {
                    expect_abort();
                    LAST_PANIC.note(panic);
                }
                theirs(panic);
            }));
        });
    }
    // The program may yet replace our hook.
    if cfg!(panic = "abort") {
        expect_abort();
    }
}

fn on_signal(signal: c_int, effect: Effect) {
    let (writer, arrival) = (checkpoints(), Instant::now());
    if !writer.is_armed() {
        return;
    }
    let ending = match signal {
        libc::SIGTERM => Ending::Terminated,
        libc::SIGABRT if thread::panicking() => Ending::Panic,
        _ if CRASHES.iter().any(|&(crash, _)| crash == signal) => Ending::Crashed,
        _ => Ending::Signalled,
    };
    writer.ask(
        ending,
        Some(signal),
        if effect == Effect::Fatal { PATIENCE } else { Duration::ZERO },
    );
    if effect == Effect::Fatal && ending.is_stop() && writer.has_other_ranks() {
        thread::sleep(TIME_FOR_ALL_TO_SAVE.saturating_sub(arrival.elapsed()));
    }
}
