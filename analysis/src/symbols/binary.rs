//! The file of one module, if this machine has the very one that ran.
//!
//! Every profiled program compiles this, and a general loader of debug information takes longer to
//! compile than rsmpi does. So this maps an ELF file, and hands its DWARF sections to addr2line.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use addr2line::{Context, gimli};
use elf::{ElfBytes, abi, endian::NativeEndian, note::Note, section::SectionHeader};
use memmap2::Mmap;
use mpiscope_core::{
    memory,
    profile::{Address, Module, ModuleIdentity, Place, SourceLine, sort_by_cost},
};
use typed_arena::Arena;

use super::{
    library_frames::is_library,
    spelling::{bounded, function_name, is_rust},
};

type Elf<'a> = ElfBytes<'a, NativeEndian>;
type DebugInfo<'a> = Context<gimli::EndianSlice<'a, gimli::NativeEndian>>;

#[derive(Clone)]
pub(super) struct SourceFrame {
    pub place: Place,
    pub is_library: bool,
}

/// Owns the bytes that [`Binary`]s borrow.
#[derive(Default)]
pub(super) struct Storage {
    files: Arena<Mmap>,
    unpacked: Arena<Vec<u8>>,
}

struct FunctionSymbol<'a> {
    address: u64,
    size: u64,
    name: &'a str,
}

pub(super) struct Binary<'a> {
    /// Descending by address.
    functions: Vec<FunctionSymbol<'a>>,
    /// `None` for the language's own libraries, whose lines would take long to unpack and tell little.
    debug_info: Option<DebugInfo<'a>>,
}

impl<'a> Binary<'a> {
    pub fn open(module: &Module, storage: &'a Storage) -> Option<Self> {
        let bytes = candidates(module).iter().find_map(|path| map(path, &module.identity))?;
        let file = Elf::minimal_parse(storage.files.alloc(bytes)).ok()?;
        let mut functions = Vec::new();
        for table in [file.dynamic_symbol_table(), file.symbol_table()] {
            let Ok(Some((symbols, names))) = table else { continue };
            for symbol in symbols {
                if matches!(symbol.st_symtype(), abi::STT_FUNC | abi::STT_GNU_IFUNC)
                    && symbol.st_size > 0
                    && let Ok(name) = names.get(symbol.st_name as usize)
                {
                    functions.push(FunctionSymbol {
                        address: symbol.st_value,
                        size: symbol.st_size,
                        name,
                    });
                }
            }
        }
        sort_by_cost(&mut functions, |function| u128::from(function.address));
        let debug_info = if module.is_runtime() { None } else { debug_info(&file, storage) };
        Some(Self { functions, debug_info })
    }

    fn symbol(&self, offset: u64) -> Option<&str> {
        let below = &self.functions[self.functions.partition_point(|it| it.address > offset)..];
        let nearest = below.iter().take_while(|it| it.address == below[0].address);
        let holders = nearest.filter(|it| offset - it.address < it.size);
        // Of a function's several names, the shortest is the one that people call.
        holders.map(|it| it.name).min_by_key(|name| name.len())
    }

    /// The functions that hold the instruction: those that were inlined, and last the one that wasn't.
    pub fn frames(&self, address: &Address) -> Vec<SourceFrame> {
        let mut found = Vec::new();
        if let Some(debug_info) = &self.debug_info
            && let Ok(mut frames) = debug_info.find_frames(address.offset).skip_all_loads()
        {
            while let Ok(Some(frame)) = frames.next() {
                let name = frame.function.and_then(|function| function.name.to_string().ok());
                let location = frame
                    .location
                    .and_then(|at| Some(SourceLine { file: bounded(at.file?), line: at.line? }));
                found.push((name, location));
            }
        }
        // Line tables alone give a function's name without its module or type.
        if let Some(symbol) = self.symbol(address.offset) {
            let source = found.pop().and_then(|(_, source)| source);
            found.push((Some(symbol), source));
        }
        let frame = |(symbol, source): (Option<&str>, Option<SourceLine>)| {
            let place = Place {
                function: symbol.map(|symbol| function_name(symbol, source.as_ref())),
                address: source.is_none().then(|| address.clone()),
                source,
            };
            SourceFrame { is_library: is_library(&place, symbol.is_some_and(is_rust)), place }
        };
        found.into_iter().map(frame).collect()
    }
}

