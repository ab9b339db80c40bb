//! A tree of sampled call stacks, which merges over ranks and stays bounded.

use crate::profile::{Address, Part, Place, merge_sorted, sort_by_cost};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FrameRole {
    /// The user's, or not yet known to be anyone else's.
    #[default]
    Code,
    Library,
    /// Our own work.
    Profiler,
    /// Time in the kernel, which has no samples of its own.
    Kernel,
    /// What a blocked thread waits for, if that is a file.
    File,
    /// The callers that could not be unwound.
    Cut,
    /// Callees that were too cheap to keep apart.
    Folded,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub role: FrameRole,
    pub place: Place,
    /// The offset at which its function begins, while it has an address.
    pub function_start: Option<u64>,
}

impl Frame {
    /// One that has no place.
    pub fn of(role: FrameRole) -> Self {
        Self { role, ..Self::default() }
    }

    /// Stands for any instruction of its function.
    pub fn at_function_start(&self) -> Self {
        let mut whole = self.clone();
        if let Some((address, start)) = whole.place.address.as_mut().zip(self.function_start) {
            address.offset = start;
        }
        whole
    }

    fn is_in_mpi_library(&self) -> bool {
        let is_mpi = |address: &Address| address.module.is_mpi();
        self.role == FrameRole::Library && self.place.address.as_ref().is_some_and(is_mpi)
    }
}

/// Brings a stack, outermost first, into the form in which it is kept: the user's frames, and below
/// the last of them either the libraries' or one of the profiler's. In an MPI call that is left out too.
pub fn tidy_stack(frames: &mut Vec<Frame>, is_in_mpi: bool) {
    use FrameRole::*;
    let users = frames.iter().rposition(|frame| matches!(frame.role, Code | Cut));
    let mut below = frames.split_off(users.map_or(0, |last| last + 1));
    frames.retain(|frame| matches!(frame.role, Code | Cut));
    // A call that isn't timed passes through our wrapper, but is MPI's work.
    let is_ours = below.iter().any(|frame| frame.role == Profiler)
        && !below.iter().any(Frame::is_in_mpi_library);
    below.retain(|frame| frame.role != Profiler);
    match (is_in_mpi, is_ours) {
        (true, _) => {}
        (_, true) => frames.push(Frame::of(Profiler)),
        _ => frames.append(&mut below),
    }
}

/// A rank's or a bin's figures for one stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleSums {
    pub samples: u64,
    /// The CPU time that they stand for.
    pub ns: u64,
    /// The part of `ns` on the main thread.
    pub main_ns: u64,
    pub instructions: u64,
    pub cycles: u64,
}

impl SampleSums {
    pub fn add(&mut self, other: &Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.ns = self.ns.saturating_add(other.ns);
        self.main_ns = self.main_ns.saturating_add(other.main_ns);
        self.instructions = self.instructions.saturating_add(other.instructions);
        self.cycles = self.cycles.saturating_add(other.cycles);
    }
}

/// Ascending by bin index.
pub type SampleBins = Vec<(u16, SampleSums)>;

pub fn add_bins(into: &mut SampleBins, more: SampleBins) {
    merge_sorted(into, more, |a, b| a.0.cmp(&b.0), |a, b| a.1.add(&b.1));
}

/// What trees hold, or may hold.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TreeSize {
    pub frames: usize,
    /// One for each stack and bin.
    pub sums: usize,
}

impl TreeSize {
    fn add(&mut self, other: Self) {
        (self.frames, self.sums) = (self.frames + other.frames, self.sums + other.sums);
    }

    fn exceeds(self, most: Self) -> bool {
        self.frames > most.frames || self.sums > most.sums
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StackTree {
    /// The samples whose stacks end here.
    pub bins: SampleBins,
    /// Ascending by frame.
    pub callees: Vec<(Frame, StackTree)>,
}

impl Part for StackTree {
    fn merge(&mut self, other: Self) {
        add_bins(&mut self.bins, other.bins);
        merge_sorted(&mut self.callees, other.callees, |a, b| a.0.cmp(&b.0), |a, b| a.1.merge(b.1));
    }

    fn needs_path(&self) -> bool {
        !self.is_empty()
    }
}

/// Where the main thread was found blocked. Its `ns` are wall time.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct BlockedStacks(pub StackTree);

impl Part for BlockedStacks {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}

/// Is given a stack, outermost first, and its samples.
type Visitor<'v, 'a> = &'v mut dyn FnMut(&[&'a Frame], &'a SampleBins);

impl StackTree {
    /// A stack loses the outer frames that are beyond it.
    pub const DEEPEST: usize = 200;

    pub fn is_empty(&self) -> bool {
        self.bins.is_empty() && self.callees.is_empty()
    }

    /// The stack is outermost first. Says how many frames were new.
    pub fn add(&mut self, mut stack: Vec<Frame>, bins: SampleBins) -> usize {
        if stack.len() > Self::DEEPEST {
            stack.drain(..stack.len() - Self::DEEPEST);
            stack[0] = Frame::of(FrameRole::Cut);
        }
        let (mut tree, mut new) = (self, 0);
        for frame in stack {
            let before = tree.callees.len();
            let at = tree.place_of(frame);
            new += tree.callees.len() - before;
            tree = &mut tree.callees[at].1;
        }
        add_bins(&mut tree.bins, bins);
        new
    }

    fn place_of(&mut self, frame: Frame) -> usize {
        self.callees.binary_search_by(|(known, _)| known.cmp(&frame)).unwrap_or_else(|at| {
            // Most frames have one callee.
            self.callees.reserve_exact(1);
            self.callees.insert(at, (frame, Self::default()));
            at
        })
    }

