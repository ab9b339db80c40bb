//! A section, and the columns of parts that a measurement's section is made of.

use super::codec::{Saved, SectionReader, SectionWriter};
use crate::profile::{Part, Parts, Profile, SectionTag};

/// A released section never changes. New data gets a new one.
#[derive(Clone, Copy)]
pub struct Section {
    pub(crate) tag: SectionTag,
    pub(crate) write: fn(&Profile, &mut SectionWriter),
    pub(crate) read: fn(&mut Profile, &mut SectionReader),
    /// For a section that a file may lack.
    pub(crate) is_needed: Option<fn(&Profile) -> bool>,
}

/// A section of columns, each of which saves one type of part for all its [`Holders`] in turn.
/// A file lacks it if all those parts are empty.
macro_rules! section_of_parts {
    ($tag:literal, $($holders:ident: $part:ty),+ $(,)?) => {{
        use $crate::section::{Holders, Section};
        Some(Section {
            tag: $crate::profile::SectionTag(*$tag),
            write: |profile, out| { $(Holders::$holders.write::<$part>(profile, out);)+ },
            read: |profile, input| { $(Holders::$holders.read::<$part>(profile, input);)+ },
            is_needed: Some(|profile| $(Holders::$holders.have::<$part>(profile))||+),
        })
    }};
}
pub(crate) use section_of_parts;

#[derive(Clone, Copy)]
pub(crate) enum Holders {
    Run,
    /// What lies outside all paths.
    Outside,
    Bins,
    Nodes,
}

impl Holders {
    pub fn have<T: Part>(self, profile: &Profile) -> bool {
        self.of(profile).into_iter().filter_map(Parts::get::<T>).any(|part| *part != T::default())
    }

    pub fn write<T: Part + Saved>(self, profile: &Profile, out: &mut SectionWriter) {
        for parts in self.of(profile) {
            out.put(parts.get().unwrap_or(&T::default()));
        }
    }

    /// The bins and nodes must have been read.
    pub fn read<T: Part + Saved>(self, profile: &mut Profile, input: &mut SectionReader) {
        for parts in self.of_mut(profile) {
            let part: T = input.take();
            if part != T::default() {
                *parts.entry() = part;
            }
        }
    }

    fn of(self, profile: &Profile) -> Vec<&Parts> {
        match self {
            Self::Run => vec![&profile.parts],
            Self::Outside => vec![&profile.outside],
            Self::Bins => profile.bins.iter().map(|bin| &bin.parts).collect(),
            Self::Nodes => profile.nodes.iter().map(|node| &node.parts).collect(),
        }
    }

    fn of_mut(self, profile: &mut Profile) -> Vec<&mut Parts> {
        match self {
            Self::Run => vec![&mut profile.parts],
            Self::Outside => vec![&mut profile.outside],
            Self::Bins => profile.bins.iter_mut().map(|bin| &mut bin.parts).collect(),
            Self::Nodes => profile.nodes.iter_mut().map(|node| &mut node.parts).collect(),
        }
    }
}
