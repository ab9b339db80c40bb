//! A profile or a trace in the formats of other tools. `docs/formats.md` describes each.

pub mod caliper;
pub mod interval_log;
mod leaves;
pub mod otf2;
pub mod perfetto;
pub mod stacks;
