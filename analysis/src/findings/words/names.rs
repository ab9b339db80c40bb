//! What sentences call ranks, paths and places.

use mpiscope_core::profile::{self, Rank, Stack};

use crate::{
    blame::{Role, Share, Site},
    code::{Place, Source},
    display::{
        functions::{brief, briefest},
        units::duration,
    },
    findings::finding::{Cause, Finding, FindingKind},
    job::{Job, Path},
};

/// Whole sentences. The headline starts in lower case, and never with a name of the user's.
pub struct Words {
    pub headline: String,
    pub evidence: Vec<String>,
    pub advice: String,
}

impl Words {
    /// It has no rank, no moment and no cost yet.
    pub fn into_finding(
        mut self,
        job: &Job,
        kind: FindingKind,
        cause: Cause,
        path: Path,
    ) -> Finding {
        self.headline[..1].make_ascii_uppercase();
        let (headline, evidence, advice) = (self.headline, self.evidence.join(" "), self.advice);
        Finding {
            kind,
            cause,
            rank: None,
            path: path.map(|node| job.tree.path(node)).unwrap_or_default(),
            source: path.and_then(|node| job.node(node).source.as_ref()).map(Source::of),
            site: None,
            hot_spot: None,
            from_ns: None,
            to_ns: None,
            cost_ns: 0,
            what_if: Vec::new(),
            text: format!("{headline} {evidence} {advice}"),
            headline,
            evidence,
            advice,
        }
    }
}

/// Such as `rank 3 (node07)`.
pub fn rank(job: &Job, rank: Rank) -> String {
    match job.profile.host_of(rank).filter(|host| !host.is_empty()) {
        Some(host) => format!("rank {rank} ({host})"),
        None => format!("rank {rank}"),
    }
}

/// One rank, or else all of them.
pub fn who(role: &Role, one: Option<Rank>) -> String {
    match one {
        Some(one) => rank(role.job, one),
        None if role.ranks() == 1.0 => rank(role.job, role.rank(0)),
        None => "every rank".into(),
    }
}

/// Such as `in solve/assemble at cg.rs:88`.
pub fn in_path(job: &Job, path: Path) -> String {
    let Some(node) = path else { return "outside all regions".into() };
    let source = job.node(node).source.as_ref().map(|source| format!(" at {source}"));
    format!("in {}{}", job.tree.display_path(node), source.unwrap_or_default())
}

/// Such as `in solve/MPI_Allreduce at cg.rs:88`.
pub fn in_call(job: &Job, call: usize, site: Option<Site>) -> String {
    let place = site.and_then(Site::place).map(|place| match place.file {
        Some(_) => place.position().unwrap_or_default(),
        None => place.briefly(),
    });
    format!(
        "in {}{}",
        job.tree.display_path(call),
        place.map_or_else(String::new, |it| format!(" at {it}"))
    )
}

/// Such as `in relax (cg.rs:50)`.
pub fn in_function(place: &Place) -> String {
    format!("in {}", Place { function: place.function.as_deref().map(briefest), ..place.clone() })
}

/// By its function where that is known.
pub fn in_place(job: &Job, place: &Share) -> String {
    place.function.as_ref().map_or_else(|| in_path(job, place.path), in_function)
}

/// Whether neither a region nor a function names the place of a loss, so that only a call site can.
pub fn is_nameless(path: Path, top: Option<&Share>) -> bool {
    path.is_none() && top.is_none_or(|place| place.function.is_none())
}

/// Such as `from 1.20 s to 2.20 s`.
pub fn moment(job: &Job, from_ns: f64, to_ns: f64) -> String {
    let from = if from_ns < 1.0 { "the start".into() } else { duration(from_ns) };
    format!("from {from} to {}", duration(to_ns.min(job.profile.wall.max.value as f64)))
}

pub fn percent(part: f64) -> String {
    format!("{:.0}%", 100.0 * part.min(1.0))
}

/// The stretch of a bin's work that ends at a site, as `between a.rs:88 (MPI_Waitall) and a.rs:120 (MPI_Allreduce), in relax`.
pub fn before(job: &Job, site: Site, bin: u16) -> String {
    let (row, name) = (site.row_of(bin), job.tree.name(site.call));
    let ending = &row.stack;
    let (span, depth) = match row.previous.as_ref().filter(|call| !call.stack.0.is_empty()) {
        None => (format!("before {}", call_in_words(ending, name, 0)), 0),
        Some(call) if call.stack.shown() == ending.shown() && call.function.name() == name => {
            (format!("between one call at {} and the next", call_in_words(ending, name, 1)), 0)
        }
        Some(call) => {
            let (from, to) = shared_function(&call.stack, ending).unwrap_or((0, 0));
            let start = call_in_words(&call.stack, call.function.name(), from);
            (format!("between {start} and {}", call_in_words(ending, name, to)), to)
        }
    };
    let function = ending.0[depth].function.as_ref();
    span + &function.map_or_else(String::new, |function| format!(", in {}", brief(function)))
}

/// The depths of the outermost function that both calls are made from, at different places.
fn shared_function(first: &Stack, second: &Stack) -> Option<(usize, usize)> {
    let (first, second) = (first.shown(), second.shown());
    // Calls whose callers differ were made in different passes through a helper.
    let shared = first.iter().rev().zip(second.iter().rev()).take_while(|(a, b)| a == b).count();
    second.iter().enumerate().rev().skip(shared).find_map(|(depth, place)| {
        let is_same_function = |other: &profile::Place| {
            other.function.is_some() && other.function == place.function && other != place
        };
        Some((first.iter().rposition(is_same_function)?, depth))
    })
}

/// With the caller at `depth`, unless that is the site itself. Without its line, a helper goes by its name.
fn call_in_words(stack: &Stack, function: &str, depth: usize) -> String {
    let position = |depth: usize| Place::of(stack.0.get(depth)?).position();
    let caller = position(depth).filter(|_| depth > 0);
    let helper = stack
        .0
        .first()
        .filter(|site| caller.is_some() && site.source.is_none())
        .and_then(|site| site.function.as_deref());
    let site = helper.map(brief).or_else(|| position(0)).unwrap_or_default();
    format!(
        "{site} ({function}{})",
        caller.map_or_else(String::new, |caller| format!(", from {caller}"))
    )
}
