//! The recorder's memory and its limits.

mod allocation;
mod limit;
mod purpose;

pub(crate) use allocation::allocate_into;
pub use allocation::allocating;
pub(crate) use limit::Limit;
pub use limit::limit_warnings;
pub(crate) use purpose::{Purpose, TABLE_ENTRY_BYTES, make_room, noted};
