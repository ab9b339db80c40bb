//! The cases whose trouble shows only over time.

#[path = "../../../tests/src/bin/node/shapes.rs"]
pub mod programs;

use std::env;

use mpiscope_tests::{Job, number};
use serde_json::json;

pub struct Shape {
    pub name: &'static str,
    ranks: u64,
    /// That of the only finding, which must be in `solve/assemble`.
    kind: &'static str,
    names_rank: bool,
}

pub const SHAPES: &[Shape] = &[
    Shape { name: "moving-load", ranks: 2, kind: "moving_imbalance", names_rank: true },
    Shape { name: "growing-region", ranks: 2, kind: "slowdown", names_rank: false },
    Shape { name: "one-stall", ranks: 4, kind: "stall", names_rank: true },
    Shape { name: "random-delays", ranks: 4, kind: "jitter", names_rank: false },
];

impl Shape {
    /// Returns whether 19 launches in 20 were right.
    pub fn print_row(&self, launches: i32) -> bool {
        let (mut right, mut error_ns) = (0, None);
        for odd_rank in (0..launches as u64).map(|launch| launch % self.ranks) {
            let job = Job::new(env::current_exe().unwrap(), self.ranks)
                .args(["--shape", self.name, &odd_rank.to_string()])
                .run();
            let expected = [
                json!(self.kind),
                json!(["solve", "assemble"]),
                json!(self.names_rank.then_some(odd_rank)),
            ];
            match &crate::findings_beside_sleep(&job)[..] {
                [only] if ["kind", "path", "rank"].map(|field| only[field].clone()) == expected => {
                    right += 1;
                    if self.kind == "stall" {
                        let [from_ns, to_ns]: [u64; 2] =
                            serde_json::from_str(&job.file("longest")).unwrap();
                        let off_ns = number(only, "from_ns")
                            .abs_diff(from_ns)
                            .max(number(only, "to_ns").abs_diff(to_ns));
                        error_ns = error_ns.max(Some(off_ns));
                    }
                }
                found => eprintln!("{} with rank {odd_rank} found {found:?}", self.name),
            }
        }
        let passes = 20 * right >= 19 * launches;
        let error = error_ns.map(|ns| format!("{:.1} ms", ns as f64 / 1e6)).unwrap_or_default();
        println!(
            "| {} | {} | {right} of {launches} | {error} | {} |",
            self.name,
            self.ranks,
            if passes { "ok" } else { "MISSED" }
        );
        passes
    }
}

pub fn print_heading() {
    println!("\n| Case | Ranks | Right findings | Moment, worst error | |");
    println!("|---|--:|--:|--:|---|");
}
