//! Ways to combine one value per rank.

mod combine;
mod moments;
mod number;
mod wire;
mod with_rank;

pub use combine::Reduction;
pub use moments::Moments;
pub use number::{Max, Min, Number, Sum};
pub use wire::Wire;
pub use with_rank::{MaxWithRank, MinWithRank, WithRank};
