//! The struct that looks after a rank's own file, and its one thread.
//!
//! The thread makes no MPI call and takes no signal. Without checkpoints it starts only at a panic or
//! an early end.

use std::{
    sync::{
        Mutex, MutexGuard, OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use mpiscope_core::{
    measure::resident as resident_memory,
    profile::{Ending, Profile},
};

use super::{
    identity::Identity,
    notices::LOST_CHECKPOINTS,
    own_file::OwnFile,
    rank_watch::Finalizing,
    requests::{EarlyEnd, SaveRequests},
    timetable::Timetable,
};
use crate::{
    state::{phase::is_forked_child, settings::Checkpoints},
    sys::{
        self, catch_panic, locked, locked_within, say, shown, signals,
        thread::{DISK_PATIENCE, resident, resting, within},
    },
};

/// How long the program waits while its rank's file is removed, or brought up to date.
const TIDYING: Duration = Duration::from_secs(2);

pub struct CheckpointWriter {
    is_armed: AtomicBool,
    has_other_ranks: AtomicBool,
    is_thread_started: AtomicBool,
    thread: OnceLock<Thread>,
    requests: SaveRequests,
    schedule: Mutex<Schedule>,
    /// Its holder may be waiting on a disk, so no thread of the program's waits for it.
    file: Mutex<OwnFile>,
    /// How many others wait for the file.
    queue: AtomicU32,
    finalizing: Mutex<Option<Finalizing>>,
}

#[derive(Clone, Copy)]
struct Schedule {
    timetable: Option<Timetable>,
    /// Called at each look at the program.
    routine: fn(),
}

/// Statics, as signal handlers, exit handlers and the panic hook have no other way to them. The
/// second is for a forked child that starts MPI: it has neither the first one's thread nor its locks.
static WRITERS: [CheckpointWriter; 2] = [const { CheckpointWriter::new() }; 2];
static IS_FORKED_RANK: AtomicBool = AtomicBool::new(false);

pub fn checkpoints() -> &'static CheckpointWriter {
    &WRITERS[usize::from(IS_FORKED_RANK.load(SeqCst))]
}

impl CheckpointWriter {
    const fn new() -> Self {
        Self {
            is_armed: AtomicBool::new(false),
            has_other_ranks: AtomicBool::new(false),
            is_thread_started: AtomicBool::new(false),
            thread: OnceLock::new(),
            requests: SaveRequests::new(),
            schedule: Mutex::new(Schedule { timetable: None, routine: || {} }),
            file: Mutex::new(OwnFile::new()),
            queue: AtomicU32::new(0),
            finalizing: Mutex::new(None),
        }
    }

    /// Whether a profile is wanted, and is not yet safe.
    pub fn is_armed(&self) -> bool {
        self.is_armed.load(SeqCst) && !is_forked_child()
    }

    pub fn has_other_ranks(&self) -> bool {
        self.has_other_ranks.load(SeqCst)
    }

    /// Starts to look after the profile, or follows a change of settings.
    pub(super) fn start(&'static self, identity: &Identity, routine: fn()) {
        let &Identity { checkpoints, rank, world_size, .. } = identity;
        self.has_other_ranks.store(world_size > 1, SeqCst);
        self.is_armed.store(true, SeqCst);
        if checkpoints != Checkpoints::Never {
            resident::start();
        }
        let mut schedule = locked(&self.schedule);
        schedule.routine = routine;
        if schedule.timetable.map_or(Checkpoints::Never, |it| it.checkpoints) != checkpoints {
            schedule.timetable = Timetable::from_now(checkpoints, rank, world_size);
            if schedule.timetable.is_some() {
                drop(schedule);
                self.start_thread();
                self.wake();
            }
        }
    }

    /// Stops looking after the profile. The rank's own file goes if the run's profile is safely saved, and is else
    /// brought up to date.
    pub fn disarm(&'static self, is_profile_safe: bool) {
        self.is_armed.store(false, SeqCst);
        locked(&self.schedule).timetable = None;
        signals::withdraw_all();
        let is_untouched = |file: MutexGuard<OwnFile>| !file.exists() && !file.notices.has_claims();
        if locked_within(&self.file, Duration::ZERO).is_some_and(is_untouched) {
            return;
        }
        let is_panicking = thread::panicking();
        within(TIDYING, 0, move || {
            let mut file = self.lock_file()?;
            match is_profile_safe {
                true => file.remove(),
                false => _ = file.exists().then(|| file.save_last(is_panicking)),
            }
            file.notices.release_claims();
            Some(())
        });
    }

    /// Returns whether it is saved.
    #[cfg(feature = "mpi")]
    pub fn save_checkpoint(&'static self) -> bool {
        self.with_file_on_own_thread(|file| {
            file.save_checkpoint(&|| checkpoints().requests.is_any_pending())
        }) == Some(true)
    }

    /// The proper end of a rank that reduces with no other.
    pub fn save_at_end(&'static self) {
        let (is_panicking, start) = (thread::panicking(), Instant::now());
        let confirmed = self.with_file_on_own_thread(move |file| {
            let Some(folder) = file.save_last(is_panicking) else { return };
            file.announce("each rank saves its own profile; see them", &folder);
            // A little less than our caller waits, to leave time for the notice.
            let left = DISK_PATIENCE.saturating_sub(start.elapsed() + Duration::from_millis(500));
            match file.wait_for_sync(left) {
                Some(Ok(())) => {}
                Some(Err(error)) => file.notices.unsaved(Ending::Finished, &folder, &error),
                None if file.notices.claim("slow", Some(&folder)).unwrap_or(true) => say(format_args!(
                    "warning: the profiles are written in {}, but the disk has not confirmed them in {} s",
                    shown(&folder),
                    DISK_PATIENCE.as_secs()
                )),
                None => {}
            }
        });
        if confirmed.is_none() && self.is_armed() && start.elapsed() >= DISK_PATIENCE {
            let (rank, seconds) = (Identity::current().rank, DISK_PATIENCE.as_secs());
            say(format_args!(
                "warning: the disk has not taken the profile of rank {rank} in {seconds} s"
            ));
        }
    }

    /// Keeps the report from repeating a warning of this rank's. Returns whether the user has
    /// been told that nothing can be saved.
    pub fn drop_repeated_warning(&self, profile: &mut Profile) -> bool {
        let file = self.queue_for_file(Duration::from_millis(500));
        if file.as_ref().is_some_and(|file| file.notices.has_warned) {
            profile.notes.warnings.remove(LOST_CHECKPOINTS);
        }
        file.is_some_and(|file| file.notices.is_failure_known)
    }

    /// A checkpoint that is being written hurries while anyone is in the queue.
    fn queue_for_file(&self, limit: Duration) -> Option<MutexGuard<'_, OwnFile>> {
        self.queue.fetch_add(1, SeqCst);
        let file = locked_within(&self.file, limit);
        self.queue.fetch_sub(1, SeqCst);
        file
    }

    fn lock_file(&self) -> Option<MutexGuard<'_, OwnFile>> {
        let mut file = self.queue_for_file(DISK_PATIENCE)?;
        file.finalizing = locked(&self.finalizing).clone();
        file.watch.cadence =
            locked(&self.schedule).timetable.map(|it| it.cadence()).unwrap_or_default();
        Some(file)
    }

    /// Whether it is armed is asked under the file's lock, so that no save follows a removal.
    fn with_file<R>(&self, work: impl FnOnce(&mut OwnFile) -> R) -> Option<R> {
        let mut file = self.is_armed().then(|| self.lock_file())??;
        self.is_armed().then(|| catch_panic(|| work(&mut file)))?
    }

    /// Has a thread of ours work on the file, as no thread of the program's may touch a disk for us.
    fn with_file_on_own_thread<R: Send + 'static>(
        &'static self,
        work: impl FnOnce(&mut OwnFile) -> R + Send + 'static,
    ) -> Option<R> {
        self.is_armed().then(|| within(DISK_PATIENCE, 0, move || self.with_file(work)))??
    }

    /// It allocates, so it is not for a signal handler.
    pub(super) fn start_thread(&'static self) {
        if !self.is_thread_started.swap(true, SeqCst) {
            self.is_thread_started
                .store(sys::thread::spawn(Box::new(|| self.run())).is_ok(), SeqCst);
        }
    }

    /// Has the profile saved, and waits for that. Safe in a signal handler.
    pub(super) fn ask(&self, end: EarlyEnd, patience: Duration, meanwhile: &dyn Fn()) {
        let (ticket, asked) = (self.requests.ask(end), Instant::now());
        self.wake();
        while self.is_thread_started.load(SeqCst)
            && !self.requests.is_served(ticket)
            && asked.elapsed() < patience
        {
            meanwhile();
            thread::sleep(Duration::from_micros(500));
            self.wake();
        }
    }

    fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    fn run(&self) {
        self.thread.get_or_init(thread::current);
        loop {
            self.requests.serve(|end| _ = self.with_file(|file| file.save_early_end(end)));
            let rest = catch_panic(|| self.keep_timetable()).flatten();
            resting(|| rest.map_or_else(thread::park, thread::park_timeout));
        }
    }

    /// Writes a checkpoint if one is due, and returns how long to rest.
    fn keep_timetable(&self) -> Option<Duration> {
        let is_awaited = || self.requests.is_any_pending() || self.queue.load(SeqCst) > 0;
        let Schedule { timetable, routine } = *locked(&self.schedule);
        timetable?;
        if is_awaited() {
            return Some(Duration::from_millis(1));
        }
        let next_step = self.with_file(|file| {
            routine();
            resident_memory::look_if_due();
            // Asked at each look, so that a stall is dated more closely than by the interval.
            let quiet = file.watch.quiet();
            if let Some(number) =
                self.by_timetable(|it| it.take_look(it.age()).then_some(it.number))?
            {
                file.answering.look(&Identity::current(), number);
            }
            let is_recording = file.finalizing.is_none();
            let has_answer = file.answering.advance(is_recording);
            let is_due = self.by_timetable(|it| match has_answer {
                true => {
                    it.note_answer(it.age(), quiet);
                    true
                }
                false => it.take_turn(it.age(), quiet),
            })?;
            if is_due {
                file.save_checkpoint(&is_awaited);
            }
            file.answering.due()
        });
        let rest = self.by_timetable(|it| it.rest())?;
        Some(next_step.flatten().map_or(rest, |due| rest.min(due - Instant::now())))
    }

    fn by_timetable<R>(&self, work: impl FnOnce(&mut Timetable) -> R) -> Option<R> {
        locked(&self.schedule).timetable.as_mut().map(work)
    }
}

