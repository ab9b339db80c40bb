//! Benchmarks over many versions of a program.

mod series;
mod steps;
mod text;

pub use series::{History, Point, Series, Version};
pub use text::text;
