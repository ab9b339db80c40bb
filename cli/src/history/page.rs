//! A history as one page that needs no other file and runs no script.

use mpiscope_analysis::{compare::output::escape_html as escape, display::table::shorten};

use super::{
    series::{History, Point, Series},
    steps::StepKind,
};

/// The edges of the plot, within a drawing of 960 by 240.
const LEFT: f64 = 90.0;
const RIGHT: f64 = 910.0;
const TOP: f64 = 24.0;
const BOTTOM: f64 = 210.0;

const MOST_NAMES: usize = 8;

pub fn page(history: &History) -> String {
    let warnings =
        history.warnings.iter().map(|text| format!("<p class=\"unclear\">{}</p>\n", escape(text)));
    let body: String = warnings.chain(history.series.iter().map(section)).collect();
    format!("{}<body>\n<h1>History</h1>\n{body}</body>\n</html>\n", include_str!("head.html"))
}

fn class(kind: StepKind) -> &'static str {
    match kind {
        StepKind::Worse => "worse",
        StepKind::Better => "better",
        StepKind::Unclear => "unclear",
    }
}

fn section(series: &Series) -> String {
    let mut steps: String = series
        .steps()
        .map(|(point, step)| {
            let (class, sign, date) = (class(step.kind), step.kind.sign(), point.date());
            let [name, text] = [&point.name, &step.text].map(|text| escape(text));
            format!("<li><b class=\"{class}\">{sign} {name}</b> ({date}): {text}</li>\n")
        })
        .collect();
    if steps.is_empty() {
        steps = format!("<li>{}</li>\n", series.without_steps());
    }
    let heading = escape(&format!("{}: {}", series.title, series.metric.name()));
    format!(
        "<h2>{heading}</h2>\n<svg viewBox=\"0 0 960 240\" role=\"img\" aria-label=\"{heading}\">\n{}</svg>\n<ul>\n{steps}</ul>\n",
        Plot::of(series).drawing()
    )
}

struct Plot<'a> {
    series: &'a Series,
    /// The values at the bottom and at the top.
    range: [f64; 2],
}

impl<'a> Plot<'a> {
    fn of(series: &'a Series) -> Self {
        let [least, most] = series.range();
        let margin = ((most - least) / 5.0).max(series.least_span() / 2.0).max(1.0);
        Self { series, range: [(least - margin).max(0.0), most + margin] }
    }

    fn x(&self, index: usize) -> f64 {
        LEFT + (RIGHT - LEFT) * (index as f64 + 0.5) / self.series.points.len() as f64
    }

    /// A stray launch ends at the edge.
    fn y(&self, value: f64) -> f64 {
        let [low, high] = self.range;
        BOTTOM - (BOTTOM - TOP) * ((value - low) / (high - low)).clamp(0.0, 1.0)
    }

    fn drawing(&self) -> String {
        let [low, high] = self.range;
        let grid = (0..=3).map(|line| {
            let value = low + (high - low) * f64::from(line) / 3.0;
            let (y, label) = (self.y(value), self.series.metric.show(value));
            format!(
                "<line class=\"grid\" x1=\"{LEFT}\" x2=\"{RIGHT}\" y1=\"{y:.1}\" y2=\"{y:.1}\"/>\
                 <text x=\"{LEFT}\" y=\"{y:.1}\" dx=\"-6\" dy=\"4\" text-anchor=\"end\">{label}</text>\n"
            )
        });
        let points = || self.series.points.iter().enumerate();
        let corners: String = points()
            .map(|(index, point)| format!("{:.1},{:.1} ", self.x(index), self.y(point.value)))
            .collect();
        let line = format!("<polyline class=\"value\" points=\"{corners}\"/>\n");
        grid.chain([line]).chain(points().map(|(index, point)| self.point(index, point))).collect()
    }

    fn point(&self, index: usize, point: &Point) -> String {
        let (x, [y, low, high]) =
            (self.x(index), [point.value, point.least, point.most].map(|value| self.y(value)));
        let value = self.series.metric.show(point.value);
        let tip = escape(&format!(
            "{} ({}): {value}; launches: {}",
            point.name,
            point.date(),
            point.launches
        ));
        let mut drawn = format!(
            "<g class=\"value\"><title>{tip}</title>\
             <line class=\"scatter\" x1=\"{x:.1}\" x2=\"{x:.1}\" y1=\"{low:.1}\" y2=\"{high:.1}\"/>\
             <circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3.5\"/></g>\n"
        );
        if let Some(kind) = point.steps.iter().map(|step| step.kind).min() {
            drawn += &format!(
                "<g class=\"{}\"><line class=\"step\" x1=\"{x:.1}\" x2=\"{x:.1}\" y1=\"{TOP}\" y2=\"{BOTTOM}\"/>\
                 <text x=\"{x:.1}\" y=\"{TOP}\" dy=\"-6\" text-anchor=\"middle\">{}</text></g>\n",
                class(kind),
                kind.sign()
            );
        }
        if index.is_multiple_of(self.series.points.len().div_ceil(MOST_NAMES)) {
            let name = escape(&shorten(&point.name, 12));
            drawn += &format!(
                "<text x=\"{x:.1}\" y=\"{BOTTOM}\" dy=\"18\" text-anchor=\"middle\">{name}</text>\n"
            );
        }
        drawn
    }
}
