//! The kernel's counts as parts of a profile.

use super::{
    figures::{KernelTimes, RankActivity},
    recording::{self, ActivityReading},
};
use crate::{
    measure::{
        measurement::{Measurement, Restart},
        series::{SLOTS, SlotWidth},
    },
    profile::{Checker, Parts, RankBin, Verdict, require},
    recorder::{
        Hooks,
        snapshot::{CounterRow, Extraction},
    },
    section::{Section, section_of_parts},
};

#[derive(Debug, Default)]
pub struct Activity;

impl Hooks for Activity {}

/// How MPI moves this rank's messages, as far as the kernel's counts of reads and writes can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transport {
    #[default]
    Uncounted,
    Sockets,
}

impl Measurement for Activity {
    type Reading = Option<ActivityReading>;
    /// `None` if it is not wanted.
    type Options = Option<Transport>;

    const SECTION: Option<Section> = section_of_parts!(
        b"KERN",
        Outside: Vec<(u16, KernelTimes)>,
        Bins: Option<RankActivity>,
        Nodes: Vec<(u16, KernelTimes)>,
    );

    fn restart(restart: Restart) {
        recording::restart(restart);
    }

    fn catch_up(clock_ns: u64) -> u64 {
        recording::read_if_due(clock_ns)
    }

    fn read(clock_ns: u64) -> Self::Reading {
        recording::read(clock_ns)
    }

    fn begin_stretch(clock_ns: u64) -> Self::Reading {
        recording::read(clock_ns)
    }

    fn end_stretch(begun: Self::Reading, clock_ns: u64) -> Self::Reading {
        Some(recording::read(clock_ns)?.since(&begun?))
    }

    fn extract(
        reading: &Self::Reading,
        transport: &Self::Options,
        _: &[CounterRow],
        into: &mut Extraction,
    ) {
        let Some((reading, transport)) = reading.as_ref().zip(*transport) else { return };
        let counts_sockets = transport == Transport::Sockets;
        *into.builder.facts.activity_mut() =
            Some(RankActivity { counts_sockets, ..reading.rank.clone() });
        for &(path, times) in reading.paths.values() {
            into.add_to_path(path, vec![(into.builder.bin(), times)]);
        }
    }

    fn check(checker: &mut Checker) -> Verdict {
        let fits = |RankActivity { over_time, .. }: &RankActivity| {
            (SlotWidth::NARROWEST..=SlotWidth::WIDEST).contains(&over_time.width)
                && over_time.slots.len() <= SLOTS
        };
        require(
            checker.profile.bins.iter().filter_map(RankBin::activity).all(fits)
                && checker.profile.path_parts().all(|parts| checker.bins_fit(parts.kernel_times())),
            "its times in the kernel are malformed",
        )
    }
}

impl Parts {
    /// Of a path's own time outside MPI, ascending by bin index.
    pub fn kernel_times(&self) -> &[(u16, KernelTimes)] {
        self.list()
    }

    pub fn kernel_times_mut(&mut self) -> &mut Vec<(u16, KernelTimes)> {
        self.entry()
    }
}

impl RankBin {
    /// `None` if it was not measured.
    pub fn activity(&self) -> Option<&RankActivity> {
        self.parts.get::<Option<RankActivity>>()?.as_ref()
    }

    pub fn activity_mut(&mut self) -> &mut Option<RankActivity> {
        self.parts.entry()
    }
}
