//! Histograms of durations in hdrhistogram's layout, kept sparse and with exact extremes.

mod dense;
mod hdr;
pub mod layout;
mod sparse;
mod v2;

pub use dense::for_each_set_bit;
pub use hdr::QuantileScratch;
pub use sparse::{Histogram, HistogramBuilder};
