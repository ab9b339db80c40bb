//! Puts changes into words.

use super::{
    cause,
    launch::Sides,
    result::{Change, Regression, Verdict},
};
use crate::launches::Metric;

/// Of a fraction, without its unit, and with a decimal only below 10%.
pub fn percentage(fraction: f64, signed: bool) -> String {
    let percent = 100.0 * fraction;
    let decimals = usize::from(percent.abs() < 9.95);
    match signed {
        _ if percent > 1e6 => "over 1000000".into(),
        true if percent.abs() < 0.05 => "+0.0".into(),
        true => format!("{percent:+.decimals$}"),
        false => format!("{percent:.decimals$}"),
    }
}

/// `+0.3 to +2.1%`. `None` for an interval so wide that it tells nothing.
pub fn interval(change: &Change) -> Option<String> {
    let [low, high] = change.interval?;
    let is_telling = change.verdict != Verdict::Inconclusive || 1.0 + high <= 3.0 * (1.0 + low);
    is_telling.then(|| format!("{} to {}%", percentage(low, true), percentage(high, true)))
}

/// On the time of the whole. `doubt` is the evidence of a changed machine.
pub fn summary(name: &str, changes: &[Change], doubt: Option<&str>) -> String {
    let Some(whole) = Change::headline(changes) else {
        return format!("the time of {name} is not compared");
    };
    let subject = format!("the {} of {name}", whole.figure());
    let change = percentage(whole.change.unwrap_or(0.0), true);
    match (whole.verdict, interval(whole), doubt) {
        (Verdict::Worse | Verdict::Better, ..) => format!("{name} is {}", speed(whole)),
        (.., Some(evidence)) => {
            format!("{subject} is inconclusive: {change}%, but the machine has changed: {evidence}")
        }
        (Verdict::Inconclusive, Some(interval), _) => format!(
            "{subject} is inconclusive: {change}% ({interval}); more launches would narrow that"
        ),
        (_, Some(interval), _) => {
            format!("{subject} is within its threshold: {change}% ({interval})")
        }
        _ if whole.interval.is_some() => {
            format!("{subject} is inconclusive: {change}%, from launches that scatter widely")
        }
        _ => format!("{subject} is inconclusive: {change}%, from too few launches"),
    }
}

/// Why a benchmark has no count of instructions.
pub fn uncounted_work(child_process: &str) -> String {
    format!("it has {child_process} do work, whose instructions can't be counted; gate it on time")
}

/// `14% slower by its median (11 to 17%)`.
fn speed(change: &Change) -> String {
    let (estimate, [low, high]) =
        (change.change.unwrap_or(0.0), change.interval.unwrap_or_default());
    let (word, figures) = match change.verdict {
        Verdict::Better => ("faster", [-estimate, -high, -low]),
        _ => ("slower", [estimate, low, high]),
    };
    let [estimate, low, high] = figures.map(|figure| percentage(figure, false));
    format!("{estimate}% {word} by its {} ({low} to {high}%)", change.figure())
}

/// `from 80.0 to 410 µs`.
pub fn from_to(metric: Metric, values: [f64; 2]) -> String {
    let [base, new] = values.map(|figure| metric.show(figure));
    let unit = new.rfind(' ').map_or("", |space| &new[space..]);
    format!("from {} to {new}", base.strip_suffix(unit).unwrap_or(&base))
}

/// One entry for each count that grew, and one for each cause of a slowdown.
pub fn regressions(name: &str, sides: &Sides, changes: &[Change]) -> Vec<Regression> {
    let mut found: Vec<Regression> = Vec::new();
    let worse = changes.iter().filter(|change| change.verdict == Verdict::Worse);
    let (mut slower, grown): (Vec<_>, Vec<_>) = worse.partition(|change| change.metric.is_time());
    // Waiting follows from slow work elsewhere, so it is told last.
    let paths = sides.paths();
    slower
        .sort_by_key(|change| paths.get(&change.path).is_some_and(|path| path.function.is_some()));
    for change in slower {
        let cause = cause::find(sides, change);
        let culprit = cause.unwrap_or(&change.path);
        let is_told = |told: &Regression| {
            told.path == change.path
                || told.cause.as_ref().is_some_and(|path| path.starts_with(culprit))
        };
        if !found.iter().any(is_told) {
            let (path, metric) = (change.path.clone(), change.metric);
            let text = slowdown(name, sides, change, cause);
            found.push(Regression { path, metric, cause: cause.cloned(), text });
        }
    }
    for change in grown {
        // Bytes that grew with the calls are the same news.
        let is_told = |told: &Regression| told.metric == Metric::Calls && told.path == change.path;
        if !found.iter().any(is_told) {
            let (path, metric) = (change.path.clone(), change.metric);
            let values = from_to(metric, [change.base, change.new]);
            if metric == Metric::PeakMemory {
                let text = format!("the peak memory of {name} went {values} on its largest rank");
                found.push(Regression { cause: None, path, metric, text });
                continue;
            }
            let per = if sides.new[0].median.is_some() { " an iteration" } else { "" };
            let text =
                format!("{}: {} went {values}{per}, over all ranks", path.join("/"), metric.name());
            found.push(Regression { cause: Some(path.clone()), path, metric, text });
        }
    }
    found
}

fn slowdown(name: &str, sides: &Sides, change: &Change, cause: Option<&Vec<String>>) -> String {
    let subject = if change.path.is_empty() { name.into() } else { change.path.join("/") };
    let lead = format!("{subject} is {}", speed(change));
    let went =
        |metric: Metric, values| format!("{} went {}", metric.name(), from_to(metric, values));
    match cause.filter(|&cause| *cause != change.path) {
        None => format!("{lead}: its {}", went(change.metric, [change.base, change.new])),
        Some(cause) => match cause::telling_figure(sides, cause, change) {
            Some((metric, values)) => {
                format!("{lead}: {}, whose {}", cause.join("/"), went(metric, values))
            }
            None => format!("{lead}: {}, which is new", cause.join("/")),
        },
    }
}
