//! A history for a terminal: a line of bars for each benchmark, with its steps marked below.

use mpiscope_analysis::display::{
    table::{WIDTH, paragraph},
    units::plural,
};

use super::series::{BenchmarkSeries, History, Point};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn text(history: &History) -> String {
    let warnings = history.warnings.iter().map(|warning| paragraph("warning: ", warning));
    Vec::from_iter(history.series.iter().map(series).chain(warnings)).join("\n")
}

fn series(series: &BenchmarkSeries) -> String {
    let (Some(first), Some(last)) = (series.points.first(), series.points.last()) else {
        return String::new();
    };
    let told = |point: &Point| format!("{} in {}", series.metric.show(point.value), point.name);
    let versions = plural(series.points.len() as u64, "version");
    let (title, figure) = (&series.title, series.metric.name());
    let heading =
        format!("{title}: {figure} of {versions}, from {} to {}", told(first), told(last));
    let mut text = paragraph("", &heading);

    let [least, most] = series.range();
    let span = (most - least).max(series.least_span()).max(f64::MIN_POSITIVE);
    let bar =
        |point: &Point| BARS[((point.value - least) / span * 7.0).round() as usize % BARS.len()];
    let mark = |point: &Point| {
        point.steps.iter().map(|step| step.kind).min().map_or(' ', |kind| kind.sign())
    };
    for points in series.points.chunks(WIDTH - 2) {
        let lines = [points.iter().map(bar).collect::<String>(), points.iter().map(mark).collect()];
        let lines = lines.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty());
        text.extend(lines.map(|line| format!("  {line}\n")));
    }
    for (point, step) in series.steps() {
        let told = format!("{} ({}): {}", point.name, point.date(), step.text);
        text += &paragraph(&format!("  {} ", step.kind.sign()), &told);
    }
    if series.steps().next().is_none() {
        text += &paragraph("  ", series.without_steps());
    }
    text
}
