//! Reads callgrind's dumps, in the format of chapter 3 of valgrind's technical documentation.
//!
//! A dump has one part for each thread that it covers. A part holds what the thread has run since its
//! last one, and the [`Mark`] that says where it goes on.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    io::{self, BufRead},
};

use serde::{Deserialize, Serialize};

use super::functions::{Context, Runner};

/// What ran within iterations.
#[derive(Debug, Default)]
pub struct Counted {
    pub iterations: u64,
    pub threads: BTreeSet<u32>,
    pub regions: BTreeMap<RegionNumber, CountedRegion>,
}

#[derive(Debug, Default)]
pub struct CountedRegion {
    /// The instructions of each function itself, without those that it called.
    pub functions: BTreeMap<Runner, u64>,
    /// The user's functions in which the routine's thread has waited, as it does for a pool.
    pub waiters: BTreeSet<String>,
    by_iteration: Vec<u64>,
    has_workers: bool,
}

impl CountedRegion {
    /// How a pool divides its work is chance, and shows in how much the iterations differ.
    pub fn scatter(&self, iterations: u64) -> u64 {
        let counts =
            (0..iterations as usize).map(|at| self.by_iteration.get(at).copied().unwrap_or(0));
        let range = counts.clone().max().unwrap_or(0) - counts.min().unwrap_or(0);
        if self.has_workers { range / 2 * iterations } else { 0 }
    }
}

#[derive(Default)]
struct DumpReader {
    counted: Counted,
    is_in_iteration: bool,
    routine_region: RegionNumber,
    worker_regions: BTreeMap<u32, RegionNumber>,
    /// The dump that is being read, and its mark, which holds once all its parts have been read.
    dump: u64,
    mark: Option<Mark>,
    thread: u32,
    routine_thread: u32,
    context: Context,
    /// The line after `calls=` holds what the callee ran, which is also listed under the callee.
    is_after_call: bool,
}

pub fn read(mut file: impl BufRead, foreign_threads: &BTreeSet<u32>) -> io::Result<Counted> {
    let (mut reader, mut line) = (DumpReader::default(), Vec::new());
    while file.read_until(b'\n', &mut line)? > 0 {
        let text = String::from_utf8_lossy(&line);
        reader.take(text.trim_end(), foreign_threads).ok_or_else(|| {
            io::Error::other(format!("callgrind wrote a line that can't be read: {text}"))
        })?;
        line.clear();
    }
    reader.follow_mark();
    Ok(reader.counted)
}

impl DumpReader {
    fn take(&mut self, line: &str, foreign_threads: &BTreeSet<u32>) -> Option<()> {
        if line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first)) {
            // A position, and a count unless that is 0.
            let count = line.split(' ').nth(1).map_or(Some(0), |count| count.parse().ok())?;
            if !std::mem::take(&mut self.is_after_call) && !foreign_threads.contains(&self.thread) {
                self.book(count);
            }
        } else if let Some(symbol) = line.strip_prefix("fn=") {
            self.context = Context::of(symbol);
        } else if line.starts_with("calls=") {
            self.is_after_call = true;
        } else if let Some(dump) = line.strip_prefix("part: ") {
            let dump = dump.parse().ok()?;
            if std::mem::replace(&mut self.dump, dump) != dump {
                self.follow_mark();
            }
        } else if let Some(thread) = line.strip_prefix("thread: ") {
            self.thread = thread.parse().ok()?;
        } else if let Some(trigger) = line.strip_prefix("desc: Trigger: ") {
            // Words of callgrind's come before ours.
            let label = trigger.split_once("mpiscope ");
            self.mark = label.and_then(|(_, mark)| serde_json::from_str(mark).ok());
        }
        Some(())
    }

    /// A worker that is in no region of its own works for the routine's.
    fn book(&mut self, count: u64) {
        if !self.is_in_iteration || count == 0 {
            return;
        }
        let own =
            self.worker_regions.get(&self.thread).filter(|&&own| own != RegionNumber::OUTSIDE);
        let region = self.counted.regions.entry(*own.unwrap_or(&self.routine_region)).or_default();
        let function = match &self.context {
            Context::Counted(function) => function,
            Context::Waiting(Some(waiter)) if self.thread == self.routine_thread => {
                region.waiters.insert(waiter.clone());
                return;
            }
            _ => return,
        };
        match region.functions.get_mut(function) {
            Some(sum) => *sum += count,
            None => _ = region.functions.insert(function.clone(), count),
        }
        let iteration = self.counted.iterations as usize;
        region.by_iteration.resize(iteration + 1, 0);
        region.by_iteration[iteration] += count;
        region.has_workers |= self.thread != self.routine_thread;
        self.counted.threads.insert(self.thread);
    }

    fn follow_mark(&mut self) {
        match self.mark.take() {
            Some(Mark::IterationStarts) => self.is_in_iteration = true,
            Some(Mark::IterationEnds) => {
                self.is_in_iteration = false;
                self.counted.iterations += 1;
            }
            Some(Mark::RoutineStarts) => self.routine_thread = self.thread,
            Some(Mark::RoutineEnters(region)) => self.routine_region = region,
            Some(Mark::WorkerEnters(region)) => _ = self.worker_regions.insert(self.thread, region),
            None => {}
        }
    }
}

/// Regions are numbered in the order in which a rank first enters them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RegionNumber(pub usize);

impl RegionNumber {
    pub const OUTSIDE: Self = Self(0);
}

/// The label of a dump, which says what holds after it. A rank writes these as it runs, and reads
/// them back afterwards. The thread that runs the routine dumps the counts of all threads,
/// so that the work of a pool goes to the region that it was done for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    /// Dumped for the routine's thread alone, which shows callgrind's number for that.
    RoutineStarts,
    IterationStarts,
    IterationEnds,
    RoutineEnters(RegionNumber),
    WorkerEnters(RegionNumber),
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mpiscope {}", serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
