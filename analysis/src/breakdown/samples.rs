//! What a sampled stack shows a thread to be doing, by the libraries below the user's code.

use mpiscope_core::{
    measure::samples::{SampleSums, StackTree},
    profile::Profile,
};

use crate::{
    file_io::{has_any, is_in_io_library},
    job::Job,
    stacks::{SampledStack, total},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doing {
    Work,
    /// With all that prepares for it.
    FileIo,
    /// In a pool's runtime, for want of a task.
    Spinning,
}

impl Doing {
    pub fn of(job: &Job, stack: SampledStack) -> Self {
        match () {
            () if is_in_io_library(stack) => Self::FileIo,
            () if is_spinning(stack) => Self::Spinning,
            () if job.io_routines.around(stack).is_some() => Self::FileIo,
            () => Self::Work,
        }
    }

    /// The means of a figure of the stacks that show it.
    pub(super) fn means(
        self,
        job: &Job,
        stacks: &StackTree,
        figure: fn(&SampleSums) -> u64,
    ) -> Vec<f64> {
        let mut means = vec![0.0; job.bins()];
        stacks.each_stack(&mut |frames, bins| {
            if SampledStack::of(frames).is_some_and(|stack| Self::of(job, stack) == self) {
                job.add(&mut means, bins, |sums| figure(sums) as f64);
            }
        });
        means
    }
}

/// The CPU time of all threads in their pools' runtimes, while the main threads were outside MPI.
pub fn spinning_ns(profile: &Profile) -> f64 {
    let mut ns = 0;
    for (path, _) in profile.path_parts().zip(profile.paths_in_mpi()).filter(|(_, in_mpi)| !in_mpi)
    {
        path.stacks().each_stack(&mut |frames, bins| {
            if SampledStack::of(frames).is_some_and(is_spinning) {
                ns += total(bins, |sums| sums.ns);
            }
        });
    }
    ns as f64
}

fn is_spinning(stack: SampledStack) -> bool {
    const ON_THE_WAY_TO_SLEEP: [&str; 5] = ["yield", "futex", "syscall", "pthread_", "sync::"];
    let mut names = stack.below.iter().filter_map(|frame| frame.place.function.as_deref());
    names.rfind(|name| !has_any(name, &ON_THE_WAY_TO_SLEEP)).is_some_and(is_pool_runtime)
}

fn is_pool_runtime(name: &str) -> bool {
    const NAMES: [&str; 12] = [
        "(libgomp",
        "gomp_",
        "GOMP_",
        "(libomp",
        "(libiomp",
        "kmp_",
        "blas_thread_server",
        "rayon_core::registry",
        "rayon_core::sleep",
        "rayon_core::latch",
        "crossbeam_",
        "tbb::detail::r1",
    ];
    has_any(name, &NAMES)
}
