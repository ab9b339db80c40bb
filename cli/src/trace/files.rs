//! Finds and reads the ranks' trace files. It allocates only for bytes that it has read.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    iter,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use mpiscope_analysis::runs::RunFiles;
use mpiscope_core::{
    limits::FRAMES,
    measure::trace::{self, BLOCK_WORDS, EXTENSION, Event, MAGIC, TraceHeader, VERSION},
    profile::Rank,
};
use rustc_hash::FxHashSet;

pub struct TraceFolder {
    pub path: PathBuf,
    /// `None` if the folder was named on its own, and so its first file tells.
    pub run_id: Option<String>,
    /// Ascending by rank. There is at least one.
    pub files: Vec<(Rank, PathBuf)>,
}

impl TraceFolder {
    /// The folder beside a saved run, if that run was traced.
    pub fn of_run(source: &RunFiles, run_id: &str) -> anyhow::Result<Option<Self>> {
        let directory = match source.path().file_name() {
            Some(_) => source.path().with_file_name(""),
            None => source.path().join(".."),
        };
        let folder = Self::at(&trace::folder(&directory, run_id))?;
        Ok(folder.map(|folder| Self { run_id: Some(run_id.into()), ..folder }))
    }

    /// `None` unless this is a folder with trace files.
    pub fn at(path: &Path) -> anyhow::Result<Option<Self>> {
        if !path.is_dir() {
            return Ok(None);
        }
        let failed = || format!("can't read {}", path.display());
        let mut files = Vec::new();
        for entry in fs::read_dir(path).with_context(failed)? {
            let file = entry.with_context(failed)?.path();
            files.extend(rank_of(&file).map(|rank| (rank, file)));
        }
        files.sort();
        files.dedup_by_key(|(rank, _)| *rank);
        Ok((!files.is_empty()).then(|| Self { path: path.into(), run_id: None, files }))
    }

    /// Opens one of `files`, if it is what its name and place say.
    pub fn open(
        &self,
        (rank, path): &(Rank, PathBuf),
        most_blocks: usize,
    ) -> anyhow::Result<RankFile> {
        let mut input = BufReader::with_capacity(1 << 16, File::open(path)?);
        let file = RankFile::read(&mut input, most_blocks)?;
        let TraceHeader { run_id, rank: own, .. } = &file.header;
        ensure!(
            self.run_id.as_ref().is_none_or(|id| id == run_id),
            "it is from another run, {run_id}"
        );
        ensure!(own == rank, "it holds the trace of rank {own}");
        Ok(file)
    }
}

fn rank_of(file: &Path) -> Option<Rank> {
    let name = file.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
    name.strip_prefix("rank-")?.strip_suffix('.')?.parse().ok().map(Rank)
}

/// What keeps a file from holding all that its rank had saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    Cut,
    Corrupt,
}

pub struct RankFile {
    /// Its paths form a tree of bounded depth, and it has a main thread.
    pub header: TraceHeader,
    pub damage: Option<Damage>,
    /// Ascending by thread and index.
    blocks: Vec<FileBlock>,
    words: Vec<u64>,
}

struct FileBlock {
    thread: u32,
    index: u64,
    words: Range<usize>,
}

/// The newest blocks of a thread that follow one another.
pub struct ThreadEvents<'a> {
    /// Whether they go back to the thread's first event.
    pub has_start: bool,
    /// Whether they go up to its last.
    pub has_end: bool,
    blocks: &'a [FileBlock],
    words: &'a [u64],
}

impl RankFile {
    /// Takes the first `most_blocks` of the file, which are the newest.
    pub fn read(input: &mut dyn Read, most_blocks: usize) -> anyhow::Result<Self> {
        let header = read_header(input)?;
        let mut file = Self { header, damage: None, blocks: Vec::new(), words: Vec::new() };
        let mut bytes = Vec::new();
        while file.blocks.len() < most_blocks && file.read_block(input, &mut bytes)? {}
        file.blocks.sort_by_key(|block| (block.thread, block.index));
        file.blocks.dedup_by_key(|block| (block.thread, block.index));
        Ok(file)
    }

