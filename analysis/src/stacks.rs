//! Sampled stacks as people see them: by the user's line, and by function.

use std::sync::Arc;

use mpiscope_core::{
    measure::samples::{Frame, FrameRole, SampleSums},
    profile::{self, merge_sorted, sort_by_cost},
};
use rustc_hash::FxHashMap;

use crate::code::Place;

/// What a frame is called, with or without a function.
pub fn name_of(frame: &Frame) -> String {
    match (frame.role, &frame.place.function) {
        (FrameRole::Profiler, _) => "(profiler)".into(),
        (FrameRole::Kernel, _) => "(kernel)".into(),
        (FrameRole::File, _) => "(file)".into(),
        (FrameRole::Cut, _) => "(callers unseen)".into(),
        (FrameRole::Folded, _) => "(small callees)".into(),
        (_, Some(function)) => function.to_string(),
        (_, None) => Place::of(&frame.at_function_start().place).to_string(),
    }
}

pub fn place_of(frame: &Frame) -> Place {
    match frame.role {
        FrameRole::Code | FrameRole::Library => Place::of(&frame.place),
        _ => Place { function: Some(name_of(frame)), ..Place::default() },
    }
}

pub fn total(bins: &[(u16, SampleSums)], figure: fn(&SampleSums) -> u64) -> u128 {
    bins.iter().map(|(_, sums)| u128::from(figure(sums))).sum()
}

/// One sampled stack, outermost first.
#[derive(Clone, Copy)]
pub struct SampledStack<'s, 'a> {
    /// It ends in the last of the user's frames.
    pub above: &'s [&'a Frame],
    /// The libraries that the user's code has called, and the kernel.
    pub below: &'s [&'a Frame],
}

impl<'s, 'a> SampledStack<'s, 'a> {
    /// `None` if the time is the profiler's.
    pub fn of(frames: &'s [&'a Frame]) -> Option<Self> {
        let users =
            frames.iter().rposition(|frame| matches!(frame.role, FrameRole::Code | FrameRole::Cut));
        let (above, below) = frames.split_at(users.map_or(0, |last| last + 1));
        below.iter().all(|frame| frame.role != FrameRole::Profiler).then_some(Self { above, below })
    }

    /// The user's frames, innermost first.
    pub fn users(self) -> impl Iterator<Item = &'a Frame> {
        self.above.iter().rev().copied().filter(|frame| frame.role == FrameRole::Code)
    }

    /// The user's line, or without one the library's function.
    pub fn spot(self) -> Option<&'a Frame> {
        let in_library = || self.below.iter().rev().find(|frame| frame.role == FrameRole::Library);
        self.users().next().or_else(|| in_library().or(self.below.last()).copied())
    }

    /// What the user's line has called.
    pub fn library(self) -> Option<&'a Frame> {
        self.users().next().and(self.below.first().copied())
    }
}

/// Equal for the frames of one function. Two files may each have a function of one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionKey {
    role: FrameRole,
    name: Option<Arc<str>>,
    file: Option<Arc<str>>,
    /// Where it has no name, or only that of any closure.
    position: Option<profile::Place>,
}

impl FunctionKey {
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn of(frame: &Frame) -> Self {
        let profile::Place { function, source, .. } = &frame.place;
        let is_anonymous = function
            .as_ref()
            .is_none_or(|name| name.starts_with('{') || name.starts_with("operator()"));
        Self {
            role: frame.role,
            name: function.clone(),
            file: source.as_ref().map(|source| source.file.clone()),
            position: is_anonymous.then(|| frame.at_function_start().place),
        }
    }
}

/// What one sample counts as, for one of the functions in its stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Share {
    Own,
    /// In a library that the function calls itself, or in the kernel.
    InLibraries,
    InCallees,
    InMpi,
}

