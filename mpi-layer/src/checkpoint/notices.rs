//! Lets one rank speak for all, without MPI.

use std::{
    env,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use mpiscope_core::profile::{Ending, Rank};

use super::identity::Identity;
use crate::{
    state::session,
    sys::{say, shown},
};

pub const LOST_CHECKPOINTS: &str = "some checkpoints could not be saved";

pub struct Notices {
    /// The marker files of the topics that this rank has taken up.
    claims: Vec<PathBuf>,
    pub has_warned: bool,
    /// Whether the user has been told that nothing can be saved, and nothing has been since.
    pub is_failure_known: bool,
}

impl Notices {
    pub const fn new() -> Self {
        Self { claims: Vec::new(), has_warned: false, is_failure_known: false }
    }

    /// Whether this rank is the first to take up a topic: in the job if the run's folder can be
    /// written, else on its host. `None` if that can't be told.
    pub fn claim(&mut self, topic: &str, folder: Option<&Path>) -> Option<bool> {
        let name = format!(".mpiscope-{}-{topic}", Identity::current().run_id);
        for place in folder.into_iter().chain([env::temp_dir().as_path()]) {
            let marker = place.join(&name);
            match File::create_new(&marker) {
                Ok(_) => {
                    self.claims.push(marker);
                    return Some(true);
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Some(false),
                Err(_) => {}
            }
        }
        None
    }

    pub fn has_claims(&self) -> bool {
        !self.claims.is_empty()
    }

    pub fn release_claims(&mut self) {
        // Ranks that never meet can't know when the others are done with a topic.
        if !Identity::current().meets_others {
            return;
        }
        for marker in self.claims.drain(..) {
            let _ = fs::remove_file(&marker);
            if let Some(folder) = marker.parent().filter(|&folder| folder != env::temp_dir()) {
                let _ = fs::remove_dir(folder);
            }
        }
    }

    /// Warns of the first save that fails. For checkpoints rank 0 speaks, as all ranks are likely
    /// to fail alike; the others leave a line for the report.
    pub fn unsaved(&mut self, ending: Ending, folder: &Path, error: &io::Error) {
        let Identity { rank, world_size, meets_others, .. } = Identity::current();
        let is_routine = matches!(ending, Ending::Checkpoint | Ending::WaitingInFinalize);
        if is_routine && meets_others && rank != Rank(0) {
            return session::lock().warn(LOST_CHECKPOINTS);
        }
        if std::mem::replace(&mut self.has_warned, true) {
            return;
        }
        self.is_failure_known = true;
        if world_size == 1 || self.claim("unsaved", None).unwrap_or(rank == Rank(0)) {
            let folder = shown(folder);
            say(format_args!("warning: rank {rank} can't save its profile in {folder}: {error}"));
        }
    }
}