#[cfg(feature = "mpi")]
impl CheckpointWriter {
    /// What looked like a serial run is a rank of a job, and MPI may want the signals for itself.
    pub fn before_mpi_starts(&'static self, is_forked: bool) {
        if is_forked {
            IS_FORKED_RANK.store(true, SeqCst);
        }
        checkpoints().disarm(true);
        // A serial run that has been reported leaves it sealed.
        if let Some(mut file) =
            locked_within(&checkpoints().file, Duration::ZERO).filter(|file| !file.exists())
        {
            file.remove();
        }
    }

    /// From here on the rank's file holds this snapshot.
    pub fn enter_finalize(&self, snapshot: std::sync::Arc<mpiscope_core::run::Snapshot>) {
        *locked(&self.finalizing) = Some(Finalizing { snapshot, since: Instant::now() });
    }

    /// Whether this is the first rank to ask the others after a panic. It makes the run's folder.
    pub(super) fn claim_panic(&'static self, folder: &std::path::Path) -> bool {
        let folder = folder.to_owned();
        let claim = self.with_file_on_own_thread(move |file| {
            file.save_checkpoint(&|| true);
            file.notices.claim("panic", Some(&folder))
        });
        claim.flatten().unwrap_or(true)
    }

    pub fn save_while_waiting(&'static self, waited: Duration) {
        self.with_file_on_own_thread(move |file| file.save_while_waiting(waited));
    }
}