    /// Visits each stack that has samples.
    pub fn each_stack<'a>(&'a self, visit: Visitor<'_, 'a>) {
        self.each_below(&mut Vec::new(), visit);
    }

    fn each_below<'a>(&'a self, stack: &mut Vec<&'a Frame>, visit: Visitor<'_, 'a>) {
        if !self.bins.is_empty() {
            visit(stack, &self.bins);
        }
        for (frame, callee) in &self.callees {
            stack.push(frame);
            callee.each_below(stack, visit);
            stack.pop();
        }
    }

    /// Lets `change` rewrite or drop the bins of each stack.
    pub fn change_bins(&mut self, change: &dyn Fn(&mut SampleBins)) {
        change(&mut self.bins);
        self.callees.iter_mut().for_each(|(_, callee)| callee.change_bins(change));
        self.callees.retain(|(_, callee)| !callee.is_empty());
    }

    pub fn frames(&self) -> usize {
        self.size().frames
    }

    /// One for each stack and bin.
    pub fn sums(&self) -> usize {
        self.size().sums
    }

    fn size(&self) -> TreeSize {
        let mut size = TreeSize { frames: self.callees.len(), sums: self.bins.len() };
        self.callees.iter().for_each(|(_, callee)| size.add(callee.size()));
        size
    }

    /// If the trees exceed the bound, their cheapest frames lose detail until a quarter of it is free:
    /// first their instruction, and then their function. No time is lost.
    pub(super) fn keep_costliest(trees: &mut [&mut Self], most: TreeSize) {
        let size = |trees: &[&mut Self]| {
            let mut size = TreeSize::default();
            trees.iter().for_each(|tree| size.add(tree.size()));
            size
        };
        let goal = TreeSize { frames: most.frames / 4 * 3, sums: most.sums / 4 * 3 };
        let (mut bound, mut has_changed) = (most, true);
        while has_changed && size(trees).exceeds(bound) {
            let mut costs = Vec::new();
            trees.iter().for_each(|tree| _ = tree.list_costs(&mut costs));
            sort_by_cost(&mut costs, |&(ns, _)| ns);
            let mut kept = TreeSize::default();
            let first_beyond = costs.iter().find(|&&(_, sums)| {
                kept.add(TreeSize { frames: 1, sums });
                // The rest is for the frames that take in those that go.
                kept.exceeds(TreeSize { frames: most.frames / 2, sums: most.sums / 2 })
            });
            let Some(&(cheap_ns, _)) = first_beyond else { return };
            (bound, has_changed) = (goal, false);
            trees.iter_mut().for_each(|tree| _ = tree.coarsen(cheap_ns, &mut has_changed));
        }
    }

    fn own_ns(&self) -> u128 {
        self.bins.iter().map(|(_, sums)| u128::from(sums.ns)).sum()
    }

    /// Lists each frame's inclusive time and number of bins, and gives this one's time.
    fn list_costs(&self, costs: &mut Vec<(u128, usize)>) -> u128 {
        let mut ns = self.own_ns();
        for (_, callee) in &self.callees {
            let callee_ns = callee.list_costs(costs);
            costs.push((callee_ns, callee.bins.len()));
            ns += callee_ns;
        }
        ns
    }

    /// Gives its inclusive time.
    fn coarsen(&mut self, cheap_ns: u128, has_changed: &mut bool) -> u128 {
        let mut ns = self.own_ns();
        let is_cheap = |(frame, callee): &mut (Frame, Self)| {
            let callee_ns = callee.coarsen(cheap_ns, has_changed);
            ns += callee_ns;
            callee_ns <= cheap_ns && frame.role != FrameRole::Folded
        };
        for (frame, callee) in Vec::from_iter(self.callees.extract_if(.., is_cheap)) {
            *has_changed = true;
            // A frame is folded only once its function has had the chance to add up.
            let whole = frame.at_function_start();
            let is_folded = whole == frame;
            if is_folded {
                let at = self.place_of(Frame::of(FrameRole::Folded));
                callee.each_stack(&mut |_, bins| {
                    add_bins(&mut self.callees[at].1.bins, bins.clone())
                });
            } else {
                let at = self.place_of(whole);
                self.callees[at].1.merge(callee);
            }
        }
        ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Module;

    fn frame(function: u64, instruction: u64) -> Frame {
        let address = Address { offset: function + instruction, module: Module::default().into() };
        Frame { role: FrameRole::Code, place: Place::at(address), function_start: Some(function) }
    }

    #[test]
    fn a_function_of_many_cheap_instructions_outlasts_cheap_functions() {
        let mut tree = StackTree::default();
        let sample = || vec![(0, SampleSums { samples: 1, ns: 10, ..SampleSums::default() })];
        for number in 1..=500 {
            tree.add(vec![frame(1000, 1), frame(2000, number)], sample());
            tree.add(vec![frame(1000, 2), frame(10_000 * number, 1)], sample());
        }
        StackTree::keep_costliest(&mut [&mut tree], TreeSize { frames: 100, sums: 100 });

        let mut stacks = Vec::new();
        tree.each_stack(&mut |stack, bins| {
            stacks.push((stack[0].clone(), stack[1].clone(), bins[0].1.ns));
        });
        let folded = (frame(1000, 2), Frame::of(FrameRole::Folded), 5000);
        assert_eq!(stacks, [(frame(1000, 1), frame(2000, 0), 5000), folded]);
    }
}
