//! The environment's and the program's choices, and the value that holds.

use std::{ffi::OsString, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    choices::{Checkpoints, Choices, Destination, Mode, Sampling, Tracing, absolute},
    environment,
    functions::Functions,
};

const DEFAULT_DIRECTORY: &str = "mpiscope-out";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    environment: Choices,
    program: Choices,
    default_directory: OsString,
}

impl Settings {
    pub fn from_environment() -> Self {
        Self {
            environment: environment::read(|name| std::env::var_os(name)),
            program: Choices::default(),
            default_directory: absolute(DEFAULT_DIRECTORY.into()),
        }
    }

    fn chosen<'a, T: 'a>(&'a self, setting: impl Fn(&'a Choices) -> Option<T>) -> Option<T> {
        setting(&self.environment).or_else(|| setting(&self.program))
    }

    pub fn mode(&self) -> Mode {
        if cfg!(feature = "off") {
            Mode::Off
        } else {
            self.chosen(|choices| choices.mode).unwrap_or_default()
        }
    }

    pub fn level(&self) -> u8 {
        if self.mode() == Mode::Off { 0 } else { self.chosen(|choices| choices.level).unwrap_or(1) }
    }

    #[cfg(feature = "mpi")]
    pub fn sync(&self) -> bool {
        self.mode() == Mode::On && self.chosen(|choices| choices.sync).unwrap_or(false)
    }

    pub fn report(&self) -> Destination {
        self.chosen(|choices| choices.report.clone()).unwrap_or_default()
    }

    pub fn directory(&self) -> Option<PathBuf> {
        let chosen = self.chosen(|choices| choices.directory.as_ref().map(Option::as_ref));
        chosen.unwrap_or(Some(&self.default_directory)).map(PathBuf::from)
    }

    /// There are none without a folder for them.
    pub fn checkpoints(&self) -> Checkpoints {
        let chosen = self.chosen(|choices| choices.checkpoints).unwrap_or_default();
        if self.directory().is_some() { chosen } else { Checkpoints::Never }
    }

    /// How long a rank waits for the others in `MPI_Finalize` before it says so.
    #[cfg(feature = "mpi")]
    pub fn finalize_patience(&self) -> std::time::Duration {
        self.chosen(|choices| choices.finalize_patience)
            .unwrap_or(std::time::Duration::from_secs(30))
    }

    pub fn functions(&self) -> Functions {
        self.chosen(|choices| choices.functions.clone()).unwrap_or_default()
    }

    pub fn sites(&self) -> bool {
        self.chosen(|choices| choices.sites).unwrap_or(true)
    }

    /// A sample in a poll that is not timed would count as the caller's.
    pub fn times_all_polls(&self) -> bool {
        self.chosen(|choices| choices.times_all_polls).unwrap_or(false)
            || self.sampling() != Sampling::Off
    }

    pub fn sampling(&self) -> Sampling {
        self.chosen(|choices| choices.sampling)
            .filter(|_| self.mode() != Mode::Off)
            .unwrap_or_default()
    }

    pub fn tracing(&self) -> Tracing {
        self.chosen(|choices| choices.tracing)
            .filter(|_| self.mode() != Mode::Off)
            .unwrap_or_default()
    }

    pub fn complaints(&self) -> impl Iterator<Item = &String> {
        self.environment.complaints.iter().chain(&self.program.complaints)
    }

    /// Adds a builder's choices. Once the ranks have agreed, nothing that decides about a
    /// collective may change.
    pub fn choose(&mut self, mut new: Choices, is_agreed: bool) {
        let old = std::mem::take(&mut self.program);
        new.complaints.extend(old.complaints);
        if is_agreed {
            let mode = self.environment.mode.or(old.mode).unwrap_or_default();
            let mut refuse = |setting: &str, differs: bool| {
                if differs {
                    new.complaints.push(format!(
                        "the builder's `{setting}` is ignored, as the ranks agreed on theirs in MPI_Init; \
                         call `init()` or `layer()` before MPI starts"
                    ));
                }
            };
            let environment = &self.environment;
            refuse(
                "mode",
                environment.mode.is_none() && new.mode.take().is_some_and(|new| new != mode),
            );
            let tracing = new.tracing.take();
            refuse(
                "trace",
                environment.tracing.is_none()
                    && tracing.is_some_and(|new| new != old.tracing.unwrap_or_default()),
            );
            if mode != Mode::Local {
                let level = new.level.take();
                refuse(
                    "level",
                    environment.level.is_none()
                        && level.is_some_and(|new| new != old.level.unwrap_or(1)),
                );
                let sync = new.sync.take();
                refuse(
                    "sync",
                    environment.sync.is_none()
                        && sync.is_some_and(|new| new != old.sync.unwrap_or(false)),
                );
            }
        }
        self.program = Choices {
            mode: new.mode.or(old.mode),
            level: new.level.or(old.level),
            sync: new.sync.or(old.sync),
            report: new.report.or(old.report),
            directory: new.directory.or(old.directory),
            checkpoints: new.checkpoints.or(old.checkpoints),
            finalize_patience: new.finalize_patience.or(old.finalize_patience),
            functions: new.functions.or(old.functions),
            sites: new.sites.or(old.sites),
            times_all_polls: new.times_all_polls.or(old.times_all_polls),
            sampling: new.sampling.or(old.sampling),
            tracing: new.tracing.or(old.tracing),
            complaints: new.complaints,
        };
    }
}
