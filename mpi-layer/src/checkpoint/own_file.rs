//! The file that a rank saves on its own, with what it was doing at the time.

use std::{
    ffi::c_int,
    fs, io,
    path::{Path, PathBuf},
    process,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use mpiscope_core::{
    function::MpiFunction,
    profile::{Ending, OpenCall, Profile, RankState},
    recorder::{self, Snapshot, Window},
    store,
};

use super::{last_panic::LastPanic, notices::Notices};
use crate::{
    gather,
    state::{
        session::{self, ABORT_CAUSE},
        settings::Destination,
    },
    sys::{facts, masks, say, shown},
};

/// What a process does this soon after SIGTERM is put down to that. Slurm allows as long.
const SHUTDOWN: Duration = Duration::from_secs(30);

pub struct OwnFile {
    path: Option<PathBuf>,
    /// The rank that made the run's folder tells the user about it.
    made_folder: bool,
    /// Once the file names a cause of death, only a proper end replaces it.
    is_sealed: bool,
    terminated: Option<Instant>,
    /// The recorder's progress, and when that was first seen.
    progress: Option<(u64, Instant)>,
    /// The measurements end on entry to `MPI_Finalize`.
    pub finalize: Option<(Arc<Snapshot>, Instant)>,
    pub notices: Notices,
}

fn remove_with_folder(path: &Path) {
    let _ = fs::remove_file(path);
    let _ = path.parent().map(fs::remove_dir);
}

impl OwnFile {
    pub const fn new() -> Self {
        Self {
            path: None,
            made_folder: false,
            is_sealed: false,
            terminated: None,
            progress: None,
            finalize: None,
            notices: Notices::new(),
        }
    }

    /// Returns whether it is saved.
    pub fn save_checkpoint(&mut self) -> bool {
        let ending = match self.finalize {
            _ if self.is_shutting_down() => Ending::Terminated,
            Some(_) => Ending::WaitingInFinalize,
            None => Ending::Checkpoint,
        };
        let detail = if recorder::is_paused() { "recording is paused" } else { "" };
        !self.is_sealed && self.save(ending, detail.into(), Ending::Checkpoint).is_some()
    }

    pub fn save_early_end(&mut self, ending: Ending, code: Option<c_int>, panic: &LastPanic) {
        if self.is_sealed {
            return;
        }
        let coded = |kind| code.map(|code| format!("{kind} code {code}")).unwrap_or_default();
        let detail = match (ending, ABORT_CAUSE.get()) {
            (Ending::Panic, _) => panic.text(),
            (Ending::Terminated, _) => String::new(),
            (_, Some(cause)) => cause.clone(),
            (Ending::Abort, None) => coded("error"),
            (_, None) => coded("exit"),
        };
        match ending {
            Ending::Terminated => self.terminated = Some(Instant::now()),
            _ => self.is_sealed = true,
        }
        let is_shutdown = ending == Ending::Exit && self.is_shutting_down();
        let folder =
            self.save(if is_shutdown { Ending::Terminated } else { ending }, detail, ending);
        // A later exit handler may yet call `MPI_Finalize`.
        let may_end_well = ending == Ending::Exit && code.is_none_or(|code| code == 0);
        if let Some(folder) = folder.filter(|_| !may_end_well) {
            self.announce("the run ended early; see what was saved", &folder);
        }
    }

    /// For a rank that has waited long in `MPI_Finalize`. The first such rank says so.
    #[cfg(feature = "mpi")]
    pub fn save_while_waiting(&mut self, waited: Duration) {
        let ending = Ending::WaitingInFinalize;
        let folder = self.save(ending, String::new(), ending);
        if self.notices.claim("waiting", folder.as_deref()).unwrap_or(true) {
            let rank = session::lock().rank;
            let waited = mpiscope_analysis::display::units::duration(waited.as_nanos() as f64);
            let advice = folder.map(|folder| format!("; see `mpiscope stuck {}`", shown(&folder)));
            say(format_args!(
                "rank {rank} has waited {waited} in MPI_Finalize for ranks that have not arrived, \
                 and goes on waiting{}",
                advice.unwrap_or_default()
            ));
        }
    }

    pub fn exists(&self) -> bool {
        self.path.is_some()
    }

    /// Also removes the run's folder, if no other rank has a file left there.
    pub fn remove(&mut self) {
        let old = std::mem::replace(self, Self::new());
        self.notices = old.notices;
        old.path.as_deref().into_iter().for_each(remove_with_folder);
    }

    fn is_shutting_down(&self) -> bool {
        self.terminated.is_some_and(|at| at.elapsed() < SHUTDOWN)
    }

    /// Saves, and lets go of the file for good.
    pub fn save_last(&mut self, panic: &LastPanic) -> Option<PathBuf> {
        let folder = match thread::panicking() {
            true => self.save(Ending::Panic, panic.text(), Ending::Panic),
            false => self.save(Ending::Finished, String::new(), Ending::Checkpoint),
        };
        (self.path, self.is_sealed) = (None, true);
        folder
    }

    /// Returns the run's folder if the file is saved. `occasion` decides who warns if it is not.
    fn save(&mut self, ending: Ending, detail: String, occasion: Ending) -> Option<PathBuf> {
        let directory = session::lock().settings.directory()?;
        let profile = self.profile(ending, detail)?;
        let folder = store::rank_folder(&directory, &profile.run.id);
        let rank = profile.ranks.first()?;
        let path = store::rank_file(&directory, &profile.run.id, rank, process::id());

        let mut write = || {
            if self.path.is_none() {
                fs::create_dir_all(&directory)?;
                self.made_folder |= fs::create_dir(&folder).is_ok();
            }
            store::write(&path, &profile)
        };
        let written = masks::without_write_signals(|| match write() {
            // A rank that has finished may just have removed the folder.
            Err(error) if error.kind() == io::ErrorKind::NotFound => write(),
            written => written,
        });
        if let Err(error) = written {
            if self.path.is_none() {
                let _ = fs::remove_dir(&folder);
            }
            self.notices.unsaved(occasion, &folder, &error);
            return None;
        }
        self.notices.is_failure_known = false;
        if let Some(elsewhere) = self.path.replace(path.clone()).filter(|old| *old != path) {
            remove_with_folder(&elsewhere);
        }
        Some(folder)
    }

    fn profile(&mut self, ending: Ending, detail: String) -> Option<Profile> {
        let quiet_ns = self.quiet().as_nanos() as u64;
        let snapshot = match &self.finalize {
            Some((snapshot, _)) => snapshot.clone(),
            None => Arc::new(gather::snapshot(Window::Whole)?),
        };
        let mut threads: Vec<_> =
            snapshot.threads.iter().map(|thread| thread.state.clone()).collect();
        let waited = self.finalize.as_ref().filter(|_| ending != Ending::Finished);
        let waited_ns = waited.map(|(_, entered)| entered.elapsed().as_nanos() as u64);
        if let (Some(elapsed_ns), Some(main)) = (waited_ns, threads.first_mut()) {
            main.call = Some(OpenCall {
                function: MpiFunction::Finalize.into(),
                elapsed_ns,
                communicator: None,
                peer: None,
                tag: None,
                sequence: None,
            });
        }
        threads.retain(|thread| {
            thread.number == 0 || thread.call.is_some() || !thread.regions.is_empty()
        });
        #[cfg(feature = "mpi")]
        let communicators = crate::ffi::communicator::states();
        #[cfg(not(feature = "mpi"))]
        let communicators = Vec::new();

        let mut profile = gather::rank_profile(&snapshot, None)?;
        let session = session::lock();
        profile.ended_normally = ending == Ending::Finished;
        profile.states = vec![RankState {
            rank: session.rank,
            ending,
            detail,
            process_id: process::id(),
            saved_unix_ms: facts::unix_ms(),
            checkpoint_ms: session.settings.checkpoint().map(|every| every.as_millis() as u64),
            quiet_ns: waited_ns.unwrap_or(quiet_ns),
            threads,
            communicators,
        }];
        Some(profile)
    }

    /// For how long, at least, no call has ended. While recording is paused, that can't be seen.
    pub fn quiet(&mut self) -> Duration {
        let progress = recorder::progress();
        self.progress.take_if(|(seen, _)| *seen != progress || recorder::is_paused());
        self.progress.get_or_insert((progress, Instant::now())).1.elapsed()
    }

    pub fn announce(&mut self, news: &str, folder: &Path) {
        if std::mem::take(&mut self.made_folder)
            && session::lock().settings.report() != Destination::None
        {
            say(format_args!("{news} with `mpiscope report {}`", shown(folder)));
        }
    }
}
