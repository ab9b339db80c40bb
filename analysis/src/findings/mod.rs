//! Who makes the others wait, where, and what it costs.
//!
//! A run's time is split into `places` where ranks work and sites where they wait. A cause
//! must claim its cost from the waiting that was seen, and each wait can be claimed once. So uneven
//! work that holds nobody up is no finding, and no two findings stand for the same lost time.

mod between_calls;
mod calls;
mod caveats;
mod collective_io;
mod crowded_cores;
mod finding;
mod gaps;
mod groups;
mod hot_spots;
mod idle_cores;
mod imbalance;
mod jitter;
mod job;
mod late_work;
mod lost_work;
mod memory;
mod moving_imbalance;
mod nested;
mod overheads;
mod places;
mod slowdown;
mod stall;
mod timeline;
mod unexplained;
mod waits;

use std::cmp::Reverse;

use job::JobView;
use mpiscope_core::profile::{Profile, Rank};
use waits::Waits;

use crate::sort::SharedSort;

pub use finding::{Finding, FindingKind};

const MOST_FINDINGS: usize = 5;

/// What was found, and what may have been missed.
pub struct Diagnosis {
    /// At most five, costliest first. A healthy run has none.
    pub findings: Vec<Finding>,
    /// Why the findings may not be the whole story.
    pub caveats: Vec<String>,
}

pub fn findings(profile: &Profile) -> Vec<Finding> {
    diagnose(profile).findings
}

pub fn diagnose(profile: &Profile) -> Diagnosis {
    let (job, groups) = (JobView::new(profile), groups::all(profile));
    let mut found = if groups.is_empty() { among_ranks(&job) } else { Vec::new() };
    for group in &groups {
        let part = group.part_of(profile);
        let has_slack =
            (part.compute.max.value as f64) < job::NEARLY_ALL * profile.compute.max.value as f64;
        for finding in among_ranks(&job.narrowed_to(&part)) {
            let proviso = if has_slack && finding.cost_ns > 0 {
                "; that is of this group's time, and another group takes longer"
            } else {
                ""
            };
            found.push(Finding {
                text: format!("within {group}, {}{proviso}", finding.text),
                ..finding
            });
        }
        // A rank on its own, such as a server, has only the others to be compared with.
        if group.ranks.count() == 1 && group.ranks.contains(Rank(profile.peak_memory().max.rank)) {
            found.extend(memory::find(&job));
        }
    }
    found.extend(overheads::short_regions(&job));
    found.sort_shared(|finding| Reverse(u128::from(finding.cost_ns)));
    let caveats = caveats::all(&job, &groups, &found);
    // It costs no time, but may cost the job.
    let of_memory = found.iter().find(|finding| finding.kind == FindingKind::UnevenMemory).cloned();
    found.retain(|finding| finding.kind != FindingKind::UnevenMemory);
    found.truncate(MOST_FINDINGS - usize::from(of_memory.is_some()));
    found.extend(of_memory);
    Diagnosis { findings: found, caveats }
}

fn among_ranks(job: &JobView) -> Vec<Finding> {
    let mut places = places::all(job);
    let gaps = gaps::all(job);
    let mut waits = Waits::new(job, &mut places);
    // The better the evidence for a kind of cause, the earlier it may claim the waiting.
    let mut found = Vec::from_iter(crowded_cores::find(job, &mut places, &mut waits));
    found.extend(idle_cores::find(job, &mut places, &mut waits));
    found.extend(stall::find(job, &gaps, &mut places, &mut waits));
    found.extend(moving_imbalance::find(job, &mut places, &mut waits));
    found.extend(slowdown::find(job, &mut places, &mut waits, &found));
    found.extend(imbalance::find(job, &gaps, &mut places, &mut waits));
    found.extend(jitter::find(job, &places, &mut waits));
    between_calls::find(job, &gaps, &mut waits, &mut found);
    nested::join(job, &mut found);
    found.extend(overheads::busy_polling(job, &waits));
    found.extend(overheads::tiny_messages(job, &mut waits));
    found.extend(unexplained::find(job, &places, &waits));
    found.extend(collective_io::find(job));
    found.extend(memory::find(job));
    found
}
