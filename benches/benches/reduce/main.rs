//! The final reduce of 2^10 to 2^20 simulated ranks, through the real encode, decode and merge.
//!
//! The reduce is a binomial tree: in round k, rank 0 takes in the 2^k ranks after its own 2^k.
//! All subtrees of a size do the same work at once, so rank 0's edges are the critical path, and
//! only they are timed. No network is involved. Fails if the root passes its memory budget.

mod heap;
mod simulated;

use std::{
    hint::black_box,
    process::ExitCode,
    time::{Duration, Instant},
};

use mpiscope_analysis::{
    display::{table::Table, units},
    report::{self, Length},
    summary::summarise,
};
use mpiscope_core::format;

use simulated::{Job, Traffic};

const BUDGET_BYTES: usize = 96 << 20;

#[derive(Default)]
struct Outcome {
    edge_bytes: Vec<usize>,
    critical_path: Duration,
    reduce_peak: usize,
    /// Also while the root saves the profile and writes the text report.
    peak: usize,
}

fn reduce(job: Job) -> Outcome {
    let mut outcome = Outcome::default();
    let before = heap::in_use();
    let mut root = job.rank(0);
    for ranks in (0..job.ranks.ilog2()).map(|round| 1 << round) {
        let sender = job.subtree_after(&root);
        assert_eq!(sender.ranks.count(), ranks);

        let start = Instant::now();
        let message = format::encode(&sender).unwrap();
        outcome.critical_path += start.elapsed();
        outcome.edge_bytes.push(message.len());
        drop(sender);
        let message = message.into_boxed_slice();

        heap::restart_peak();
        let start = Instant::now();
        let received = format::decode(&message).expect("a sender's profile is valid");
        // As a rank does.
        drop(message);
        root.merge(received).expect("subtrees hold different ranks");
        outcome.critical_path += start.elapsed();
        outcome.reduce_peak = outcome.reduce_peak.max(heap::peak() - before);
    }

    heap::restart_peak();
    black_box(format::encode(&root).unwrap());
    black_box(report::text(&summarise(&root), Length::default()));
    outcome.peak = outcome.reduce_peak.max(heap::peak() - before);
    job.check_totals(&root);
    outcome
}

fn main() -> ExitCode {
    if !mpiscope_benches::is_measuring() {
        return ExitCode::SUCCESS;
    }
    let headings =
        ["traffic", "ranks", "rounds", "first edge", "last edge", "critical path", "root's peak"];
    let mut table = Table::new(1, &headings);
    table.text("with report");
    let mut fits = true;
    for traffic in [Traffic::Halo, Traffic::Scattered] {
        for power in [10, 15, 20] {
            let Outcome { edge_bytes, critical_path, reduce_peak, peak } =
                reduce(Job { ranks: 1 << power, traffic });
            let bytes = |bytes: usize| units::bytes(bytes as f64);
            table.whole_row([
                format!("{traffic:?}").to_lowercase(),
                format!("2^{power}"),
                edge_bytes.len().to_string(),
                bytes(edge_bytes[0]),
                bytes(edge_bytes[edge_bytes.len() - 1]),
                units::duration(critical_path.as_nanos() as f64),
                bytes(reduce_peak),
                bytes(peak),
            ]);
            fits &= peak < BUDGET_BYTES;
        }
    }
    println!("Simulated ranks with {} paths each\n{}", simulated::PATHS, table.render());
    if !fits {
        eprintln!("the root needs more than {}", units::bytes(BUDGET_BYTES as f64));
    }
    ExitCode::from(u8::from(!fits))
}
