//! What to do after reading the findings.

use super::parts::DisplayPaths;
use crate::{
    findings::{Finding, FindingKind},
    summary::Summary,
};

/// The summary's hints, and then the step that would tell most, unless a hint or a caveat names one.
pub(super) fn next_steps(summary: &Summary, names: &DisplayPaths) -> Vec<String> {
    let stacks = summary.why_unsampled.map(|why| {
        format!("there are no call stacks, as {why}; run with MPISCOPE_SAMPLE=on to take them by a timer's signal")
    });
    summary.hints.iter().cloned().chain(stacks).chain(step(summary, names)).collect()
}

fn step(summary: &Summary, names: &DisplayPaths) -> Option<String> {
    if !summary.complete {
        let is_said = summary.caveats.iter().any(|caveat| caveat.contains("mpiscope stuck"));
        return (!is_said && summary.ranks > 1)
            .then(|| "`mpiscope stuck` shows where each rank was, and who waited for whom".into());
    }
    if summary.saved_trace.is_some() && summary.trace.is_none() {
        return Some(
            "`mpiscope report` reads the trace, and adds exact waits and the critical path".into(),
        );
    }
    let step = match summary.findings.first().filter(|finding| finding.cost_ns > 0) {
        Some(finding) if summary.trace.is_some() => {
            Some(prediction(finding, names).unwrap_or_else(|| MEND.into()))
        }
        _ if !summary.hints.is_empty() => None,
        Some(finding) => Some(closer_look(summary, finding).into()),
        None => None,
    };
    let is_healthy = summary.caveats.is_empty() && summary.hints.is_empty();
    step.or_else(|| is_healthy.then(|| "to go faster, start with the largest shares below".into()))
}

const MEND: &str = "mend finding 1 and run again; `mpiscope diff` compares the two runs";

/// The change that a replay of the trace can try for this finding.
fn prediction(finding: &Finding, names: &DisplayPaths) -> Option<String> {
    use FindingKind::*;
    let is_work = finding.path.last().is_none_or(|name| !name.starts_with("MPI_"));
    let place = names.of(&finding.path);
    let change = match finding.kind {
        // A slow rank is late in many regions, so the outermost one stands for them.
        SlowRank if is_work && !finding.path.is_empty() => {
            format!("--balance '{}'", names.of(&finding.path[..1]))
        }
        LoadImbalance | LateSender | MovingImbalance if is_work && finding.rank.is_some() => {
            format!("--balance '{place}'")
        }
        TinyMessages => "--ideal-network".into(),
        _ => return None,
    };
    Some(format!("`mpiscope what-if` with `{change}` predicts what mending finding 1 would gain"))
}

/// The measurement that this run lacks, and that would explain the finding.
fn closer_look(summary: &Summary, finding: &Finding) -> &'static str {
    use FindingKind::*;
    match finding.kind {
        LoadImbalance | SlowRank | Slowdown | Stall
            if summary.sampling.is_none() && summary.why_unsampled.is_none() =>
        {
            "run with MPISCOPE_SAMPLE=on to see the functions and lines behind finding 1"
        }
        Jitter if finding.rank.is_none() => {
            "run with MPISCOPE_TRACE=on to follow each wait back to its cause"
        }
        _ => MEND,
    }
}
