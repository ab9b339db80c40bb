//! The cases with a late rank again, without their annotations.

use mpiscope_tests::number;
use serde_json::Value;

use crate::{
    cases::{CASES, Call, Style},
    truth::CpuTimes,
};

const MOST_POINTS: f64 = 5.0;

pub fn print_heading() {
    println!(
        "\n| Without annotations | Rank and line | With sampling, the function too | Worst share, points off | |"
    );
    println!("|---|--:|--:|--:|---|");
}

/// Returns whether 19 launches in 20 are right, and every sampled share is near the truth.
pub fn print_row(index: usize, call: Call, launches: i32) -> bool {
    let case = &CASES[index];
    let (mut right, mut worst_points) = ([0, 0], 0.0_f64);
    for (late_rank, style) in (0..launches)
        .flat_map(|launch| [Style::Bare, Style::Sampled].map(|style| (launch % case.ranks, style)))
    {
        let (job, is_sampled) =
            (crate::job(index, style, late_rank).run(), style == Style::Sampled);
        let first = &job.report()["findings"][0];
        let is_in = |place: &Value, function: &str| {
            place["function"].as_str().is_some_and(|name| name.ends_with(function))
        };
        let is_right = first["rank"] == late_rank
            && first["site"]["line"] == call.line()
            && (!is_sampled || is_in(&first["hot_spot"], "::assemble"));
        right[usize::from(is_sampled)] += i32::from(is_right);
        if !is_right {
            eprintln!(
                "{} with rank {late_rank} late found {}",
                case.name,
                job.report()["findings"]
            );
        }
        let cpu_ns = |function: &str| {
            job.rows("hot_spots")
                .iter()
                .filter(|spot| function.is_empty() || is_in(spot, function))
                .map(|spot| number(spot, "cpu_ns"))
                .sum::<u64>() as f64
        };
        for (function, share) in ["::smooth", "::assemble"]
            .into_iter()
            .zip(CpuTimes::shares(job.folder(), case.ranks))
            .filter(|_| is_sampled)
        {
            worst_points =
                worst_points.max(100.0 * (cpu_ns(function) / cpu_ns("").max(1.0) - share).abs());
        }
    }
    let passes =
        right.iter().all(|right| 20 * right >= 19 * launches) && worst_points <= MOST_POINTS;
    let verdict = if passes { "ok" } else { "MISSED" };
    println!(
        "| {} | {} of {launches} | {} of {launches} | {worst_points:.1} | {verdict} |",
        case.name, right[0], right[1]
    );
    passes
}
