//! The order in which the fields of the profile's own types are saved. This, and not the types, is the format.

use std::ops::Range;

use litemap::LiteMap;

use super::codec::{MALFORMED, Saved, SectionReader, SectionWriter, field_order, variant_codes};
use crate::{
    function::{AnyFunction, MpiFunction},
    histogram::Histogram,
    label::Label,
    profile::{
        Blocks, CodeSums, CommunicatorId, CommunicatorState, Ending, Flow, IdleMethod,
        KnownFigures, Link, Node, Notes, OpenCall, OpenRegion, Rank, RankBin, RankSet, RankState,
        RunInfo, SizeClass, SizeRow, Spread, Sums, ThreadState, Warning,
    },
    reduction::WithRank,
};

field_order! {
    Rank { 0 },
    SizeClass { 0 },
    CommunicatorId { 0 },
    Range<u32> { start end },
    WithRank<u64> { value rank },
    Spread { ranks sum sum_of_squares min max },
    RunInfo {
        id started_unix_ms program arguments mpi_library clock build job_id profiler_version level
        event_cost_ns init_ns
    },
    Warning { first_rank ranks },
    Notes { warnings keys },
    RankBin { index ranks first_rank host cpus starved_percent threads wall_ns measured_ns mpi_ns } without parts,
    KnownFigures { bytes_in bytes_out idle },
    Sums<u64> { calls total_ns main_ns startup_ns idle_ns bytes_in bytes_out came_last },
    Sums<u128> { calls total_ns main_ns startup_ns idle_ns bytes_in bytes_out came_last },
    SizeRow { class messages calls bytes total_ns min_ns },
    Node { depth label known sums durations sizes total main compute own bins } without source parts,
    CodeSums { count ns main_ns idle_ns bytes_in bytes_out before_ns main_before_ns },
    Flow { count bytes },
    Link { from to sent received },
    Blocks { from to flow },
    OpenRegion { label elapsed_ns },
    OpenCall { function elapsed_ns communicator peer tag sequence },
    ThreadState { number regions call },
    CommunicatorState { id members collectives },
    RankState {
        rank ending detail process_id saved_unix_ms checkpoint_ms stall_check_ms quiet_ns threads
        communicators
    },
}

variant_codes! {
    IdleMethod { Estimated = 0, Synchronised = 1, Traced = 2 }
    Ending {
        Finished = 0, Checkpoint = 1, WaitingInFinalize = 2, Panic = 3, Abort = 4, Exit = 5,
        Terminated = 6, Signalled = 7, Crashed = 8, MpiError = 9
    }
}

impl Saved for RankSet {
    fn write(&self, out: &mut SectionWriter) {
        out.list(self.ranges());
    }

    fn read(input: &mut SectionReader) -> Self {
        Self::from_ranges(input.take())
    }
}

impl<V: Saved> Saved for LiteMap<String, V> {
    fn write(&self, out: &mut SectionWriter) {
        out.list(self.as_slice());
    }

    fn read(input: &mut SectionReader) -> Self {
        let entries: Vec<(String, V)> = input.take();
        match entries.is_sorted_by(|a, b| a.0 < b.0) {
            true => Self::from_sorted_store_unchecked(entries),
            false => input.fail("its notes are out of order"),
        }
    }
}

impl Saved for Histogram {
    fn write(&self, out: &mut SectionWriter) {
        out.put(&(self.min().unwrap_or(0), self.max().unwrap_or(0)));
        out.bytes(&self.to_v2());
    }

    fn read(input: &mut SectionReader) -> Self {
        let (min, max) = input.take();
        Self::from_v2(min, max, input.plain()).unwrap_or_else(|fault| input.fail(fault))
    }
}

/// Only its ID: the section of functions has the name.
impl Saved for AnyFunction {
    fn write(&self, out: &mut SectionWriter) {
        if let Err(place) = out.functions.binary_search_by_key(&self.id(), Self::id) {
            out.functions.insert(place, self.clone());
        }
        out.put(&self.id());
    }

    fn read(input: &mut SectionReader) -> Self {
        let id = input.take();
        let Ok(place) = input.functions.binary_search_by_key(&id, Self::id) else {
            input.fail::<()>("it uses a function that it doesn't name");
            return MpiFunction::ALL[0].into();
        };
        input.functions[place].clone()
    }
}

const REGION: u8 = 0;
const FUNCTION: u8 = 1;
const PHASE_BARRIER: u8 = 2;
const OVERFLOW: u8 = 3;

impl Saved for Label {
    fn write(&self, out: &mut SectionWriter) {
        match self {
            Self::Region { name, origin } => {
                out.put(&REGION);
                out.put(name);
                out.put(origin);
            }
            Self::Function(_) | Self::NewerFunction(_) => {
                out.put(&FUNCTION);
                self.any_function().iter().for_each(|function| out.put(function));
            }
            Self::PhaseBarrier(phase) => {
                out.put(&PHASE_BARRIER);
                out.put(phase);
            }
            Self::Overflow => out.put(&OVERFLOW),
        }
    }

    fn read(input: &mut SectionReader) -> Self {
        match input.take() {
            REGION => return Self::Region { name: input.take(), origin: input.take() },
            FUNCTION => return input.take::<AnyFunction>().into(),
            PHASE_BARRIER => return Self::PhaseBarrier(input.take()),
            OVERFLOW => {}
            _ => input.fail(MALFORMED),
        }
        Self::Overflow
    }
}
