//! What to do after reading the findings.

use crate::{
    findings::{Finding, FindingKind},
    summary::Summary,
};

/// The summary's hints, and then the step that would tell most, unless a hint or a caveat names one.
pub(super) fn next_steps(summary: &Summary) -> Vec<String> {
    let stacks = summary.why_unsampled.map(|why| {
        format!("there are no call stacks, as {why}; run with MPISCOPE_SAMPLE=on to take them by a timer's signal")
    });
    summary.hints.iter().cloned().chain(stacks).chain(step(summary)).collect()
}

fn step(summary: &Summary) -> Option<String> {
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
            Some(prediction(finding).unwrap_or_else(|| MEND.into()))
        }
        _ if !summary.hints.is_empty() => None,
        Some(finding) => Some(closer_look(summary, finding).into()),
        None => None,
    };
    let is_healthy = summary.caveats.is_empty() && summary.hints.is_empty();
    step.or_else(|| is_healthy.then(|| "to go faster, start with the largest shares below".into()))
}

const MEND: &str = "mend finding 1 and run again; `mpiscope diff` compares the two runs";

/// The change whose replay has given this finding its cost.
fn prediction(finding: &Finding) -> Option<String> {
    let quoted = |word: &String| match word.starts_with("--") {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    let change = Vec::from_iter(finding.what_if.iter().map(quoted)).join(" ");
    (!change.is_empty()).then(|| {
        format!("`mpiscope what-if` with `{change}` predicts what mending finding 1 would gain")
    })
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
