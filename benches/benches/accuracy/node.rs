//! The cases about threads, cores, memory and groups of ranks.

#[path = "../../../tests/src/bin/node/cases.rs"]
pub mod programs;

use std::env;

use mpiscope_tests::{Job, Outcome, number};
use serde_json::{Value, json};

pub struct NodeCase {
    pub name: &'static str,
    ranks: u64,
    /// The kind and region of the finding that must be there, and words that it must have.
    finding: Option<(&'static str, &'static [&'static str], &'static str)>,
    /// Kinds that may be found beside it.
    also: &'static [&'static str],
}

pub const CASES: &[NodeCase] = &[
    NodeCase { name: "even-pool", ranks: 1, finding: None, also: &[] },
    NodeCase {
        name: "lopsided-pool",
        ranks: 1,
        finding: Some(("idle_cores", &["assemble"], "uneven among its threads")),
        also: &[],
    },
    NodeCase {
        name: "serial-stretch",
        ranks: 1,
        finding: Some(("idle_cores", &["factorise"], "works alone")),
        also: &[],
    },
    NodeCase {
        name: "bound-to-one-core",
        ranks: 1,
        finding: Some(("crowded_cores", &[], "4 threads are bound to 1 core")),
        also: &[],
    },
    NodeCase {
        name: "noisy-neighbour",
        ranks: 2,
        finding: Some(("crowded_cores", &[], "Another program")),
        also: &[],
    },
    // Filling the memory takes that rank time too.
    NodeCase {
        name: "uneven-memory",
        ranks: 2,
        finding: Some(("uneven_memory", &["read_mesh"], "")),
        also: &["load_imbalance"],
    },
    NodeCase {
        name: "two-groups",
        ranks: 4,
        finding: Some(("load_imbalance", &["assemble"], "Within")),
        also: &[],
    },
];

impl NodeCase {
    fn is_right(&self, job: &Outcome, odd_rank: u64) -> bool {
        let found: Vec<&Value> = crate::findings_beside_sleep(job)
            .into_iter()
            .filter(|finding| !self.also.iter().any(|&kind| finding["kind"] == kind))
            .collect();
        match (self.finding, &found[..]) {
            (Some((kind, path, words)), [only]) => {
                only["kind"] == kind
                    && only["path"] == json!(path)
                    && only["rank"] == odd_rank
                    && only["text"].as_str().unwrap().contains(words)
            }
            (expected, found) => expected.is_none() && found.is_empty(),
        }
    }

    /// Returns whether 19 launches in 20 were right, and the figures near those of the program.
    pub fn print_row(&self, launches: i32) -> bool {
        let (mut right, mut cores_error, mut memory_error) = (0, 0.0_f64, 0.0_f64);
        for odd_rank in (0..launches as u64).map(|launch| launch % self.ranks) {
            let job = Job::new(env::current_exe().unwrap(), self.ranks)
                .args(["--node-case", self.name, &odd_rank.to_string()])
                .run();
            match self.is_right(&job, odd_rank) {
                true => right += 1,
                false => eprintln!(
                    "{} with rank {odd_rank} found {}",
                    self.name,
                    job.report()["findings"]
                ),
            }
            let truths: Vec<Value> = (0..self.ranks)
                .map(|rank| serde_json::from_str(&job.file(&format!("truth.{rank}"))).unwrap())
                .collect();
            for (row, truth) in job.rows("per_rank").iter().zip(&truths) {
                memory_error = memory_error.max(
                    (number(row, "peak_memory_bytes") as f64
                        / number(truth, "resident_bytes") as f64
                        - 1.0)
                        .abs(),
                );
            }
            for (region, truth) in
                truths[0]["busy_cores"].as_object().unwrap().iter().filter(|_| self.ranks == 1)
            {
                cores_error = cores_error.max(
                    (job.path(region)["busy_cores"].as_f64().unwrap_or(0.0)
                        / truth.as_f64().unwrap()
                        - 1.0)
                        .abs(),
                );
            }
        }
        let passes = 20 * right >= 19 * launches && cores_error <= 0.1 && memory_error <= 0.05;
        let cores =
            if self.ranks == 1 { format!("{:.1}%", 100.0 * cores_error) } else { String::new() };
        println!(
            "| {} | {} | {right} of {launches} | {cores} | {:.1}% | {} |",
            self.name,
            self.ranks,
            100.0 * memory_error,
            if passes { "ok" } else { "MISSED" }
        );
        passes
    }
}

pub fn print_heading() {
    println!(
        "\n| Case | Ranks | Right findings | Busy cores, worst error | Peak memory, worst error | |"
    );
    println!("|---|--:|--:|--:|--:|---|");
}
