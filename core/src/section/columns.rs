//! A section as a list of columns, each of which saves one kind of value for all that hold one.

use super::codec::{Saved, SectionReader, SectionWriter};
use crate::profile::{Part, Parts, Profile, SectionTag};

/// A released section never changes. New data gets a new one.
#[derive(Clone, Copy)]
pub struct Section {
    pub(crate) tag: SectionTag,
    pub(crate) columns: &'static [Column],
}

#[derive(Clone, Copy)]
pub(crate) enum Column {
    /// Values of the profile's core. Every file has them, unless there is a test for their need.
    Fields {
        write: fn(&Profile, &mut SectionWriter),
        read: fn(&mut Profile, &mut SectionReader),
        is_needed: Option<fn(&Profile) -> bool>,
    },
    Part {
        holders: Holders,
        write: fn(&Parts, &mut SectionWriter),
        read: fn(&mut Parts, &mut SectionReader),
        is_needed: fn(&Parts) -> bool,
    },
}

/// Who has a value in a column.
#[derive(Clone, Copy)]
pub(crate) enum Holders {
    Run,
    /// What lies outside all paths.
    Outside,
    Bins,
    Nodes,
}

impl Holders {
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

impl Column {
    pub const fn of<T: Part + Saved>(holders: Holders) -> Self {
        Self::Part {
            holders,
            write: |parts, out| out.put(parts.get().unwrap_or(&T::default())),
            read: |parts, input| {
                let part: T = input.take();
                if part != T::default() {
                    *parts.entry() = part;
                }
            },
            is_needed: |parts| parts.get::<T>().is_some_and(|part| *part != T::default()),
        }
    }
}

impl Section {
    pub(crate) const fn new(tag: &[u8; 4], columns: &'static [Column]) -> Self {
        Self { tag: SectionTag(*tag), columns }
    }

    /// Whether every file has it.
    pub(crate) fn is_required(&self) -> bool {
        self.columns.iter().any(|column| matches!(column, Column::Fields { is_needed: None, .. }))
    }

    pub(crate) fn is_needed(&self, profile: &Profile) -> bool {
        self.columns.iter().any(|column| match *column {
            Column::Fields { is_needed, .. } => {
                is_needed.is_none_or(|is_needed| is_needed(profile))
            }
            Column::Part { holders, is_needed, .. } => {
                holders.of(profile).into_iter().any(is_needed)
            }
        })
    }

    pub(crate) fn write(&self, profile: &Profile, out: &mut SectionWriter) {
        for column in self.columns {
            match *column {
                Column::Fields { write, .. } => write(profile, out),
                Column::Part { holders, write, .. } => {
                    holders.of(profile).into_iter().for_each(|parts| write(parts, out))
                }
            }
        }
    }

    /// A column of bins or nodes needs those to have been read.
    pub(crate) fn read(&self, profile: &mut Profile, input: &mut SectionReader) {
        for column in self.columns {
            match *column {
                Column::Fields { read, .. } => read(profile, input),
                Column::Part { holders, read, .. } => {
                    holders.of_mut(profile).into_iter().for_each(|parts| read(parts, input))
                }
            }
        }
    }
}
