//! What a measurement can do. Each step has a default that does nothing.

use std::fmt::Debug;

use crate::{
    profile::{Checker, Profile, Verdict},
    recorder::{
        CallSnapshot, Hooks,
        counters::Attribute,
        snapshot::{CounterRow, Extraction},
        thread::ThreadRecord,
    },
    section::Section,
};

/// The recorder's attributes, and who has each.
pub(super) const SITE: Attribute = Attribute(0);
pub(super) const COMMUNICATOR: Attribute = Attribute(1);

/// The start of the run, or a reset. Times are on the clock.
#[derive(Clone, Copy, Debug)]
pub struct Restart {
    pub(crate) main: &'static ThreadRecord,
    /// A reset doesn't move it.
    pub(crate) run_start_ns: u64,
    pub(crate) clock_ns: u64,
}

/// The type itself is what the measurement keeps for each thread, and is told of the thread's
/// calls through [`Hooks`]. The steps here concern the whole process, in the order of their use.
#[allow(unused_variables)]
pub trait Measurement: Hooks + Debug {
    /// What it has gathered by the moment of a snapshot.
    type Reading: Debug + Default;
    /// What the maker of a profile tells it. With the default, it adds nothing that costs much.
    type Options: Debug + Default;

    /// The section that saves its parts.
    const SECTION: Option<Section> = None;

    /// For slow work that must not count as the run's.
    fn before_restart(main: &'static ThreadRecord) {}

    /// Forgets what it has gathered. The recorder has just done so.
    fn restart(restart: Restart) {}

    /// Does what is due, and says when on the clock more will be. The main thread calls it at its
    /// first start or end of a call after that, and any thread before a pause begins or ends.
    fn catch_up(clock_ns: u64) -> u64 {
        u64::MAX
    }

    fn before_pause_or_resume() {}

    /// Called by a thread that is about to give its record back.
    fn thread_ended(record: &'static ThreadRecord) {}

    /// All since the restart, for a snapshot of that.
    fn read(clock_ns: u64) -> Self::Reading {
        Self::Reading::default()
    }

    /// A stretch is a part of the run that is looked at alone. This gives what its end will need.
    fn begin_stretch(clock_ns: u64) -> Self::Reading {
        Self::Reading::default()
    }

    /// What it has gathered within the stretch.
    fn end_stretch(begun: Self::Reading, clock_ns: u64) -> Self::Reading {
        Self::Reading::default()
    }

    /// At least as many rows by place in the code as it would extract.
    fn places(reading: &Self::Reading, calls: &CallSnapshot) -> usize {
        0
    }

    /// Adds its parts to a rank's profile.
    fn extract(
        reading: &Self::Reading,
        options: &Self::Options,
        rows: &[CounterRow],
        into: &mut Extraction,
    ) {
    }

    /// Completes the profile of one rank.
    fn finish(profile: &mut Profile) {}

    /// Brings a profile back within its bounds, after others have been merged into it.
    fn merged(profile: &mut Profile) {}

    /// Checks all that its users rely on, for a profile from outside.
    fn check(checker: &mut Checker) -> Verdict {
        Ok(())
    }
}
