//! Who or what loses the time, where, and what a cure would save.
//!
//! Findings are the largest rows of the table of blame that stand clear of the run's own `noise`. Only
//! then does each get a kind, from its `shape`, and last its `words`.

mod caveats;
mod finding;
mod growth;
mod leak;
mod memory;
mod noise;
mod shape;
mod words;

use mpiscope_core::profile::{Profile, sort_by_cost};

pub use finding::{Cause, Finding, FindingKind};
use growth::Growth;
use shape::Shape;

use crate::{
    blame::{Table, blame},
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
    diagnose(&Accounts::new(Job::new(profile))).findings
}

pub(crate) fn diagnose(accounts: &Accounts) -> Diagnosis {
    let (blamed, mut findings) = (blame(accounts), Vec::new());
    for Table { role, rows } in &blamed.tables {
        let shaped = rows.iter().filter_map(|row| Some((row, Shape::of(role, row)?)));
        let clear = shaped.filter(|(row, shape)| noise::stands_clear(role, row, shape.cost_ns));
        findings.extend(clear.map(|(row, shape)| words::of_loss(role, row, &shape)));
    }
    sort_by_cost(&mut findings, |finding| finding.cost_ns.into());
    let caveats = caveats::all(accounts, &blamed, &findings);

    // These cost no time, but may cost the job.
    let is_told = findings.iter().any(|finding| finding.kind == FindingKind::Slowdown);
    let growth = Growth::shared(&accounts.job).filter(|_| !is_told);
    let mut costless =
        Vec::from_iter(growth.map(|growth| words::of_growth(&accounts.job, &growth)));
    let leak = leak::fastest(&accounts.job);
    let uneven = blamed.tables.iter().filter_map(|table| memory::uneven(&table.role));
    let uneven = uneven.filter(|it| leak.as_ref().is_none_or(|leak| leak.rank != it.rank));
    costless.extend(uneven.take(1).map(|uneven| words::of_memory(&accounts.job, &uneven)));
    costless.extend(leak.map(|leak| words::of_leak(&accounts.job, &leak)));
    findings.truncate(MOST_FINDINGS - costless.len());
    findings.extend(costless);
    Diagnosis { findings, caveats }
}
