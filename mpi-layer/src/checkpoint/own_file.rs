//! The file that a rank saves on its own. Only threads of ours come here, as any step may block.

use std::{
    ffi::c_int,
    fs, io,
    path::{Path, PathBuf},
    process,
    time::{Duration, Instant},
};

use mpiscope_core::{
    format,
    profile::{Ending, Profile},
    recorder,
    request::Request,
    store::{self, Draft},
};

use super::{
    answering::Answering,
    identity::Identity,
    last_panic::LAST_PANIC,
    notices::Notices,
    rank_watch::{Finalizing, RankWatch},
    requests::EarlyEnd,
    timetable::place_among_writers,
};
use crate::{
    state::session::ABORT_CAUSE,
    sys::{
        say, shown, signals,
        thread::{Task, resting},
    },
    trace::TraceFile,
};

/// What a process does this soon after a signal to stop is put down to that. Slurm allows as long.
const SHUTDOWN: Duration = Duration::from_secs(30);

pub struct OwnFile {
    path: Option<PathBuf>,
    /// The rank that made the run's folder tells the user about it.
    made_folder: bool,
    /// Once the file names a cause of death, only a proper end replaces it.
    is_sealed: bool,
    stop: Option<(c_int, Instant)>,
    /// There is one at a time, however slow the disk.
    sync: Option<Task<io::Result<()>>>,
    pub finalizing: Option<Finalizing>,
    pub watch: RankWatch,
    pub answering: Answering,
    pub notices: Notices,
}

/// Says when a checkpoint should stop waiting for its sync.
pub type Hurry<'a> = &'a dyn Fn() -> bool;

/// A launcher may leave only 250 ms, and a killed process's writes still reach the disk.
const AT_ONCE: Hurry = &|| true;

fn remove_with_folder(path: &Path) {
    let _ = fs::remove_file(path);
    path.parent().inspect(|folder| Request::withdraw(folder));
}

fn stopped_by(signal: c_int) -> (Ending, String) {
    if signal == libc::SIGTERM {
        (Ending::Terminated, String::new())
    } else {
        (Ending::Signalled, signals::name(signal))
    }
}

impl OwnFile {
    pub const fn new() -> Self {
        Self {
            path: None,
            made_folder: false,
            is_sealed: false,
            stop: None,
            sync: None,
            finalizing: None,
            watch: RankWatch::new(),
            answering: Answering::new(),
            notices: Notices::new(),
        }
    }

    /// Returns whether it is saved.
    pub fn save_checkpoint(&mut self, hurry: Hurry) -> bool {
        let paused = if recorder::is_paused() { "recording is paused" } else { "" };
        let (ending, detail) = match (self.recent_stop(), &self.finalizing) {
            (Some(signal), _) => stopped_by(signal),
            (None, Some(_)) => (Ending::WaitingInFinalize, paused.into()),
            (None, None) => (Ending::Checkpoint, paused.into()),
        };
        !self.is_sealed && self.save(ending, detail, Ending::Checkpoint, hurry).is_some()
    }

    pub fn save_early_end(&mut self, EarlyEnd { ending, code, is_certain }: EarlyEnd) {
        if self.is_sealed || !is_writer() {
            return;
        }
        let is_exec = ending == Ending::Exit && !is_certain;
        let coded = |kind| code.map(|code| format!("{kind} code {code}")).unwrap_or_default();
        let detail = match (ending, ABORT_CAUSE.get()) {
            (Ending::Panic, _) => LAST_PANIC.text(),
            (Ending::Terminated, _) => String::new(),
            (Ending::Signalled | Ending::Crashed, _) => signals::name(code.unwrap_or(0)),
            _ if is_exec => "it called exec".into(),
            (_, Some(cause)) => cause.clone(),
            (Ending::Abort, None) => coded("error"),
            (_, None) => coded("exit"),
        };
        match code.filter(|_| ending.is_stop()) {
            Some(signal) => self.stop = Some((signal, Instant::now())),
            None => self.is_sealed = is_certain,
        }
        let (shown_as, detail) =
            match self.recent_stop().filter(|_| ending == Ending::Exit).map(stopped_by) {
                Some((stop, signal)) => (stop, if signal.is_empty() { detail } else { signal }),
                None => (ending, detail),
            };
        let folder = self.save(shown_as, detail, ending, AT_ONCE);
        // A later exit handler may yet call `MPI_Finalize`.
        let may_end_well = shown_as == Ending::Exit && code.is_none_or(|code| code == 0);
        match folder {
            Some(folder) if is_exec => {
                self.announce("the program calls exec; see what was saved", &folder);
            }
            Some(folder) if is_certain && !may_end_well => {
                self.announce("the run ended early; see what was saved", &folder);
            }
            _ => {}
        }
    }