fn map(path: &Path, identity: &ModuleIdentity) -> Option<Mmap> {
    // Opening a pipe would wait for a writer.
    let facts = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    // SAFETY: linkers replace a program's file with a new one, and don't write into it.
    let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let is_usable = is_usable(&Elf::minimal_parse(&bytes).ok()?, &facts, identity);
    is_usable.then_some(bytes)
}

fn debug_info<'a>(file: &Elf<'a>, storage: &'a Storage) -> Option<DebugInfo<'a>> {
    let dwarf = gimli::Dwarf::load(|id| {
        let bytes = section(file, id.name(), storage).ok_or(())?;
        Ok::<_, ()>(gimli::EndianSlice::new(bytes, gimli::NativeEndian::default()))
    })
    .ok()?;
    Context::from_dwarf(dwarf).ok()
}

/// Empty if the file has no such section, and `None` if it is damaged.
#[inline(never)]
fn section<'a>(file: &Elf<'a>, name: &str, storage: &'a Storage) -> Option<&'a [u8]> {
    let header = match file.section_header_by_name(name).ok()? {
        None => file.section_header_by_name(&format!(".z{}", &name[1..])).ok()?,
        found => found,
    };
    let Some(header) = header else { return Some(&[]) };
    let (data, compression) = section_data(file, &header)?;
    let Some(Compression { method, unpacked_bytes }) = compression else { return Some(data) };
    let unpacked = storage.unpacked.alloc(vec![0; unpacked_bytes.try_into().ok()?]);
    let length = match method {
        abi::ELFCOMPRESS_ZLIB => {
            let pieces = std::iter::once(data);
            miniz_oxide::inflate::decompress_slice_iter_to_slice(unpacked, pieces, true, false)
                .ok()?
        }
        abi::ELFCOMPRESS_ZSTD => ruzstd::FrameDecoder::new().decode_all(data, unpacked).ok()?,
        _ => return None,
    };
    Some(&unpacked[..length])
}

struct Compression {
    method: u32,
    unpacked_bytes: u64,
}

fn section_data<'a>(
    file: &Elf<'a>,
    header: &SectionHeader,
) -> Option<(&'a [u8], Option<Compression>)> {
    let (data, standard) = file.section_data(header).ok()?;
    // GNU's `.zdebug` sections have a header of their own.
    let gnu = data.strip_prefix(b"ZLIB\0").and_then(|_| data[4..].split_first_chunk());
    Some(match (standard, gnu) {
        (Some(it), _) => {
            (data, Some(Compression { method: it.ch_type, unpacked_bytes: it.ch_size }))
        }
        (None, Some((&size, rest))) => {
            let unpacked_bytes = u64::from_be_bytes(size);
            (rest, Some(Compression { method: abi::ELFCOMPRESS_ZLIB, unpacked_bytes }))
        }
        (None, None) => (data, None),
    })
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
fn is_usable(file: &Elf, facts: &fs::Metadata, identity: &ModuleIdentity) -> bool {
    const LEAST_BYTES: u64 = 16 << 20;
    let is_same = match identity {
        ModuleIdentity::Unknown => false,
        ModuleIdentity::BuildId(id) => build_id(file) == Some(id),
        ModuleIdentity::File { .. } => ModuleIdentity::of_file(facts) == *identity,
    };
    let mut needed = LEAST_BYTES;
    for header in file.section_headers().into_iter().flatten() {
        if let Some((_, Some(compression))) = section_data(file, &header) {
            needed = needed.saturating_add(compression.unpacked_bytes);
        }
    }
    is_same && needed.try_into().is_ok_and(memory::has_room)
}

fn build_id<'a>(file: &Elf<'a>) -> Option<&'a [u8]> {
    for header in file.section_headers()? {
        for note in file.section_data_as_notes(&header).into_iter().flatten() {
            if let Note::GnuBuildId(id) = note {
                return Some(id.0);
            }
        }
    }
    None
}
