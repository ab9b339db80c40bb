//! What a sampled stack shows a thread to be doing, by the libraries below the user's code.

use mpiscope_core::{
    measure::samples::{Frame, FrameRole, SampleSums, StackTree},
    profile::Profile,
};

use crate::{
    job::Job,
    stacks::{SampledStack, total},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doing {
    Work,
    /// Formatting and parsing included.
    FileIo,
    /// In a pool's runtime, for want of a task.
    Spinning,
}

impl Doing {
    pub fn of(stack: SampledStack) -> Self {
        const ON_THE_WAY_TO_SLEEP: [&str; 5] = ["yield", "futex", "syscall", "pthread_", "sync::"];
        let names = || stack.below.iter().filter_map(|frame| frame.place.function.as_deref());
        let innermost = names().rfind(|name| !has_any(name, &ON_THE_WAY_TO_SLEEP));
        if names().any(is_file_io) {
            Self::FileIo
        } else if innermost.is_some_and(is_pool_runtime) {
            Self::Spinning
        } else {
            Self::Work
        }
    }

    fn fits(self, frames: &[&Frame]) -> bool {
        SampledStack::of(frames).is_some_and(|stack| Self::of(stack) == self)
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
            if self.fits(frames) {
                job.add(&mut means, bins, |sums| figure(sums) as f64);
            }
        });
        means
    }
}

/// For the stack of a blocked thread.
pub fn waits_for_file(frames: &[&Frame]) -> bool {
    frames.last().is_some_and(|frame| frame.role == FrameRole::File)
}

/// The CPU time of all threads in their pools' runtimes, while the main threads were outside MPI.
pub fn spinning_ns(profile: &Profile) -> f64 {
    let mut ns = 0;
    for (path, _) in profile.path_parts().zip(profile.paths_in_mpi()).filter(|(_, in_mpi)| !in_mpi)
    {
        path.stacks().each_stack(&mut |frames, bins| {
            ns += if Doing::Spinning.fits(frames) { total(bins, |sums| sums.ns) } else { 0 };
        });
    }
    ns as f64
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.contains(part))
}

fn is_file_io(name: &str) -> bool {
    const OF_RUST_AND_CPP: [&str; 6] =
        ["std::io::", "std::fs::", "core::fmt::", "filebuf", "ostream", "istream"];
    const OF_C_AND_FORTRAN: [&str; 15] = [
        "write",
        "read",
        "flush",
        "printf",
        "scanf",
        "puts",
        "putc",
        "gets",
        "open",
        "close",
        "fsync",
        "_IO_",
        "H5",
        "nc_put",
        "_gfortran_transfer",
    ];
    match name.contains("::") {
        true => has_any(name, &OF_RUST_AND_CPP),
        // A frame without a name has its library's, in brackets.
        false => has_any(name, &OF_C_AND_FORTRAN) && !has_any(name, &["thread", "(lib"]),
    }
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
