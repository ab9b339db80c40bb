//! The analysis, on constructed profiles. No clock is read.

mod causes;
mod healthy;
mod idle;
mod overheads;
mod simulation;
