//! The samples' part of a profile, with its bounds, its check and its saved section.

use super::{
    recording::{ThreadState, table},
    stacks::{BlockedStacks, Frame, FrameRole, SampleSums, StackTree, TreeSize},
    watch::{Samples, mark_change_of_recording},
};
use crate::{
    measure::measurement::{Measurement, Restart},
    profile::{Checker, CodeRow, Part, Parts, Profile, Verdict, require},
    recorder::{
        CallPath, CallSnapshot,
        snapshot::{CounterRow, Extraction},
        thread::ThreadRecord,
    },
    section::{
        MALFORMED, Saved, Section, SectionReader, SectionWriter, field_order, section_of_parts,
        variant_codes,
    },
};

/// Of a merged profile, before its addresses are named.
const MOST_MERGED: TreeSize = TreeSize { frames: 1 << 14, sums: 1 << 18 };
const MOST_BLOCKED: TreeSize = TreeSize { frames: 1 << 11, sums: 1 << 14 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
/// How samples are taken.
pub enum Method {
    /// By the kernel, with no signal.
    PerfEvents,
    /// By a timer's signal.
    Timer,
}

/// What has kept a rank from using perf events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Forbidden,
    /// A seccomp filter might kill the process for trying.
    Filtered,
    NoLockedMemory,
    Unsupported,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SamplingFacts {
    /// `None` if no thread was sampled.
    pub method: Option<Method>,
    /// Of a rank that went without samples.
    pub obstacle: Option<Obstacle>,
    /// Whether instructions and cycles were counted.
    pub has_counters: bool,
}

impl Part for SamplingFacts {
    fn merge(&mut self, other: Self) {
        self.method = self.method.max(other.method);
        self.obstacle = self.obstacle.max(other.obstacle);
        self.has_counters |= other.has_counters;
    }
}

impl Measurement for Samples {
    type Reading = Vec<(&'static CallPath, ThreadState, StackTree)>;
    /// `None` if they are not wanted.
    type Options = Option<SamplingFacts>;

    const SECTION: Option<Section> = section_of_parts!(
        b"STAK",
        Run: SamplingFacts,
        Outside: StackTree,
        Nodes: StackTree,
        Outside: BlockedStacks,
        Nodes: BlockedStacks,
    );

    fn before_restart(_: &'static ThreadRecord) {
        mark_change_of_recording();
    }

    fn restart(_: Restart) {
        *table() = Default::default();
    }

    fn before_pause_or_resume() {
        mark_change_of_recording();
    }

    fn read(_: u64) -> Self::Reading {
        table().run.copy()
    }

    /// Trees can't be subtracted, as they lose detail while they grow.
    fn begin_stretch(_: u64) -> Self::Reading {
        table().stretch = Some(Default::default());
        Vec::new()
    }

    fn end_stretch(_: Self::Reading, _: u64) -> Self::Reading {
        table().stretch.take().map(|trees| trees.copy()).unwrap_or_default()
    }

    fn places(reading: &Self::Reading, _: &CallSnapshot) -> usize {
        reading.iter().map(|(.., tree)| tree.frames()).sum()
    }

    fn extract(
        reading: &Self::Reading,
        facts: &Self::Options,
        _: &[CounterRow],
        into: &mut Extraction,
    ) {
        let Some(facts) = *facts else { return };
        *into.builder.run_parts.entry() = facts;
        let own_bin = into.builder.bin();
        for (path, state, mut tree) in reading.iter().cloned() {
            tree.change_bins(&|bins| bins.iter_mut().for_each(|(bin, _)| *bin = own_bin));
            match state {
                ThreadState::Running => into.add_to_path(path, tree),
                ThreadState::Blocked => into.add_to_path(path, BlockedStacks(tree)),
            }
        }
    }

    fn merged(profile: &mut Profile) {
        let mut trees: Vec<_> = profile.path_parts_mut().filter_map(Parts::get_mut).collect();
        StackTree::keep_costliest(&mut trees, MOST_MERGED);
        let blocked = profile.path_parts_mut().filter_map(Parts::get_mut::<BlockedStacks>);
        StackTree::keep_costliest(&mut Vec::from_iter(blocked.map(|it| &mut it.0)), MOST_BLOCKED);
    }

    fn check(checker: &mut Checker) -> Verdict {
        let profile = checker.profile;
        profile.path_parts().enumerate().try_for_each(|(at, parts)| {
            let check = |tree| check_tree(checker, tree, checker.path_bytes(at));
            parts.all_stacks().into_iter().try_for_each(check)
        })
    }
}

/// `above_bytes` is about what an export takes to spell the path and the callers.
fn check_tree(checker: &mut Checker, tree: &StackTree, above_bytes: usize) -> Verdict {
    const CALLER_BYTES: usize = 64;
    let is_in_order = tree.callees.is_sorted_by(|a, b| a.0 < b.0);
    require(is_in_order && checker.bins_fit(&tree.bins), "its samples are malformed")?;
    checker.spell(if tree.bins.is_empty() { 0 } else { above_bytes })?;
    tree.callees.iter().try_for_each(|(frame, callee)| {
        checker.spell_place(&frame.place)?;
        check_tree(checker, callee, above_bytes + CALLER_BYTES)
    })
}

variant_codes! {
    Method { PerfEvents = 0, Timer = 1 }
    Obstacle { Forbidden = 0, Filtered = 1, NoLockedMemory = 2, Unsupported = 3 }
    FrameRole { Code = 0, Library = 1, Profiler = 2, Kernel = 3, Cut = 4, Folded = 5, File = 6 }
}

field_order! {
    SamplingFacts { method obstacle has_counters },
    Frame { role place function_start },
    SampleSums { samples ns main_ns instructions cycles },
    BlockedStacks { 0 },
}

impl Saved for StackTree {
    fn write(&self, out: &mut SectionWriter) {
        out.put(&self.bins);
        out.put(&self.callees);
    }

    fn read(input: &mut SectionReader) -> Self {
        fn read_at(depth: usize, input: &mut SectionReader) -> StackTree {
            if depth > StackTree::DEEPEST {
                return input.fail(MALFORMED);
            }
            let mut tree = StackTree { bins: input.take(), callees: Vec::new() };
            let count = input.take::<u64>();
            tree.callees.reserve_exact(count.min(16) as usize);
            while (tree.callees.len() as u64) < count && input.fault.is_none() {
                tree.callees.push((input.take(), read_at(depth + 1, input)));
            }
            tree
        }
        read_at(0, input)
    }
}

static NO_STACKS: StackTree = StackTree { bins: Vec::new(), callees: Vec::new() };

impl Parts {
    /// The samples that were taken in this path and in none of its children.
    pub fn stacks(&self) -> &StackTree {
        self.get().unwrap_or(&NO_STACKS)
    }

    /// Where the main thread was found blocked in it. Their `ns` are wall time.
    pub fn blocked_stacks(&self) -> &StackTree {
        self.get().map_or(&NO_STACKS, |BlockedStacks(tree)| tree)
    }

    pub fn blocked_stacks_mut(&mut self) -> &mut StackTree {
        &mut self.entry::<BlockedStacks>().0
    }

    pub fn all_stacks(&self) -> [&StackTree; 2] {
        [self.stacks(), self.blocked_stacks()]
    }

    pub fn stacks_mut(&mut self) -> &mut StackTree {
        self.entry()
    }

    /// Takes in a sample as the section of code has it, from before there were stacks.
    pub fn add_sample_row(&mut self, row: CodeRow) {
        let stack = row
            .stack
            .0
            .iter()
            .rev()
            .map(|place| Frame { place: place.clone(), ..Frame::default() });
        let bins = row.bins.into_iter().map(|(bin, sums)| {
            (
                bin,
                SampleSums {
                    samples: sums.count,
                    ns: sums.ns,
                    main_ns: sums.main_ns,
                    ..SampleSums::default()
                },
            )
        });
        self.stacks_mut().add(stack.collect(), bins.collect());
    }
}

impl Profile {
    pub fn sampling(&self) -> SamplingFacts {
        let facts = self.parts.get::<SamplingFacts>().copied().unwrap_or_default();
        // Samples that say nothing of their method are from when there was only the timer.
        let has_samples = || self.path_parts().any(|parts| !parts.stacks().is_empty());
        SamplingFacts {
            method: facts.method.or_else(|| has_samples().then_some(Method::Timer)),
            ..facts
        }
    }

    pub fn set_sampling(&mut self, facts: SamplingFacts) {
        *self.parts.entry() = facts;
    }

    /// Calls `change` with each path's stacks, where it has any, and with whether the path lies in an MPI call.
    pub fn change_stacks(&mut self, change: &mut dyn FnMut(&mut StackTree, bool)) {
        let in_mpi = self.paths_in_mpi();
        for (parts, is_in_mpi) in self.path_parts_mut().zip(in_mpi) {
            parts.get_mut().into_iter().for_each(|tree| change(tree, is_in_mpi));
            parts.get_mut().into_iter().for_each(|BlockedStacks(tree)| change(tree, is_in_mpi));
        }
    }
}
