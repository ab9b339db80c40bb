//! Polls in a tight loop, which are all counted and only sometimes timed.

mod loops;
mod profile;
mod repeats;
mod timing;

pub use loops::{PollLoop, PollLoops};
pub use repeats::PollSubject;
pub use timing::{CHORE_NS, PollOrigin, Polls, may_go_untimed};
