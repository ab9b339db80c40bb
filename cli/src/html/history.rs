//! The page of a history.

use std::io::{self, Write};

use serde::Serialize;

use super::layout::{PageLayout, assets};
use crate::history::{BenchmarkSeries, History, Point};

#[derive(Serialize)]
struct HistoryData<'a> {
    warnings: &'a [String],
    series: Vec<DrawnSeries<'a>>,
}

#[derive(Serialize)]
struct DrawnSeries<'a> {
    #[serde(flatten)]
    series: &'a BenchmarkSeries,
    figure: &'static str,
    is_time: bool,
    least_span: f64,
    without_steps: &'static str,
    /// One for each point.
    dates: Vec<String>,
}

pub fn write<'a>(history: &'a History, out: &mut dyn Write) -> io::Result<()> {
    let drawn = |series: &'a BenchmarkSeries| DrawnSeries {
        series,
        figure: series.metric.name(),
        is_time: series.metric.is_time(),
        least_span: series.least_span(),
        without_steps: series.without_steps(),
        dates: series.points.iter().map(Point::date).collect(),
    };
    let data = HistoryData {
        warnings: &history.warnings,
        series: history.series.iter().map(drawn).collect(),
    };
    PageLayout { body: assets!("history.html"), script: assets!("history.js") }.write(&data, out)
}
