//! Benchmarks over many versions of a program.

mod page;
mod series;
mod steps;
mod text;

pub use page::page;
pub use series::{History, Version};
pub use text::text;
