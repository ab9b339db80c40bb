//! Each rank's last MPI calls, from the trace that it saved.

use std::collections::VecDeque;

use mpiscope_analysis::display::{
    table::{Table, paragraph},
    units::{self, plural},
};
use mpiscope_core::{
    function::MpiFunction,
    label::Label,
    measure::trace::{Event, Message, PathNumber, TraceHeader},
    profile::Rank,
};

use crate::trace::{RankFile, TraceFolder};

/// A megabyte from the newest end of each file. The whole of all files could take minutes.
const NEWEST_BLOCKS: usize = 256;
const MOST_EFFECTS: usize = 2;

/// How much to list.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub ranks: usize,
    /// Of each thread.
    pub calls: usize,
}

struct LastCall {
    /// The call's own path, or the one around a call that has none.
    path: PathNumber,
    untimed: Option<MpiFunction>,
    entry_ns: u64,
    exit_ns: Option<u64>,
    /// The first of the things that it did, and how many there were.
    effects: Vec<String>,
    all_effects: usize,
}

/// The `suspects` are the first to get a place.
pub fn last_calls(folder: &TraceFolder, suspects: &[Rank], extent: Extent) -> String {
    let mut files: Vec<_> = folder.files.iter().collect();
    files.sort_by_key(|(rank, _)| !suspects.contains(rank));
    let rest = files.split_off(extent.ranks.min(files.len())).len();
    files.sort();
    let headings = ["Last calls", "call", "what it did", "began", "took"];
    let (mut table, mut notes) = (Table::new(3, &headings), String::new());
    for entry @ (rank, _) in files {
        match folder.open(entry, NEWEST_BLOCKS) {
            Ok(file) => add_rank(&mut table, &file, extent.calls),
            Err(error) => {
                notes += &paragraph("", &format!("Can't use rank {rank}'s trace: {error}."))
            }
        }
    }
    if rest > 0 {
        notes += &format!("and {}; --all lists them\n", plural(rest as u64, "more rank"));
    }
    format!("\n{}{notes}Times count back from when each rank saved its trace.\n", table.render())
}

fn add_rank(table: &mut Table, file: &RankFile, most_calls: usize) {
    let header = &file.header;
    let time = |from_ns: u64, to_ns: u64| units::duration(to_ns.saturating_sub(from_ns) as f64);
    for (place, thread) in header.threads.iter().enumerate() {
        let mut who = match place {
            0 => format!("rank {}", header.rank),
            _ if thread.name.is_empty() => format!("rank {}, a worker", header.rank),
            _ => format!("rank {}, {}", header.rank, thread.name),
        };
        let calls = of_thread(file, place, most_calls);
        if calls.is_empty() && place == 0 {
            table.whole_row([&who, "none among its newest events"]);
        }
        for call in calls {
            let more = match call.all_effects - call.effects.len() {
                0 => String::new(),
                more => format!(", and {more} more"),
            };
            table.whole_row([
                std::mem::take(&mut who),
                name_of(header, &call),
                call.effects.join(", ") + &more,
                format!("-{}", time(call.entry_ns, header.end_ns)),
                call.exit_ns.map_or_else(|| "not ended".into(), |ns| time(call.entry_ns, ns)),
            ]);
        }
    }
}

/// The call, and the region that it is in.
fn name_of(header: &TraceHeader, call: &LastCall) -> String {
    let path = |number: u32| header.paths.get(number as usize).filter(|_| number > 0);
    let own = path(call.path.0);
    let labels = [own.and_then(|own| path(own.parent)), own].into_iter().flatten();
    let names =
        labels.skip(usize::from(call.untimed.is_some() && own.is_some_and(|it| it.parent > 0)));
    let names = names.map(|it| it.label.display_name(&it.label.name()));
    names.chain(call.untimed.map(|function| function.name().into())).collect::<Vec<_>>().join("/")
}

/// Oldest first.
fn of_thread(file: &RankFile, place: usize, most_calls: usize) -> VecDeque<LastCall> {
    let label = |PathNumber(number)| file.header.paths.get(number as usize).map(|it| &it.label);
    let (mut calls, mut current) = (VecDeque::<LastCall>::new(), PathNumber::ROOT);
    // The regions that have begun within the last call, and whether that has just ended.
    let (mut depth, mut has_just_ended) = (0_u64, false);
    for event in file.events(place) {
        let begun = match event {
            Event::Enter { path, ns, .. } => {
                (current, depth) = (path, depth + 1);
                label(path).is_some_and(Label::is_mpi).then_some((None, ns))
            }
            Event::EnterUntimed { function, ns } => Some((MpiFunction::from_id(function), ns)),
            Event::Leave { to, ns } => {
                let ended = calls.back_mut().filter(|call| depth == 0 && call.exit_ns.is_none());
                has_just_ended = ended.map(|call| call.exit_ns = Some(ns)).is_some();
                (current, depth) = (to, depth.saturating_sub(1));
                None
            }
            Event::Rested | Event::Neighbour { .. } => None,
            _ => {
                if let Some(call) = calls.back_mut().filter(|_| has_just_ended) {
                    call.all_effects += 1;
                    call.effects.extend(effect(event).filter(|_| call.all_effects <= MOST_EFFECTS));
                }
                None
            }
        };
        if let Some((untimed, entry_ns)) = begun {
            // An operation of the program's is listed by the calls that it makes.
            if calls.back().is_some_and(|call| call.exit_ns.is_none()) {
                calls.pop_back();
            }
            let effects = Vec::new();
            calls.push_back(LastCall {
                path: current,
                untimed,
                entry_ns,
                exit_ns: None,
                effects,
                all_effects: 0,
            });
            calls.drain(..calls.len().saturating_sub(most_calls));
            (depth, has_just_ended) = (0, false);
        }
    }
    calls
}

fn effect(event: Event) -> Option<String> {
    let message = |verb, way, Message { channel, bytes, .. }| {
        format!(
            "{verb} {} {way} {} (tag {})",
            units::bytes(bytes as f64),
            channel.peer,
            channel.tag
        )
    };
    Some(match event {
        Event::Send(it) => message("sent", "to", it),
        Event::Received(it) | Event::Claimed(it) => message("got", "from", it),
        Event::Probed(it) => message("saw", "from", it),
        Event::Collective(it) if it.series.is_some() => "joined its members".into(),
        Event::Collective(it) => format!("collective no. {}", it.sequence),
        Event::ReceivePosted(_) => "posted a receive".into(),
        Event::Completed(_) => "completed a request".into(),
        Event::Freed(_) | Event::FreedWildcard(_) => "freed an active receive".into(),
        Event::Resumed(_) | Event::PartitionArrived(_) => "went on with a message".into(),
        Event::Lock(_) => "synchronised a window".into(),
        Event::Enter { .. }
        | Event::EnterUntimed { .. }
        | Event::Leave { .. }
        | Event::Rested
        | Event::Neighbour { .. } => return None,
    })
}
