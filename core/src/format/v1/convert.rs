//! Version 1's types, into today's.

use super::types as v1;
use crate::{
    function::MpiFunction,
    histogram::Histogram,
    label::Label,
    profile::{
        CommunicatorId, CommunicatorState, Ending, Flow, IdleMethod, KnownFigures, Link, Node,
        Notes, OpenCall, OpenRegion, Profile, Rank, RankBin, RankSet, RankState, RunInfo,
        SizeClass, SizeRow, Spread, Sums, ThreadState, Warning,
    },
    reduction::WithRank,
    section::MALFORMED,
};

type Converted<T> = Result<T, &'static str>;

#[inline]
pub fn read(payload: &[u8]) -> Converted<Profile> {
    // postcard reserves room for a list only if that many bytes are left to read.
    let Ok((old, [])) = postcard::take_from_bytes::<v1::Profile>(payload) else {
        return Err(MALFORMED);
    };
    // Its writer kept both in order, and inserting in any other would take quadratic time.
    let mut notes = Notes::default();
    for (text, first_rank, ranks) in old.warnings {
        let warning = Warning { first_rank: Rank(first_rank), ranks };
        notes.warnings.try_append(text, warning).map_or(Ok(()), |_| Err(MALFORMED))?;
    }
    for (key, rank, value) in old.keys {
        notes.keys.try_append(key, (Rank(rank), value)).map_or(Ok(()), |_| Err(MALFORMED))?;
    }
    let flow = |[count, bytes]: [u64; 2]| Flow { count, bytes };
    let link = |(from, to, sent, got)| Link { from, to, sent: flow(sent), received: flow(got) };
    Ok(Profile {
        run: run(old.run),
        world_size: old.world_size,
        expected_ranks: old.expected_ranks,
        ranks: RankSet::from_ranges(old.ranks),
        ended_normally: old.ended_normally,
        idle_method: match old.idle_method {
            v1::IdleMethod::Estimated => IdleMethod::Estimated,
            v1::IdleMethod::Synchronised => IdleMethod::Synchronised,
        },
        notes,
        wall: spread(old.wall),
        measured: spread(old.measured),
        compute: spread(old.compute),
        bins: old.bins.into_iter().map(bin).collect(),
        nodes: each(old.nodes, node)?,
        flat: each(old.flat, |(name, total)| Ok((label(name)?, spread(total))))?,
        links: old.links.into_iter().map(link).collect(),
        states: each(old.states, state)?,
        ..Profile::default()
    })
}

#[inline]
fn each<T, U>(old: Vec<T>, convert: impl Fn(T) -> Converted<U>) -> Converted<Vec<U>> {
    old.into_iter().map(convert).collect()
}

#[inline]
fn run(old: v1::RunInfo) -> RunInfo {
    RunInfo {
        id: old.id,
        started_unix_ms: old.started_unix_ms,
        program: old.program,
        arguments: old.arguments,
        mpi_library: old.mpi_library,
        clock: old.clock,
        build: old.build,
        job_id: old.job_id,
        profiler_version: old.profiler_version,
        level: old.level,
        event_cost_ns: old.event_cost_ns,
        init_ns: old.init_ns,
    }
}

#[inline]
fn spread((ranks, sum, sum_of_squares, min, max): v1::Spread) -> Spread {
    let [min, max] = [min, max].map(|(value, rank)| WithRank { value, rank });
    Spread { ranks, sum, sum_of_squares, min, max }
}

#[inline]
fn sums<N>(old: v1::Sums<N>) -> Sums<N> {
    let [calls, total_ns, main_ns, startup_ns, idle_ns, bytes_in, bytes_out, came_last] = old;
    Sums { calls, total_ns, main_ns, startup_ns, idle_ns, bytes_in, bytes_out, came_last }
}

#[inline]
fn bin(old: v1::RankBin) -> RankBin {
    RankBin {
        index: old.index,
        ranks: old.ranks,
        first_rank: Rank(old.first_rank),
        host: old.host,
        cpus: old.cpus,
        starved_percent: old.starved_percent,
        threads: old.threads,
        wall_ns: old.wall_ns,
        measured_ns: old.measured_ns,
        mpi_ns: old.mpi_ns,
        ..RankBin::default()
    }
}

#[inline]
fn function(id: u16) -> Converted<MpiFunction> {
    MpiFunction::from_id(id).ok_or(MALFORMED)
}

#[inline]
fn label(old: v1::Label) -> Converted<Label> {
    Ok(match old {
        v1::Label::Region(name, origin) => Label::Region { name, origin },
        v1::Label::Function(id) => Label::Function(function(id)?),
        v1::Label::PhaseBarrier(phase) => Label::PhaseBarrier(phase),
        v1::Label::Overflow => Label::Overflow,
    })
}

#[inline]
fn node(old: v1::Node) -> Converted<Node> {
    let ([bytes_in, bytes_out, idle], (min, max, encoded)) = (old.known, old.durations);
    let size = |(class, messages, calls, bytes, total_ns, min_ns)| SizeRow {
        class: SizeClass(class),
        messages,
        calls,
        bytes,
        total_ns,
        min_ns,
    };
    Ok(Node {
        source: None,
        parts: Default::default(),
        depth: old.depth,
        label: label(old.label)?,
        known: KnownFigures { bytes_in, bytes_out, idle },
        sums: sums(old.sums),
        durations: Histogram::from_v2(min, max, encoded)?,
        sizes: old.sizes.into_iter().map(size).collect(),
        total: spread(old.total),
        main: spread(old.main),
        compute: spread(old.compute),
        own: spread(old.own),
        bins: old.bins.into_iter().map(|(index, of_bin)| (index, sums(of_bin))).collect(),
    })
}

#[inline]
fn state(old: v1::RankState) -> Converted<RankState> {
    let communicator = |(id, members, collectives)| CommunicatorState {
        id: CommunicatorId(id),
        members: RankSet::from_ranges(members),
        collectives,
    };
    Ok(RankState {
        rank: Rank(old.rank),
        ending: match old.ending {
            v1::Ending::Finished => Ending::Finished,
            v1::Ending::Checkpoint => Ending::Checkpoint,
            v1::Ending::WaitingInFinalize => Ending::WaitingInFinalize,
            v1::Ending::Panic => Ending::Panic,
            v1::Ending::Abort => Ending::Abort,
            v1::Ending::Exit => Ending::Exit,
            v1::Ending::Terminated => Ending::Terminated,
        },
        detail: old.detail,
        process_id: old.process_id,
        saved_unix_ms: old.saved_unix_ms,
        checkpoint_ms: old.checkpoint_ms,
        stall_check_ms: None,
        quiet_ns: old.quiet_ns,
        threads: each(old.threads, thread)?,
        communicators: old.communicators.into_iter().map(communicator).collect(),
    })
}

#[inline]
fn thread(old: v1::ThreadState) -> Converted<ThreadState> {
    let region = |(name, elapsed_ns)| Ok(OpenRegion { label: label(name)?, elapsed_ns });
    Ok(ThreadState {
        number: old.number,
        regions: each(old.regions, region)?,
        call: old.call.map(call).transpose()?,
    })
}

#[inline]
fn call(old: v1::OpenCall) -> Converted<OpenCall> {
    Ok(OpenCall {
        function: function(old.function)?.into(),
        elapsed_ns: old.elapsed_ns,
        communicator: old.communicator.map(CommunicatorId),
        peer: old.peer.map(Rank),
        tag: old.tag,
        sequence: old.sequence,
    })
}
