//! Samples of CPU time, by path and call stack. Whoever takes and unwinds them brings them here.

mod marks;
mod profile;
mod recording;
mod stacks;
mod watch;

pub use profile::{Method, Obstacle, SamplingFacts};
pub use recording::{SampleContext, Sighting, ThreadState, sightings};
pub use stacks::{Frame, FrameRole, SampleBins, SampleSums, StackTree, add_bins, tidy_stack};
pub use watch::{History, MOST_THREADS, Samples, Step, Watch};
