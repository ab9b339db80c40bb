//! The findings that promise no time.

use mpiscope_core::measure::resident::MemoryLimit;

use super::names::{self, Words, in_path, moment};
use crate::{
    display::units::{bytes, duration},
    findings::{
        finding::{Cause, Finding, FindingKind},
        growth::Growth,
        leak::Leak,
        memory::UnevenMemory,
    },
    job::{Job, most},
    tuning::LEAST_BYTES,
};

pub fn of_growth(job: &Job, growth: &Growth) -> Finding {
    const MOST_NAMED: usize = 2;
    let [from_ns, to_ns] =
        [growth.slots.start, growth.slots.end].map(|slot| slot as f64 * job.slot_ns());
    let [first, last] = [growth.first_ns, growth.last_ns].map(duration);
    let mut evidence =
        vec![format!("It grows from {first} to {last}, {}.", moment(job, from_ns, to_ns))];
    for &(path, factor) in growth.beside.iter().take(MOST_NAMED) {
        evidence
            .push(format!("The time {} grows {factor:.1} times beside it.", in_path(job, path)));
    }
    let grown = most(
        job.means(job.profile.parts_of(growth.path).usage(), |usage| usage.grown_bytes as f64),
    );
    evidence.extend(
        (grown >= LEAST_BYTES)
            .then(|| format!("A rank's peak memory rises by {} there.", bytes(grown))),
    );
    evidence.extend(
        (evidence.len() == 1).then(|| "Neither memory nor any other path grows beside it.".into()),
    );
    let whose = if job.ranks > 1.0 { " on all ranks alike" } else { "" };
    let words = Words {
        headline: format!("the time for each step {} grows{whose}.", in_path(job, growth.path)),
        evidence,
        advice: "If the problem isn't meant to grow, look for data that piles up or fragments."
            .into(),
    };
    Finding {
        from_ns: Some(from_ns as u64),
        to_ns: Some((to_ns as u64).min(job.profile.wall.max.value)),
        ..words.into_finding(job, FindingKind::Slowdown, Cause::Work, growth.path)
    }
}

pub fn of_memory(job: &Job, uneven: &UnevenMemory) -> Finding {
    let [peak, others] = [uneven.peak_bytes, uneven.others_bytes].map(bytes);
    let whence = uneven.grown.map_or_else(
        || "No one region accounts for it.".into(),
        |(path, grown)| format!("{} of the difference came {}.", bytes(grown), in_path(job, path)),
    );
    let words = Words {
        headline: format!(
            "{} needs far more memory than the others.",
            names::rank(job, uneven.rank)
        ),
        evidence: vec![format!("Its peak is {peak}, against a mean of {others}."), whence],
        advice: "Spread that data over the ranks, or read and write it in pieces.".into(),
    };
    let path = uneven.grown.and_then(|(path, _)| path);
    Finding {
        rank: Some(uneven.rank.0),
        ..words.into_finding(job, FindingKind::UnevenMemory, Cause::Memory, path)
    }
}

pub fn of_leak(job: &Job, leak: &Leak) -> Finding {
    let Leak { rank, ref ranks, growth, path, runs_out } = *leak;
    let place = path.map(|path| format!(" {}", in_path(job, path))).unwrap_or_default();
    let to_ns = growth.to_ns.min(job.profile.wall.max.value as f64);
    let mut evidence = vec![format!(
        "It grows by {} a second, {}.",
        bytes(growth.bytes_per_s),
        moment(job, growth.from_ns, to_ns)
    )];
    evidence.extend((ranks.count() > 1).then(|| format!("That of ranks {ranks} grows too.")));
    evidence.extend(runs_out.map(|(limit, ns)| {
        let whose = if limit == MemoryLimit::Host { "host's memory" } else { "container's limit" };
        format!("At this rate, the {whose} would be used up {} later.", duration(ns))
    }));
    let advice = match path.flatten() {
        Some(node) if job.is_in_mpi(Some(node)) => {
            "Look for requests, datatypes or communicators that are never freed."
        }
        Some(_) => "Look there for data that is kept from step to step.",
        None => "Look for data that is kept from step to step. Regions would show where.",
    };
    let words = Words {
        headline: format!("the memory of {} keeps growing{place}.", names::rank(job, rank)),
        evidence,
        advice: advice.into(),
    };
    Finding {
        rank: Some(rank.0),
        from_ns: Some(growth.from_ns as u64),
        to_ns: Some(to_ns as u64),
        ..words.into_finding(job, FindingKind::GrowingMemory, Cause::Memory, path.flatten())
    }
}
