//! Predictions from a trace, against really making the change.

#[path = "../../../tests/src/bin/node/traced.rs"]
pub mod programs;

use std::env;

use mpiscope_benches::median;
use mpiscope_tests::{Job, number};

pub struct Change {
    pub program: &'static str,
    ranks: u64,
    flags: &'static str,
    /// The region that limits the run afterwards.
    limit: &'static str,
}

pub const CHANGES: &[Change] = &[
    Change { program: "even", ranks: 2, flags: "--scale assemble=0.5", limit: "assemble" },
    Change {
        program: "two-bottlenecks",
        ranks: 4,
        flags: "--scale assemble=0.25",
        limit: "smooth",
    },
    Change { program: "overlapped", ranks: 2, flags: "--scale log=0", limit: "assemble" },
    Change { program: "uneven", ranks: 4, flags: "--balance assemble", limit: "assemble" },
    Change { program: "pipeline", ranks: 3, flags: "--scale filter=0.2", limit: "write" },
    Change { program: "bulk", ranks: 2, flags: "--ideal-network", limit: "assemble" },
];

impl Change {
    /// Returns whether the median error is within 5%, and the limit always right.
    pub fn print_row(&self, launches: i32) -> bool {
        let job =
            |flag| Job::new(env::current_exe().unwrap(), self.ranks).args([flag, self.program]);
        let (mut times, mut right) = (Vec::new(), 0);
        for _ in 0..launches {
            let traced = job("--traced").env("MPISCOPE_TRACE", "on").run();
            let prediction = traced.ask(&format!("what-if {}", self.flags));
            let real_ns = number(job("--changed").run().report(), "wall_ns");
            let [before_ns, predicted_ns] =
                ["wall_ns", "predicted_wall_ns"].map(|it| number(&prediction, it));
            times.push([before_ns, predicted_ns, real_ns].map(|ns| ns as f64 / 1e6));
            right += i32::from(prediction["critical_path"][0]["path"][1] == self.limit);
        }
        let [before, predicted, real] = [0, 1, 2].map(|at| median(times.iter().map(|ms| ms[at])));
        let errors = times.iter().map(|[_, predicted, real]| 100.0 * (predicted / real - 1.0));
        let (error, worst) = (median(errors.clone()), errors.map(f64::abs).fold(0.0, f64::max));
        let passes = error.abs() <= 5.0 && right == launches;
        println!(
            "| {} | `{}` | {before:.0} ms | {predicted:.0} ms | {real:.0} ms | {error:+.1}% | {worst:.1}% | {right} of {launches} | {} |",
            self.program,
            self.flags,
            if passes { "ok" } else { "MISSED" }
        );
        passes
    }
}

pub fn print_heading() {
    println!(
        "\n| Program | Change | Before | Predicted | Real | Median error | Worst | Right limit | |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|---|");
}
