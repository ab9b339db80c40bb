//! The stacks that this process has gathered.

use std::{
    ptr,
    sync::{LazyLock, Mutex, MutexGuard},
};

use rustc_hash::FxHashMap;

use super::stacks::{Frame, SampleSums, StackTree, TreeSize, tidy_stack};
use crate::{
    function::MpiFunction,
    lock::locked,
    process::Task,
    recorder::{CallPath, Epoch, LabelId, paths, pauses, thread::registry},
};

/// About 1.5 MiB.
const MOST: TreeSize = TreeSize { frames: 8192, sums: usize::MAX };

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
        let (_, tree) =
            table.trees.entry((self.path.id, state)).or_insert((self.path, StackTree::default()));
        table.new_frames += tree.add(stack, vec![(0, sums)]);
        if table.new_frames >= MOST.frames / 8 {
            table.new_frames = 0;
            let mut trees: Vec<_> = table.trees.values_mut().map(|(_, tree)| tree).collect();
            StackTree::keep_costliest(&mut trees, MOST);
        }
    }
}

#[derive(Default)]
pub(super) struct SampleTable {
    /// By the path's ID. All figures are in bin 0.
    pub trees: FxHashMap<(u32, ThreadState), (&'static CallPath, StackTree)>,
    /// Since the bound was last checked.
    new_frames: usize,
}

pub(super) fn table() -> MutexGuard<'static, SampleTable> {
    // A static, as a snapshot has no other way to it.
    static TABLE: LazyLock<Mutex<SampleTable>> = LazyLock::new(Mutex::default);
    locked(&TABLE)
}
