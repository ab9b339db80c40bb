//! Time lost in the calls themselves, rather than to a late rank.

use mpiscope_core::{
    function::{FunctionClass, Role},
    profile::{Node, SizeClass},
};

use super::{
    finding::{Finding, FindingKind},
    job::{JobView, NEARLY_ALL},
    waits::{BRIEF_NS, MANY_CALLS, WaitSite, Waits},
};
use crate::{
    display::units::{self, duration},
    recording::RecordingCosts,
};

/// Up to 1 KiB, a message's time is mostly latency.
const TINY: SizeClass = SizeClass::of(1023);

/// The share of a short run that may go into such calls before they are worth a word.
const TOLERATED: f64 = 0.1;

fn main_share(node: &Node) -> f64 {
    node.sums.main_ns as f64 / node.sums.total_ns.max(1) as f64
}

/// Spinning for which no late rank was found.
pub fn busy_polling(job: &JobView, waits: &Waits) -> Vec<Finding> {
    let finding = |site: &WaitSite| {
        let node = site.node(job).filter(|_| site.is_spinning)?;
        job.matters(site.left_ns, job.drift_ns(TOLERATED, job.run_ns)).then_some(())?;
        let rank = job.sole_rank(&site.time);
        let text = format!(
            "busy polling{}: {} calls of {} cost a mean of {}; poll less often, or wait with a blocking call",
            rank.map_or_else(String::new, |rank| format!(" on {}", job.rank_name(rank))),
            units::count(node.sums.calls),
            job.path(site.at),
            job.cost(site.left_ns),
        );
        Some(job.finding(FindingKind::BusyPolling, (rank, site.at), site.left_ns, text))
    };
    waits.sites.iter().filter_map(finding).collect()
}

fn is_chatty(node: &Node) -> bool {
    let communicates = node.label.function().is_some_and(|function| {
        use FunctionClass::{Collective, OneSided, PointToPoint};
        matches!(function.class(), PointToPoint | Collective | OneSided)
            && function.role() != Role::Polling
    });
    let tiny = node.sizes.iter().filter(|row| row.class <= TINY);
    let tiny_calls: f64 = tiny.map(|row| row.calls.max(row.messages) as f64).sum();
    communicates
        && node.sums.calls >= MANY_CALLS * u128::from(node.total.ranks)
        && tiny_calls >= NEARLY_ALL * node.sums.calls as f64
}

/// One finding for both ends of all such messages, at the path that sends the most.
pub fn tiny_messages(job: &JobView, waits: &mut Waits) -> Option<Finding> {
    let chatty: Vec<(usize, &Node)> = job.nodes().filter(|(_, node)| is_chatty(node)).collect();
    let senders = chatty.iter().filter(|(_, node)| node.sums.bytes_out > 0);
    let &(at, sender) = senders.max_by_key(|(_, node)| node.sums.calls)?;

    let site_of = |index: usize| waits.sites.iter().position(|site| site.at == Some(index));
    let (mut cost_ns, mut claims) = (0.0, Vec::new());
    for &(index, node) in &chatty {
        let brief = node.durations.samples().take_while(|&(ns, _)| ns <= BRIEF_NS);
        let brief_ns = brief.map(|(ns, calls)| ns as f64 * calls as f64).sum::<f64>()
            * main_share(node)
            / job.ranks;
        let site = site_of(index);
        let claimed_ns = site.map_or(0.0, |at| waits.sites[at].time.mean - waits.sites[at].left_ns);
        let part_ns = brief_ns.min(node.sums.main_ns as f64 / job.ranks - claimed_ns).max(0.0);
        cost_ns += part_ns;
        claims.extend(site.map(|site| (site, part_ns)));
    }
    job.matters(cost_ns, job.drift_ns(TOLERATED, job.run_ns)).then_some(())?;
    for (site, part_ns) in claims {
        waits.sites[site].left_ns -= part_ns.min(waits.sites[site].left_ns);
    }

    let rank = job.sole_rank(&job.figure(sender, &|sums| sums.calls as f64));
    let text = format!(
        "many tiny messages{}: {} calls of {} send {} each; such messages cost a mean of {}; \
         send fewer and larger ones",
        rank.map_or_else(String::new, |rank| format!(" from {}", job.rank_name(rank))),
        units::count(sender.sums.calls),
        job.path(Some(at)),
        units::bytes(sender.sums.bytes_out as f64 / sender.sums.calls as f64),
        job.cost(cost_ns),
    );
    Some(job.finding(FindingKind::TinyMessages, (rank, Some(at)), cost_ns, text))
}

pub fn short_regions(job: &JobView) -> Vec<Finding> {
    let costs = RecordingCosts::new(job.profile);
    let finding = |(index, node): (usize, &Node)| {
        let cost_ns = costs.delay_of_path_ns(node) / job.ranks;
        let is_in_run = node.sums.startup_ns <= node.sums.run_ns();
        (!node.label.is_mpi() && is_in_run && job.matters(cost_ns, 0.0)).then_some(())?;
        let extra = node.parts.recording();
        let (times, what, remedy) = match u128::from(extra.entries) {
            entries if entries <= 2 * node.sums.calls => {
                (node.sums.calls, "calls", "give it a higher level, or annotate the loop around it")
            }
            entries if extra.on_workers > extra.on_main && node.sums.main_ns > 0 => (
                entries,
                "entries on worker threads",
                "enter the caller's span once for each chunk, as with rayon's `for_each_init`",
            ),
            entries => {
                (entries, "entries", "give it a higher level, or annotate the code that polls it")
            }
        };
        let text = format!(
            "{} is too short to measure: its {} {what} take {} each and recording one takes about {}, \
             which adds {}; {remedy}",
            job.path(Some(index)),
            units::count(times),
            duration(node.sums.total_ns as f64 / times as f64),
            duration(costs.of_path_ns(node) as f64 / times as f64),
            job.cost(cost_ns),
        );
        Some(job.finding(FindingKind::ShortRegion, (None, Some(index)), cost_ns, text))
    };
    job.nodes().filter_map(finding).collect()
}
