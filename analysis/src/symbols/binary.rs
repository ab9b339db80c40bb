//! The file of one module, if this machine has the very one that ran.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use addr2line::Loader;
use mpiscope_core::{
    memory,
    profile::{Address, Module, ModuleIdentity, Place, SourceLine},
};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use super::{
    library_frames::is_library,
    spelling::{bounded, function_name, is_rust},
};

#[derive(Clone)]
pub(super) struct Frame {
    pub place: Place,
    pub is_library: bool,
}

pub(super) enum Binary {
    Whole(Box<Loader>),
    /// For the language's own libraries, whose lines would take long to unpack and tell little.
    Functions(Box<ReadCache<File>>),
}

impl Binary {
    pub fn open(module: &Module) -> Option<Self> {
        candidates(module).into_iter().find_map(|path| {
            // Opening a pipe would wait for a writer.
            let facts = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
            let reader = ReadCache::new(File::open(&path).ok()?);
            object::File::parse(&reader)
                .ok()
                .filter(|file| is_usable(file, &facts, &module.identity))?;
            Some(match module.is_runtime() {
                true => Self::Functions(reader.into()),
                false => Self::Whole(Loader::new(path).ok()?.into()),
            })
        })
    }

    fn symbol(&self, offset: u64) -> Option<&str> {
        match self {
            Self::Whole(loader) => loader.find_symbol(offset),
            // Each name is a read of its own, so only those of this function are read.
            Self::Functions(reader) => {
                let file = object::File::parse(&**reader).ok()?;
                let holders = file.dynamic_symbols().chain(file.symbols()).filter(|symbol| {
                    offset.checked_sub(symbol.address()).is_some_and(|into| into < symbol.size())
                        && symbol.kind() == SymbolKind::Text
                });
                // Of a function's several names, the shortest is the one that people call.
                holders.filter_map(|symbol| symbol.name().ok()).min_by_key(|name| name.len())
            }
        }
    }

    /// The functions that hold the instruction: those that were inlined, and last the one that wasn't.
    pub fn frames(&self, address: &Address) -> Vec<Frame> {
        let mut found = Vec::new();
        if let Self::Whole(loader) = self
            && let Ok(mut frames) = loader.find_frames(address.offset)
        {
            while let Ok(Some(frame)) = frames.next() {
                let name = frame
                    .function
                    .and_then(|function| Some(function.raw_name().ok()?.into_owned()));
                let location = frame
                    .location
                    .and_then(|at| Some(SourceLine { file: bounded(at.file?), line: at.line? }));
                found.push((name, location));
            }
        }
        // Line tables alone give a function's name without its module or type.
        if let Some(symbol) = self.symbol(address.offset) {
            let source = found.pop().and_then(|(_, source)| source);
            found.push((Some(symbol.into()), source));
        }
        let frame = |(symbol, source): (Option<String>, Option<SourceLine>)| {
            let place = Place {
                function: symbol.as_ref().map(|symbol| function_name(symbol, source.as_ref())),
                address: source.is_none().then(|| address.clone()),
                source,
            };
            Frame {
                is_library: is_library(&place, symbol.is_some_and(|symbol| is_rust(&symbol))),
                place,
            }
        };
        found.into_iter().map(frame).collect()
    }
}

/// Separate files of debug information first. A binary may have been replaced while it ran, or
/// been copied here together with its profile.
fn candidates(module: &Module) -> Vec<PathBuf> {
    let path = Path::new(&*module.path);
    let mut paths = Vec::new();
    if let ModuleIdentity::BuildId(id) = &module.identity
        && let [first, rest @ ..] = &id[..]
    {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        paths.push(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug").into());
        paths.push(format!("{}.debug", module.path).into());
    }
    paths.extend([path.into(), "/proc/self/exe".into()]);
    paths.extend(path.file_name().map(PathBuf::from));
    paths
}

/// Whether it is that build, and there is memory to read it.
fn is_usable<'a>(
    file: &object::File<'a, &'a ReadCache<File>>,
    facts: &fs::Metadata,
    identity: &ModuleIdentity,
) -> bool {
    const LEAST_BYTES: u64 = 16 << 20;
    let is_same = match identity {
        ModuleIdentity::Unknown => false,
        ModuleIdentity::BuildId(id) => file.build_id() == Ok(Some(id)),
        ModuleIdentity::File { .. } => ModuleIdentity::of_file(facts) == *identity,
    };
    let unpacked = file.sections().filter_map(|section| section.compressed_file_range().ok());
    let needed = unpacked.fold(LEAST_BYTES.saturating_add(facts.len()), |sum, range| {
        sum.saturating_add(range.uncompressed_size)
    });
    is_same && needed.try_into().is_ok_and(memory::has_room)
}
