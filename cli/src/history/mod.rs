//! Benchmarks over many versions of a program.

mod series;
mod steps;
mod text;

pub use series::{BenchmarkSeries, History, Point, Version};
pub use text::text;
