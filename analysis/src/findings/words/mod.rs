//! A finding in words: a short headline, then its evidence, then what to try.

mod compose;
mod costless;
mod late_rank;
mod machine;
mod names;
mod shared;

pub use compose::of_loss;
pub use costless::{of_growth, of_leak, of_memory};
pub use names::in_function;