    /// For a rank that has waited long in `MPI_Finalize`. The first such rank says so.
    #[cfg(feature = "mpi")]
    pub fn save_while_waiting(&mut self, waited: Duration) {
        if !is_writer() {
            return;
        }
        let ending = Ending::WaitingInFinalize;
        let folder = self.save(ending, String::new(), ending, AT_ONCE);
        if self.notices.claim("waiting", folder.as_deref()).unwrap_or(true) {
            let rank = Identity::current().rank;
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
        (self.notices, self.sync) = (old.notices, old.sync);
        old.path.as_deref().into_iter().for_each(remove_with_folder);
    }

    fn recent_stop(&self) -> Option<c_int> {
        self.stop.filter(|(_, at)| at.elapsed() < SHUTDOWN).map(|(signal, _)| signal)
    }

    /// Saves, and lets go of the file for good.
    pub fn save_last(&mut self, is_panicking: bool) -> Option<PathBuf> {
        self.sync = None;
        let folder = match is_panicking {
            true => self.save(Ending::Panic, LAST_PANIC.text(), Ending::Panic, AT_ONCE),
            false => self.save(Ending::Finished, String::new(), Ending::Checkpoint, AT_ONCE),
        };
        (self.path, self.is_sealed) = (None, true);
        folder
    }

    /// `None` while the disk has yet to confirm the last save.
    pub fn wait_for_sync(&mut self, limit: Duration) -> Option<io::Result<()>> {
        let result =
            self.sync.as_ref().map_or(Some(Ok(())), |sync| resting(|| sync.wait(limit)))?;
        self.sync = None;
        Some(result)
    }

    /// Returns the run's folder if the file is saved. `occasion` decides who warns if it is not.
    fn save(
        &mut self,
        ending: Ending,
        detail: String,
        occasion: Ending,
        hurry: Hurry,
    ) -> Option<PathBuf> {
        let identity = Identity::current();
        let directory = identity.directory.as_deref()?;
        let mut profile = self.watch.profile(&identity, self.finalizing.clone(), ending, detail);
        if let Some((profile, answer)) = profile.as_mut().zip(self.answering.last.as_ref())
            && ending != Ending::Finished
        {
            profile.set_answer(answer.clone());
        }
        // A trace is written only once the program has stopped running.
        let has_stopped = occasion != Ending::Checkpoint || ending == Ending::Finished;
        let trace = profile.as_mut().filter(|_| has_stopped).and_then(TraceFile::beside);
        let folder = store::rank_folder(directory, &identity.run_id);
        let path = store::rank_file(directory, &identity.run_id, identity.rank, process::id());
        let mut write = |is_gone: bool| {
            let profile = profile.as_ref().ok_or(io::ErrorKind::OutOfMemory)?;
            if self.path.is_none() || is_gone {
                fs::create_dir_all(directory)?;
                self.made_folder |= fs::create_dir(&folder).is_ok();
            }
            self.write(&path, profile, hurry)
        };
        let written = match write(false) {
            // A rank that has finished may just have removed the folder.
            Err(error) if error.kind() == io::ErrorKind::NotFound => write(true),
            written => written,
        };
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
        if let Some(Err(error)) = trace.map(|trace| trace.save())
            && self.notices.claim("trace", Some(&folder)).unwrap_or(true)
        {
            say(format_args!(
                "warning: the trace of rank {} can't be saved: {error}",
                identity.rank
            ));
        }
        Some(folder)
    }

    /// The old file stays until the disk has confirmed the new one, or has taken a second.
    fn write(&mut self, path: &Path, profile: &Profile, hurry: Hurry) -> io::Result<()> {
        const SLICE: Duration = Duration::from_millis(5);
        const SLICES: u32 = 200;
        let draft = Draft::write(path, &format::encode(profile).map_err(io::Error::other)?)?;
        if self.wait_for_sync(Duration::ZERO).is_some() {
            let file = draft.file.try_clone()?;
            self.sync = Some(Task::start(move || resting(|| file.sync_data())));
            (0..SLICES)
                .take_while(|_| !hurry())
                .find_map(|_| self.wait_for_sync(SLICE))
                .transpose()?;
        }
        draft.put_in_place()
    }

    pub fn announce(&mut self, news: &str, folder: &Path) {
        if std::mem::take(&mut self.made_folder) && !Identity::current().is_quiet {
            say(format_args!("{news} with `mpiscope report {}`", shown(folder)));
        }
    }
}

fn is_writer() -> bool {
    let Identity { checkpoints, rank, world_size, .. } = Identity::current();
    place_among_writers(checkpoints, rank, world_size).is_some()
}
