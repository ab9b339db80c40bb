//! Whose file it is and where it goes, copied so that no lock of the run is held during a write.

use std::path::PathBuf;

use mpiscope_core::profile::Rank;

use crate::state::{
    session,
    settings::{Checkpoints, Destination, Mode},
};

pub struct Identity {
    pub run_id: String,
    pub rank: Rank,
    pub world_size: u32,
    pub directory: Option<PathBuf>,
    pub checkpoints: Checkpoints,
    /// Whether the ranks will reduce their profiles at the end.
    pub meets_others: bool,
    pub is_quiet: bool,
}

impl Identity {
    pub fn current() -> Self {
        let session = session::lock();
        let has_met = session.world_size == 1 || session.run.mpi_library.is_some();
        Self {
            run_id: session.run.id.clone(),
            rank: session.rank,
            world_size: session.world_size,
            directory: session.settings.directory(),
            checkpoints: session.settings.checkpoints(),
            meets_others: has_met && session.settings.mode() != Mode::Local,
            is_quiet: session.settings.report() == Destination::None,
        }
    }
}