/// Visits each function of a stack once, even if it recurs. The profiler's stacks have none.
pub fn each_function<'a>(
    frames: &[&'a Frame],
    is_in_mpi: bool,
    visit: &mut dyn FnMut(FunctionKey, &'a Frame, Share),
) {
    let Some(stack) = SampledStack::of(frames) else { return };
    let calls_library = stack.below.first().is_some_and(|it| it.role != FrameRole::Folded);
    let mut seen = Vec::new();
    for (at, &frame) in frames.iter().enumerate().rev() {
        let key = FunctionKey::of(frame);
        if matches!(frame.role, FrameRole::Cut | FrameRole::Folded) || seen.contains(&key) {
            continue;
        }
        seen.push(key.clone());
        let share = match at + 1 {
            _ if is_in_mpi => Share::InMpi,
            depth if depth == frames.len() => Share::Own,
            depth if depth == stack.above.len() && calls_library => Share::InLibraries,
            _ => Share::InCallees,
        };
        visit(key, frame, share);
    }
}

/// One function's samples, without the profiler's.
pub struct SampledFunction<'a> {
    /// Its frames that have time, each with the library function that it is in.
    spots: Vec<((&'a Frame, Option<&'a Frame>), u128)>,
    any_frame: &'a Frame,
    /// Over all ranks, by [`Share`].
    sums: [SampleSums; 4],
    /// Each bin's inclusive time outside MPI, ascending by bin index.
    pub outside_mpi_ns: Vec<(u16, u64)>,
}

impl<'a> SampledFunction<'a> {
    pub fn sums(&self, share: Share) -> SampleSums {
        self.sums[share as usize]
    }

    pub fn own_and_libraries(&self, figure: fn(&SampleSums) -> u64) -> u128 {
        [Share::Own, Share::InLibraries]
            .map(|share| u128::from(figure(&self.sums(share))))
            .iter()
            .sum()
    }

    pub fn inclusive_ns(&self) -> u128 {
        self.sums.iter().map(|sums| u128::from(sums.ns)).sum()
    }

    pub fn hottest_frame(&self) -> &'a Frame {
        costliest(self.spots.iter().map(|&((frame, _), ns)| (frame, ns))).unwrap_or(self.any_frame)
    }

    pub fn costliest_library(&self) -> Option<&'a Frame> {
        costliest(self.spots.iter().filter_map(|&((_, library), ns)| Some((library?, ns))))
    }
}

fn costliest<'a>(times: impl Iterator<Item = (&'a Frame, u128)>) -> Option<&'a Frame> {
    let mut sums = FxHashMap::<&Frame, u128>::default();
    times.for_each(|(frame, ns)| *sums.entry(frame).or_default() += ns);
    sums.into_iter().max_by_key(|&(frame, ns)| (ns, frame)).map(|(frame, _)| frame)
}

/// Those with the most time in their own code and their libraries come first.
pub fn all_functions(profile: &profile::Profile) -> Vec<SampledFunction<'_>> {
    let (mut functions, mut numbers) = (Vec::<SampledFunction>::new(), FxHashMap::default());
    for (path, is_in_mpi) in profile.path_parts().zip(profile.paths_in_mpi()) {
        path.stacks().each_stack(&mut |frames, bins| {
            let mut all = SampleSums::default();
            bins.iter().for_each(|(_, sums)| all.add(sums));
            let library = SampledStack::of(frames).and_then(SampledStack::library);
            each_function(frames, is_in_mpi, &mut |key, frame, share| {
                let number = *numbers.entry(key).or_insert(functions.len());
                if number == functions.len() {
                    let (spots, sums, outside_mpi_ns) = Default::default();
                    functions.push(SampledFunction {
                        spots,
                        any_frame: frame,
                        sums,
                        outside_mpi_ns,
                    });
                }
                let function = &mut functions[number];
                function.sums[share as usize].add(&all);
                if matches!(share, Share::Own | Share::InLibraries) {
                    function.spots.push((
                        (frame, library.filter(|_| share == Share::InLibraries)),
                        all.ns.into(),
                    ));
                }
                if share != Share::InMpi {
                    let times = bins.iter().map(|(bin, sums)| (*bin, sums.ns)).collect();
                    merge_sorted(
                        &mut function.outside_mpi_ns,
                        times,
                        |a, b| a.0.cmp(&b.0),
                        |a, b| a.1 = a.1.saturating_add(b.1),
                    );
                }
            });
        });
    }
    sort_by_cost(&mut functions, SampledFunction::inclusive_ns);
    sort_by_cost(&mut functions, |function| function.own_and_libraries(|sums| sums.ns));
    functions
}
