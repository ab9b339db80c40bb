//! The section of places in the code: the sources of regions, and call sites. Older files have
//! samples here too, which are read as stacks.
//!
//! Texts, modules and stacks repeat, so each is saved as its number among those of its kind. The
//! first use of a number is followed by the value.

use std::{hash::Hash, sync::Arc};

use rustc_hash::FxHashMap;

use crate::{
    limits::SYMBOL_BYTES,
    profile::{
        Address, CodeRow, Module, ModuleIdentity, Parts, Place, PreviousCall, Profile, SectionTag,
        SourceLine, Stack,
    },
    section::{MALFORMED, Saved, Section, SectionReader, SectionWriter, field_order},
};

pub const SECTION: Section =
    Section { tag: SectionTag(*b"CODE"), write, read, is_needed: Some(is_needed) };

fn is_needed(profile: &Profile) -> bool {
    let has_rows = |parts: &Parts| !parts.sites().is_empty();
    profile.nodes.iter().any(|node| node.source.is_some()) || profile.path_parts().any(has_rows)
}

fn write(profile: &Profile, out: &mut SectionWriter) {
    let sources = [&None].into_iter().chain(profile.nodes.iter().map(|node| &node.source));
    for (source, parts) in sources.zip(profile.path_parts()) {
        out.put(source);
        out.list(parts.sites());
        out.list::<CodeRow>(&[]);
    }
}

fn read(profile: &mut Profile, input: &mut SectionReader) {
    let nodes = profile.nodes.iter_mut().map(|node| (&mut node.source, &mut node.parts));
    for (source, parts) in [(&mut None, &mut profile.outside)].into_iter().chain(nodes) {
        *source = input.take();
        let sites: Vec<CodeRow> = input.take();
        if !sites.is_empty() {
            *parts.sites_mut() = sites;
        }
        input.take::<Vec<CodeRow>>().into_iter().for_each(|row| parts.add_sample_row(row));
    }
}

field_order! {
    SourceLine { file line },
    Module { path identity },
    Address { offset module },
    Place { address function source },
    PreviousCall { function stack },
    CodeRow { stack previous sizes bins },
}

/// Writes the value's number among those seen, and says whether the value has to follow.
fn is_new<T: Hash + Eq + Clone>(
    out: &mut SectionWriter,
    seen: fn(&mut SectionWriter) -> &mut FxHashMap<T, usize>,
    value: &T,
) -> bool {
    let next = seen(out).len();
    let number = *seen(out).entry(value.clone()).or_insert(next);
    out.length(number);
    number == next
}

/// Reads a value's number among those seen, and then the value itself if it is new.
fn numbered<'a, T: Clone + Default>(
    input: &mut SectionReader<'a>,
    seen: for<'b> fn(&'b mut SectionReader<'a>) -> &'b mut Vec<T>,
    read: impl FnOnce(&mut SectionReader<'a>) -> T,
) -> T {
    let number = usize::try_from(input.take::<u64>()).unwrap_or(usize::MAX);
    if number == seen(input).len() {
        let value = read(input);
        seen(input).push(value);
    }
    seen(input).get(number).cloned().unwrap_or_else(|| input.fail(MALFORMED))
}

impl Saved for Arc<str> {
    fn write(&self, out: &mut SectionWriter) {
        if is_new(out, |out| &mut out.texts, self) {
            out.bytes(self.as_bytes());
        }
    }

    fn read(input: &mut SectionReader) -> Self {
        let text = |input: &mut SectionReader| match input.plain::<&str>() {
            text if text.len() <= SYMBOL_BYTES => text.into(),
            _ => input.fail(MALFORMED),
        };
        numbered(input, |input| &mut input.texts, text)
    }
}

impl Saved for Arc<Module> {
    fn write(&self, out: &mut SectionWriter) {
        if is_new(out, |out| &mut out.modules, self) {
            out.put::<Module>(self);
        }
    }

    fn read(input: &mut SectionReader) -> Self {
        numbered(input, |input| &mut input.modules, |input| Arc::new(input.take()))
    }
}

impl Saved for Stack {
    fn write(&self, out: &mut SectionWriter) {
        if is_new(out, |out| &mut out.stacks, self) {
            out.list(&self.0);
        }
    }

    fn read(input: &mut SectionReader) -> Self {
        let stack = |input: &mut SectionReader| match input.take::<u64>() {
            depth if depth > Self::DEEPEST as u64 => input.fail(MALFORMED),
            depth => Self((0..depth).map(|_| input.take()).collect()),
        };
        numbered(input, |input| &mut input.stacks, stack)
    }
}

const UNKNOWN: u8 = 0;
const BUILD_ID: u8 = 1;
const FILE: u8 = 2;

impl Saved for ModuleIdentity {
    fn write(&self, out: &mut SectionWriter) {
        match self {
            Self::Unknown => out.put(&UNKNOWN),
            Self::BuildId(id) => out.put(&(BUILD_ID, id.clone())),
            &Self::File { bytes, modified_unix_ns } => out.put(&(FILE, (bytes, modified_unix_ns))),
        }
    }

    fn read(input: &mut SectionReader) -> Self {
        match input.take() {
            UNKNOWN => Self::Unknown,
            BUILD_ID => Self::BuildId(input.take()),
            FILE => Self::File { bytes: input.take(), modified_unix_ns: input.take() },
            _ => input.fail(MALFORMED),
        }
    }
}
