//! A profile or a trace in the formats of other tools. `docs/formats.md` describes each.

mod caliper;
mod interval_log;
mod leaves;
mod percent;
pub mod perfetto;
mod stacks;

use std::io::{self, Write};

use mpiscope_core::profile::Profile;

/// The formats that are written from a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Caliper,
    Folded,
    Svg,
    Hlog,
}

impl Export {
    pub fn write(self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Caliper => caliper::write(profile, out),
            Self::Folded => out.write_all(stacks::folded(profile, 1).as_bytes()),
            Self::Svg => stacks::flame_graph(profile, out),
            Self::Hlog => interval_log::write(profile, out),
        }
    }
}
