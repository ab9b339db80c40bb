//! Who makes the others wait, where, and what it costs.
//!
//! A run's time is split into `places` where ranks work and sites where they wait. A cause
//! must claim its cost from the waiting that was seen, and each wait can be claimed once. So uneven
//! work that holds nobody up is no finding, and no two findings stand for the same lost time.

mod between_calls;
mod collective_io;
mod finding;
mod gaps;
mod hot_spots;
mod imbalance;
mod jitter;
mod job;
mod late_work;
mod overheads;
mod places;
mod unexplained;
mod waits;

use std::cmp::Reverse;

use mpiscope_core::profile::Profile;

use job::JobView;
use waits::Waits;

pub use finding::{Finding, FindingKind};

const MOST_FINDINGS: usize = 5;

/// At most five causes of lost time, costliest first. A healthy run has none.
pub fn findings(profile: &Profile) -> Vec<Finding> {
    let job = JobView::new(profile);
    let mut places = places::all(&job);
    let gaps = gaps::all(&job);
    let mut waits = Waits::new(&job, &mut places);

    // The better the evidence for a kind of cause, the earlier it may claim the waiting.
    let mut found = imbalance::find(&job, &gaps, &mut places, &mut waits);
    found.extend(jitter::find(&job, &places, &mut waits));
    between_calls::find(&job, &gaps, &mut waits, &mut found);
    found.extend(overheads::busy_polling(&job, &waits));
    found.extend(overheads::tiny_messages(&job, &mut waits));
    found.extend(unexplained::find(&job, &places, &waits));
    found.extend(collective_io::find(&job));
    found.extend(overheads::short_regions(&job));

    found.sort_by_cached_key(|finding| Reverse(u128::from(finding.cost_ns)));
    found.truncate(MOST_FINDINGS);
    found
}
