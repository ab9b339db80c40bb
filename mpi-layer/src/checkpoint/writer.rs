//! The struct that looks after a rank's own file, and its one thread.
//!
//! The thread makes no MPI call and takes no signal. Without checkpoints it starts only at an early end.

use std::{
    ffi::c_int,
    panic,
    sync::{
        Mutex, Once, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use mpiscope_core::profile::{Ending, Profile};

use super::{
    last_panic::LastPanic, notices::LOST_CHECKPOINTS, own_file::OwnFile, requests::SaveRequests,
    timetable::Timetable,
};
use crate::{
    ffi::abort::PANIC_CODE,
    state::{phase::is_forked_child, session},
    sys::{self, locked, shielded, signals},
};

/// How long a dying thread waits for its save.
const PATIENCE: Duration = Duration::from_secs(5);

/// A launcher kills all ranks within milliseconds once one has ended, so none may end at once.
const TIME_FOR_ALL_TO_SAVE: Duration = Duration::from_millis(500);

pub struct CheckpointWriter {
    is_armed: AtomicBool,
    /// Whether the job has other ranks.
    has_company: AtomicBool,
    is_thread_started: AtomicBool,
    thread: OnceLock<Thread>,
    requests: SaveRequests,
    timetable: Mutex<Option<Timetable>>,
    file: Mutex<OwnFile>,
    panic_hook: Once,
    last_panic: LastPanic,
}

/// A static, as signal handlers, exit handlers and the panic hook have no other way to it.
pub static CHECKPOINTS: CheckpointWriter = CheckpointWriter {
    is_armed: AtomicBool::new(false),
    has_company: AtomicBool::new(false),
    is_thread_started: AtomicBool::new(false),
    thread: OnceLock::new(),
    requests: SaveRequests::new(),
    timetable: Mutex::new(None),
    file: Mutex::new(OwnFile::new()),
    panic_hook: Once::new(),
    last_panic: LastPanic::new(),
};

impl CheckpointWriter {
    /// Whether a profile is wanted, and is not yet safe.
    pub fn is_armed(&self) -> bool {
        self.is_armed.load(SeqCst) && !is_forked_child()
    }

    /// Starts to look after the profile, or follows a change of settings.
    pub fn arm(&self) {
        let session = session::lock();
        let (rank, world_size) = (session.rank, session.world_size);
        let has_folder = session.settings.directory().is_some();
        let interval = session.settings.checkpoint().filter(|_| has_folder);
        drop(session);

        self.has_company.store(world_size > 1, SeqCst);
        self.is_armed.store(true, SeqCst);
        self.watch_panics();
        self.schedule(interval, f64::from(rank.0 + 1) / f64::from(world_size));
        if interval.is_some() {
            signals::watch(libc::SIGTERM, on_signal);
        }
    }

    /// Ends the watch. The rank's own file goes if the run's profile is safely saved, and is else
    /// brought up to date.
    pub fn stand_down(&self, is_profile_safe: bool) {
        if !is_profile_safe {
            self.with_file(|file| file.exists().then(|| file.save_last(&self.last_panic)));
        }
        self.is_armed.store(false, SeqCst);
        self.schedule(None, 0.0);
        let mut file = locked(&self.file);
        if is_profile_safe {
            file.remove();
        }
        file.notices.release_claims();
    }

    /// Saves for a process that is exiting, with its exit code if the platform tells it.
    pub fn on_exit(&self, code: Option<c_int>) {
        let is_panic = code == Some(PANIC_CODE) && self.last_panic.has_happened();
        self.save_dying(if is_panic { Ending::Panic } else { Ending::Exit }, code);
    }

    pub fn save_dying(&self, ending: Ending, code: Option<c_int>) {
        if !self.is_armed() {
            return;
        }
        // Starting a thread allocates, and a signal may have interrupted the allocator.
        if !signals::is_in_signal_handler() {
            self.start_thread();
        }
        // The program's panic hook may itself exit or abort.
        self.ask(if thread::panicking() { Ending::Panic } else { ending }, code);
    }

    /// Returns whether it is saved.
    pub fn save_checkpoint(&self) -> bool {
        self.with_file(OwnFile::save_checkpoint) == Some(true)
    }

    /// Keeps the report from repeating a warning of this rank's. Returns whether the user has
    /// been told that nothing can be saved.
    pub fn drop_repeated_warning(&self, profile: &mut Profile) -> bool {
        let file = locked(&self.file);
        if file.notices.has_warned {
            profile.notes.warnings.remove(LOST_CHECKPOINTS);
        }
        file.notices.is_failure_known
    }

    /// Whether it is armed is asked under the file's lock, so that no save follows a removal.
    fn with_file<R>(&self, work: impl FnOnce(&mut OwnFile) -> R) -> Option<R> {
        let mut file = self.is_armed().then(|| locked(&self.file))?;
        self.is_armed().then(|| shielded(|| work(&mut file)))?
    }

    fn watch_panics(&self) {
        // Setting a hook panics on a thread that is panicking.
        if !thread::panicking() {
            self.panic_hook.call_once(|| {
                let theirs = panic::take_hook();
                panic::set_hook(Box::new(move |panic| {
                    if CHECKPOINTS.is_armed() {
                        // Even with unwinding, a panic aborts in a destructor or an `extern "C"` fn.
                        signals::watch(libc::SIGABRT, on_signal);
                        CHECKPOINTS.last_panic.note(panic);
                    }
                    theirs(panic);
                }));
            });
        }
        // The program may yet replace our hook.
        if cfg!(panic = "abort") {
            signals::watch(libc::SIGABRT, on_signal);
        }
    }

    fn schedule(&self, interval: Option<Duration>, stagger: f64) {
        let mut timetable = locked(&self.timetable);
        if timetable.map(|timetable| timetable.interval) != interval {
            *timetable = interval.map(|interval| Timetable::from_now(interval, stagger));
            drop(timetable);
            self.start_thread();
            self.wake();
        }
    }

    fn start_thread(&self) {
        if !self.is_thread_started.swap(true, SeqCst) {
            self.is_thread_started.store(sys::thread::spawn(|| CHECKPOINTS.run()), SeqCst);
        }
    }

    /// Has the profile saved, and waits for that. Safe in a signal handler.
    fn ask(&self, ending: Ending, code: Option<c_int>) {
        let (ticket, asked) = (self.requests.ask(ending, code), Instant::now());
        while self.is_thread_started.load(SeqCst)
            && !self.requests.is_served(ticket)
            && asked.elapsed() < PATIENCE
        {
            self.wake();
            thread::sleep(Duration::from_micros(500));
        }
    }

    fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    fn run(&self) {
        self.thread.get_or_init(thread::current);
        loop {
            self.requests.serve(|ending, code| {
                self.with_file(|file| file.save_early_end(ending, code, &self.last_panic));
            });
            match shielded(|| self.keep_timetable()).flatten() {
                Some(rest) => thread::park_timeout(rest),
                None => thread::park(),
            }
        }
    }

    /// Writes a checkpoint if one is due, and returns how long to rest.
    fn keep_timetable(&self) -> Option<Duration> {
        let due = (*locked(&self.timetable))?.next;
        let is_due = Instant::now() >= due;
        if is_due {
            self.save_checkpoint();
        } else {
            // So that a stall is dated more closely than by the interval.
            self.with_file(OwnFile::quiet);
        }

        let mut timetable = locked(&self.timetable);
        let timetable = timetable.as_mut()?;
        if is_due && timetable.next == due {
            timetable.advance();
        }
        // The program may set its own handler at any time, but most likely early.
        signals::watch(libc::SIGTERM, on_signal);
        Some(timetable.rest())
    }
}

#[cfg(feature = "mpi")]
impl CheckpointWriter {
    pub fn has_company(&self) -> bool {
        self.has_company.load(SeqCst)
    }

    /// What looked like a serial run is a rank of a job, and MPI may want the signals for itself.
    pub fn before_mpi_starts(&self) {
        self.is_armed.store(false, SeqCst);
        self.schedule(None, 0.0);
        locked(&self.file).remove();
        signals::withdraw(libc::SIGTERM);
        signals::withdraw(libc::SIGABRT);
    }

    /// From here on the rank's file holds this snapshot.
    pub fn enter_finalize(&self, snapshot: std::sync::Arc<mpiscope_core::recorder::Snapshot>) {
        locked(&self.file).finalize = Some((snapshot, Instant::now()));
    }

    pub fn save_while_waiting(&self, waited: Duration) {
        self.with_file(|file| file.save_while_waiting(waited));
    }

    /// The proper end of a rank under `MPISCOPE=local`.
    pub fn save_at_end(&self) {
        self.with_file(|file| {
            if let Some(folder) = file.save_last(&self.last_panic) {
                file.announce("each rank saves its own profile; see them", &folder);
            }
        });
    }
}

/// Saves on SIGTERM, and on the SIGABRT that ends a panic.
fn on_signal(signal: c_int, is_fatal: bool) {
    if !CHECKPOINTS.is_armed() {
        return;
    }
    if signal == libc::SIGTERM {
        let arrival = Instant::now();
        CHECKPOINTS.ask(Ending::Terminated, None);
        if is_fatal && CHECKPOINTS.has_company.load(SeqCst) {
            thread::sleep(TIME_FOR_ALL_TO_SAVE.saturating_sub(arrival.elapsed()));
        }
    } else if thread::panicking() {
        // The panic runtime has called `abort`, so the allocator was not interrupted.
        CHECKPOINTS.start_thread();
        CHECKPOINTS.ask(Ending::Panic, None);
    }
}
