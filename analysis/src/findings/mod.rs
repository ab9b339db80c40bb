//! Who or what loses the time, where, and what a cure would save.
//!
//! Findings are the largest rows of the table of blame that stand clear of the run's own `noise`. Only
//! then does each get a kind, from its `shape`, and last its `words`. With a trace, its `cure` is
//! replayed, and what that saves is its cost.

mod caveats;
mod cure;
mod finding;
mod growth;
mod leak;
mod memory;
mod noise;
mod shape;
mod words;

use mpiscope_core::profile::{Profile, sort_by_cost};

pub use cure::{Change, TracedBlame};
pub use finding::{Cause, Finding, FindingKind};
use growth::Growth;
use shape::Shape;

pub use crate::blame::{Roles, TracedPlace, TracedSite, TracedWaits};
use crate::{
    blame::{Blame, Role, Table, blame},
    breakdown::Accounts,
    job::Job,
};

const MOST_FINDINGS: usize = 5;

/// What was found, and what may have been missed.
pub(crate) struct Diagnosis {
    /// At most five, costliest first. A healthy run has none that promises a gain.
    pub findings: Vec<Finding>,
    /// Why the findings may not be the whole story.
    pub caveats: Vec<String>,
}

pub fn findings(profile: &Profile) -> Vec<Finding> {
    diagnose(&Accounts::new(Job::new(profile)), None).findings
}

/// A row that may become a finding.
struct Candidate<'a> {
    role: &'a Role<'a>,
    rows: &'a [Blame<'a>],
    row: &'a Blame<'a>,
    shape: Shape,
    /// The changes whose replay has given its cost.
    cure: Vec<Change>,
}

impl Candidate<'_> {
    fn stands_clear(&self, cost_ns: f64) -> bool {
        noise::stands_clear(self.role, self.row, cost_ns)
    }
}

/// Gives each candidate the cost that a replay of its cure shows. Where that is next to nothing though
/// the loss lies on the critical path, the cure has missed it, and the row keeps its cost.
fn replay_cures(candidates: &mut [Candidate], TracedBlame { waits, replay }: TracedBlame) {
    // A group's finding is of its own gain, which need not shorten the job.
    for it in candidates.iter_mut().filter(|it| it.row.is_awaited() && it.role.group.is_none()) {
        it.shape.cost_ns = it.shape.cost_ns.min(it.row.critical_ns(waits));
    }
    let cure_of = |it: &Candidate| {
        // An ideal network saves more than one finding's transfers, so it can't make a finding.
        let is_worth_it = it.row.late.is_some() || it.stands_clear(it.shape.cost_ns);
        if is_worth_it { cure::of(it.role, it.rows, it.row, &it.shape) } else { Vec::new() }
    };
    let cures = Vec::from_iter(candidates.iter().map(cure_of));
    let curable = || cures.iter().enumerate().filter(|(_, cure)| !cure.is_empty());
    let gains = replay(&Vec::from_iter(curable().map(|(_, cure)| &cure[..])));
    for ((at, cure), gain_ns) in curable().zip(gains) {
        let (it, Some(gain_ns)) = (&mut candidates[at], gain_ns.map(|ns| ns as f64)) else {
            continue;
        };
        if it.stands_clear(gain_ns) || it.row.critical_ns(waits) < it.row.cost_ns / 2.0 {
            (it.shape.cost_ns, it.cure) = (gain_ns, cure.clone());
        }
    }
}

pub(crate) fn diagnose(accounts: &Accounts, traced: Option<TracedBlame>) -> Diagnosis {
    let waits = traced.as_ref().map(|it| it.waits);
    let roles = waits.map_or_else(|| Roles::find(accounts), |it| it.roles.clone());
    let tables = blame(accounts, &roles, waits);
    let mut candidates = Vec::new();
    for Table { role, rows, .. } in &tables {
        let shaped = rows.iter().filter_map(|row| Some((row, Shape::of(role, row)?)));
        candidates.extend(shaped.map(|(row, shape)| Candidate {
            role,
            rows,
            row,
            shape,
            cure: Vec::new(),
        }));
    }
    if let Some(traced) = traced {
        replay_cures(&mut candidates, traced);
    }
    let clear = candidates.iter().filter(|it| it.stands_clear(it.shape.cost_ns));
    let mut findings =
        Vec::from_iter(clear.map(|Candidate { role, row, shape, cure, .. }| Finding {
            what_if: cure.iter().flat_map(Change::arguments).collect(),
            ..words::of_loss(role, row, shape)
        }));
    sort_by_cost(&mut findings, |finding| finding.cost_ns.into());
    let caveats = caveats::all(accounts, &roles, &tables, &findings);

    // These cost no time, but may cost the job.
    let is_told = findings.iter().any(|finding| finding.kind == FindingKind::Slowdown);
    let growth = Growth::shared(&accounts.job).filter(|_| !is_told);
    let mut costless =
        Vec::from_iter(growth.map(|growth| words::of_growth(&accounts.job, &growth)));
    let leak = leak::fastest(&accounts.job);
    let uneven = tables.iter().filter_map(|table| memory::uneven(&table.role));
    let uneven = uneven.filter(|it| leak.as_ref().is_none_or(|leak| leak.rank != it.rank));
    costless.extend(uneven.take(1).map(|uneven| words::of_memory(&accounts.job, &uneven)));
    costless.extend(leak.map(|leak| words::of_leak(&accounts.job, &leak)));
    findings.truncate(MOST_FINDINGS - costless.len());
    findings.extend(costless);
    Diagnosis { findings, caveats }
}
