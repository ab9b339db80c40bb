//! The page of a history.

use std::io::{self, Write};

use serde::Serialize;

use super::layout::{Layout, assets};
use crate::history::{History, Point, Series};

#[derive(Serialize)]
struct Data<'a> {
    warnings: &'a [String],
    series: Vec<DrawnSeries<'a>>,
}

#[derive(Serialize)]
struct DrawnSeries<'a> {
    #[serde(flatten)]
    series: &'a Series,
    figure: &'static str,
    is_time: bool,
    least_span: f64,
    without_steps: &'static str,
    /// One for each point.
    dates: Vec<String>,
}

pub fn write<'a>(history: &'a History, out: &mut dyn Write) -> io::Result<()> {
    let drawn = |series: &'a Series| DrawnSeries {
        series,
        figure: series.metric.name(),
        is_time: series.metric.is_time(),
        least_span: series.least_span(),
        without_steps: series.without_steps(),
        dates: series.points.iter().map(Point::date).collect(),
    };
    let data =
        Data { warnings: &history.warnings, series: history.series.iter().map(drawn).collect() };
    Layout { body: assets!("history.html"), script: assets!("history.js") }.write(&data, out)
}
