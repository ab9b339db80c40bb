//! A profile in the formats of other tools. `docs/formats.md` describes each.

mod caliper;
mod interval_log;
mod leaves;
mod percent;
mod stacks;

use std::io::{self, Write};

use mpiscope_core::profile::Profile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Export {
    /// Caliper's json-split, which Hatchet reads (.json)
    Caliper,
    /// Folded stacks, for flame graph tools and speedscope (.folded)
    Folded,
    /// A flame graph (.svg)
    Svg,
    /// HdrHistogram's interval log, with one histogram for each path (.hlog)
    Hlog,
}

impl Export {
    pub fn for_extension(extension: &str) -> Option<Self> {
        match extension {
            "json" => Some(Self::Caliper),
            _ => clap::ValueEnum::from_str(extension, true).ok(),
        }
    }

    pub fn write(self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Caliper => caliper::write(profile, out),
            Self::Folded => out.write_all(stacks::folded(profile, 1).as_bytes()),
            Self::Svg => stacks::flame_graph(profile, out),
            Self::Hlog => interval_log::write(profile, out),
        }
    }
}