    /// False once no further block can be found.
    fn read_block(&mut self, input: &mut dyn Read, bytes: &mut Vec<u8>) -> io::Result<bool> {
        const HEAD_BYTES: usize = 20;
        bytes.clear();
        if !append(input, HEAD_BYTES, bytes)? {
            self.damage = self.damage.or((!bytes.is_empty()).then_some(Damage::Cut));
            return Ok(false);
        }
        let [checksum, thread, length, low, high] = numbers(bytes);
        let index = u64::from(low) | u64::from(high) << 32;
        if length as usize > BLOCK_WORDS {
            self.damage = Some(Damage::Corrupt);
            return Ok(false);
        }
        if !append(input, 8 * length as usize, bytes)? {
            self.damage = self.damage.or(Some(Damage::Cut));
            return Ok(false);
        }
        if crc32fast::hash(&bytes[4..]) != checksum {
            self.damage = Some(Damage::Corrupt);
            return Ok(true);
        }
        let first = self.words.len();
        let words = bytes[HEAD_BYTES..].as_chunks().0;
        self.words.extend(words.iter().map(|&word| u64::from_le_bytes(word)));
        self.blocks.push(FileBlock { thread, index, words: first..self.words.len() });
        Ok(true)
    }

    /// No file has more events than this.
    pub fn most_events(&self) -> usize {
        self.words.len()
    }

    /// Of the thread at this place in the header.
    pub fn thread(&self, place: usize) -> ThreadEvents<'_> {
        let thread = &self.header.threads[place];
        let first = self.blocks.partition_point(|block| block.thread < thread.number);
        let end = self.blocks.partition_point(|block| block.thread <= thread.number);
        let own = &self.blocks[first..end];
        let mut runs = own.chunk_by(|older, newer| older.index + 1 == newer.index);
        let blocks = runs.next_back().unwrap_or_default();
        let has_none = thread.blocks == 0;
        ThreadEvents {
            has_start: blocks.first().map_or(has_none, |block| block.index == 0),
            has_end: blocks.last().map_or(has_none, |it| it.index >= thread.blocks.max(1) - 1),
            blocks,
            words: &self.words,
        }
    }
}

impl ThreadEvents<'_> {
    /// Oldest first. A torn event ends its block.
    pub fn iter(&self) -> impl Iterator<Item = Event> {
        self.blocks.iter().flat_map(|block| {
            let mut words = &self.words[block.words.clone()];
            iter::from_fn(move || {
                let (event, rest) = Event::decode(words)?;
                words = rest;
                Some(event)
            })
        })
    }
}

/// Whether there were as many bytes.
fn append(input: &mut dyn Read, count: usize, bytes: &mut Vec<u8>) -> io::Result<bool> {
    Ok(input.take(count as u64).read_to_end(bytes)? == count)
}

fn numbers<const N: usize>(bytes: &[u8]) -> [u32; N] {
    std::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]))
}

fn read_header(input: &mut dyn Read) -> anyhow::Result<TraceHeader> {
    const CUT: &str = "it is cut short within its header";
    const CORRUPT: &str = "its header is corrupt";
    let mut bytes = Vec::new();
    let is_whole = append(input, MAGIC.len() + 12, &mut bytes)?;
    ensure!(!bytes.is_empty(), "it is empty");
    ensure!(bytes.iter().zip(MAGIC).all(|(a, b)| a == b), "it is not a trace of mpiscope's");
    ensure!(is_whole, CUT);
    let [version, length, checksum] = numbers(&bytes[MAGIC.len()..]);
    if version != VERSION {
        bail!("it has format {version}, and this mpiscope reads format {VERSION}; update it");
    }
    bytes.clear();
    ensure!(append(input, length as usize, &mut bytes)?, CUT);
    ensure!(crc32fast::hash(&bytes) == checksum, CORRUPT);
    let header = postcard::from_bytes(&bytes).ok().filter(is_sound);
    header.context("its header is corrupt, or a newer mpiscope wrote it")
}

fn is_sound(header: &TraceHeader) -> bool {
    let mut depths = vec![0];
    for path in header.paths.iter().skip(1) {
        match depths.get(path.parent as usize) {
            Some(&depth) if depth < 2 * FRAMES => depths.push(depth + 1),
            _ => return false,
        }
    }
    let mut numbers = FxHashSet::default();
    header.rank.0 < header.world_size
        && header.start_ns <= header.end_ns
        && !header.threads.is_empty()
        && header.threads.iter().all(|thread| numbers.insert(thread.number))
}
