//! The section of places in the code: the sources of regions, and the rows of two measurements.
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
    section::{MALFORMED, Section, SectionReader, SectionWriter},
};

pub const SECTION: Section =
    Section { tag: SectionTag(*b"CODE"), write, read, is_needed: Some(is_needed) };

type RowsOf = (fn(&Parts) -> &[CodeRow], fn(&mut Parts) -> &mut Vec<CodeRow>);

/// Each path has these lists, after its source.
const ROWS: [RowsOf; 2] = [(Parts::sites, Parts::sites_mut), (Parts::samples, Parts::samples_mut)];

const UNKNOWN: u8 = 0;
const BUILD_ID: u8 = 1;
const FILE: u8 = 2;

fn is_needed(profile: &Profile) -> bool {
    let has_rows = |parts| ROWS.iter().any(|(rows, _)| !rows(parts).is_empty());
    profile.nodes.iter().any(|node| node.source.is_some()) || profile.path_parts().any(has_rows)
}

fn write(profile: &Profile, out: &mut SectionWriter) {
    let mut writer = CodeWriter {
        out,
        texts: FxHashMap::default(),
        modules: FxHashMap::default(),
        stacks: FxHashMap::default(),
    };
    let sources = [&None].into_iter().chain(profile.nodes.iter().map(|node| &node.source));
    for (source, parts) in sources.zip(profile.path_parts()) {
        writer.optional(source, CodeWriter::source);
        for rows in ROWS.map(|(rows, _)| rows(parts)) {
            writer.out.length(rows.len());
            rows.iter().for_each(|row| writer.row(row));
        }
    }
}

fn read(profile: &mut Profile, input: &mut SectionReader) {
    let mut reader =
        CodeReader { input, texts: Vec::new(), modules: Vec::new(), stacks: Vec::new() };
    let nodes = profile.nodes.iter_mut().map(|node| (&mut node.source, &mut node.parts));
    for (source, parts) in [(&mut None, &mut profile.outside)].into_iter().chain(nodes) {
        *source = reader.optional(CodeReader::source);
        for (_, rows_mut) in ROWS {
            let rows = reader.list(CodeReader::row);
            if !rows.is_empty() {
                *rows_mut(parts) = rows;
            }
        }
    }
}

/// Writes the value's number among those seen, and says whether the value has to follow.
fn is_new<T: Hash + Eq>(seen: &mut FxHashMap<T, usize>, value: T, out: &mut SectionWriter) -> bool {
    let next = seen.len();
    let number = *seen.entry(value).or_insert(next);
    out.length(number);
    number == next
}

struct CodeWriter<'a> {
    out: &'a mut SectionWriter,
    texts: FxHashMap<&'a str, usize>,
    modules: FxHashMap<&'a Module, usize>,
    stacks: FxHashMap<&'a Stack, usize>,
}

impl<'a> CodeWriter<'a> {
    fn optional<T>(&mut self, value: &'a Option<T>, write: fn(&mut Self, &'a T)) {
        self.out.put(&value.is_some());
        value.iter().for_each(|value| write(self, value));
    }

    fn text(&mut self, text: &'a Arc<str>) {
        if is_new(&mut self.texts, text, self.out) {
            self.out.bytes(text.as_bytes());
        }
    }

    fn source(&mut self, source: &'a SourceLine) {
        self.text(&source.file);
        self.out.put(&source.line);
    }

    fn address(&mut self, Address { offset, module }: &'a Address) {
        self.out.put(offset);
        if is_new(&mut self.modules, module, self.out) {
            self.text(&module.path);
            match &module.identity {
                ModuleIdentity::Unknown => self.out.put(&UNKNOWN),
                ModuleIdentity::BuildId(id) => self.out.put(&(BUILD_ID, id.clone())),
                &ModuleIdentity::File { bytes, modified_unix_ns } => {
                    self.out.put(&(FILE, (bytes, modified_unix_ns)))
                }
            }
        }
    }

    fn stack(&mut self, stack: &'a Stack) {
        if is_new(&mut self.stacks, stack, self.out) {
            self.out.length(stack.0.len());
            for place in stack.0.iter() {
                self.optional(&place.address, Self::address);
                self.optional(&place.function, Self::text);
                self.optional(&place.source, Self::source);
            }
        }
    }

    fn row(&mut self, row: &'a CodeRow) {
        self.stack(&row.stack);
        self.optional(&row.previous, |writer, call| {
            writer.out.put(&call.function);
            writer.stack(&call.stack);
        });
        self.out.put(&row.sizes);
        self.out.put(&row.bins);
    }
}

struct CodeReader<'a, 'b> {
    input: &'a mut SectionReader<'b>,
    texts: Vec<Arc<str>>,
    modules: Vec<Arc<Module>>,
    stacks: Vec<Stack>,
}

impl CodeReader<'_, '_> {
    fn optional<T>(&mut self, read: fn(&mut Self) -> T) -> Option<T> {
        self.input.take::<bool>().then(|| read(self))
    }

    fn list<T>(&mut self, read: fn(&mut Self) -> T) -> Vec<T> {
        (0..self.input.take::<u64>())
            .map_while(|_| self.input.fault.is_none().then(|| read(self)))
            .collect()
    }

    fn numbered<T: Clone + Default>(
        &mut self,
        known: fn(&mut Self) -> &mut Vec<T>,
        read: fn(&mut Self) -> T,
    ) -> T {
        let number = usize::try_from(self.input.take::<u64>()).unwrap_or(usize::MAX);
        if number == known(self).len() {
            let value = read(self);
            known(self).push(value);
        }
        known(self).get(number).cloned().unwrap_or_else(|| self.input.fail(MALFORMED))
    }

    fn text(&mut self) -> Arc<str> {
        self.numbered(
            |reader| &mut reader.texts,
            |reader| match reader.input.plain::<&str>() {
                text if text.len() <= SYMBOL_BYTES => text.into(),
                _ => reader.input.fail(MALFORMED),
            },
        )
    }

    fn source(&mut self) -> SourceLine {
        SourceLine { file: self.text(), line: self.input.take() }
    }

    fn module(&mut self) -> Arc<Module> {
        let (path, input) = (self.text(), &mut *self.input);
        let identity = match input.take() {
            UNKNOWN => ModuleIdentity::Unknown,
            BUILD_ID => ModuleIdentity::BuildId(input.take()),
            FILE => ModuleIdentity::File { bytes: input.take(), modified_unix_ns: input.take() },
            _ => input.fail(MALFORMED),
        };
        Arc::new(Module { path, identity })
    }

    fn place(&mut self) -> Place {
        Place {
            address: self.optional(|reader| Address {
                offset: reader.input.take(),
                module: reader.numbered(|reader| &mut reader.modules, Self::module),
            }),
            function: self.optional(Self::text),
            source: self.optional(Self::source),
        }
    }

    fn stack(&mut self) -> Stack {
        self.numbered(
            |reader| &mut reader.stacks,
            |reader| match reader.input.take::<u64>() {
                depth if depth > Stack::DEEPEST as u64 => reader.input.fail(MALFORMED),
                depth => Stack((0..depth).map(|_| reader.place()).collect()),
            },
        )
    }

    fn row(&mut self) -> CodeRow {
        CodeRow {
            stack: self.stack(),
            previous: self.optional(|reader| PreviousCall {
                function: reader.input.take(),
                stack: reader.stack(),
            }),
            sizes: self.input.take(),
            bins: self.input.take(),
        }
    }
}
