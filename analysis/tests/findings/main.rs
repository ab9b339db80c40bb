//! The analysis, on constructed profiles. No clock is read.

mod causes;
mod generated;
mod groups;
mod healthy;
mod idle;
mod machine;
mod over_time;
mod overheads;
mod screen;
mod simulation;
mod stretches;
mod wording;
