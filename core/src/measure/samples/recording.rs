//! The stacks that this process has gathered.

use std::{
    collections::VecDeque,
    ptr,
    sync::{LazyLock, Mutex, MutexGuard},
    time::Duration,
};

use rustc_hash::FxHashMap;

use super::stacks::{Frame, FrameRole, SampleSums, StackTree, TreeSize, tidy_stack};
use crate::{
    clock::Clock,
    function::MpiFunction,
    lock::locked,
    process::Task,
    recorder::{CallPath, Epoch, LabelId, paths, pauses, thread::registry},
};

/// About 1.5 MiB.
const MOST: TreeSize = TreeSize { frames: 8192, sums: usize::MAX };
const SIGHTINGS: usize = 8;

/// What a thread was in when it was sampled.
#[derive(Clone, Copy, Debug)]
pub struct SampleContext {
    pub(super) path: &'static CallPath,
    pub(super) is_main: bool,
    pub(super) epoch: Epoch,
}

/// What a thread was doing when its stack was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ThreadState {
    Running,
    Blocked,
}

impl PartialEq for SampleContext {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.path, other.path) && self.epoch == other.epoch
    }
}

impl SampleContext {
    /// The main thread, and where it is now. `None` in a pause.
    pub fn of_main_thread() -> Option<(Task, Self)> {
        let main = registry::main().filter(|_| !pauses::is_paused())?;
        Some((main.task(), Self { path: main.path(), is_main: true, epoch: Epoch::current() }))
    }

    pub fn is_in_mpi(self) -> bool {
        self.path.within_mpi
    }

    /// For a sample whose stack shows a call that had no frame. It stays if that function is never timed here.
    pub fn in_untimed_call(self, function: MpiFunction) -> Self {
        Self {
            path: paths::known_child(self.path, LabelId::of(function)).unwrap_or(self.path),
            ..self
        }
    }

    /// The stack is outermost first.
    pub fn book(self, stack: Vec<Frame>, sums: SampleSums) {
        self.book_as(ThreadState::Running, stack, sums);
    }

    /// For a look that stands for so much wall time, and has found the thread blocked.
    pub fn book_blocked(self, stack: Vec<Frame>, ns: u64) {
        self.book_as(ThreadState::Blocked, stack, SampleSums { ns, ..SampleSums::default() });
    }

    fn book_as(self, state: ThreadState, mut stack: Vec<Frame>, mut sums: SampleSums) {
        let mut table = table();
        if self.epoch != Epoch::current() {
            return;
        }
        tidy_stack(&mut stack, self.is_in_mpi());
        sums.main_ns = if self.is_main { sums.ns } else { 0 };
        if self.is_main && stack.last().is_some_and(|frame| frame.role != FrameRole::Kernel) {
            table.note_latest(self.path, state, &stack);
        }
        if let Some(trees) = &mut table.stretch {
            trees.add(self.path, state, stack.clone(), sums);
        }
        table.run.add(self.path, state, stack, sums);
    }
}

/// All figures are in bin 0.
#[derive(Default)]
pub(super) struct PathTrees {
    /// By the path's ID.
    trees: FxHashMap<(u32, ThreadState), (&'static CallPath, StackTree)>,
    /// Since the bound was last checked.
    new_frames: usize,
}

impl PathTrees {
    fn add(
        &mut self,
        path: &'static CallPath,
        state: ThreadState,
        stack: Vec<Frame>,
        sums: SampleSums,
    ) {
        let (_, tree) = self.trees.entry((path.id, state)).or_insert((path, StackTree::default()));
        self.new_frames += tree.add(stack, vec![(0, sums)]);
        if self.new_frames >= MOST.frames / 8 {
            self.new_frames = 0;
            let mut trees: Vec<_> = self.trees.values_mut().map(|(_, tree)| tree).collect();
            StackTree::keep_costliest(&mut trees, MOST);
        }
    }

    pub fn copy(&self) -> Vec<(&'static CallPath, ThreadState, StackTree)> {
        let copy = |(&(_, state), (path, tree)): (_, &(_, StackTree))| (*path, state, tree.clone());
        self.trees.iter().map(copy).collect()
    }
}

/// One of the main thread's latest samples.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// When it was booked, on the clock.
    clock_ns: u64,
    pub is_in_mpi: bool,
    pub state: ThreadState,
    /// Outermost first.
    pub stack: Vec<Frame>,
}

/// Those that have been booked within this time, the latest last.
pub fn sightings(within: Duration) -> Vec<Sighting> {
    let since_ns = Clock::get().now_ns().saturating_sub(within.as_nanos() as u64);
    table().latest.iter().filter(|it| it.clock_ns >= since_ns).cloned().collect()
}

#[derive(Default)]
pub(super) struct SampleTable {
    pub run: PathTrees,
    /// Only while the rank is watched.
    pub stretch: Option<PathTrees>,
    latest: VecDeque<Sighting>,
}

impl SampleTable {
    fn note_latest(&mut self, path: &CallPath, state: ThreadState, frames: &[Frame]) {
        let oldest = (self.latest.len() == SIGHTINGS).then(|| self.latest.pop_front()).flatten();
        let mut stack = oldest.map(|it| it.stack).unwrap_or_default();
        frames[frames.len().saturating_sub(StackTree::DEEPEST)..].clone_into(&mut stack);
        let (clock_ns, is_in_mpi) = (Clock::get().now_ns(), path.within_mpi);
        self.latest.push_back(Sighting { clock_ns, is_in_mpi, state, stack });
    }
}

pub(super) fn table() -> MutexGuard<'static, SampleTable> {
    // A static, as a snapshot has no other way to it.
    static TABLE: LazyLock<Mutex<SampleTable>> = LazyLock::new(Mutex::default);
    locked(&TABLE)
}
