//! A trace in Perfetto's protobuf format: a track for each thread of each rank, and arrows for messages.

mod excerpt;
mod schema;
mod write;

pub use excerpt::{Excerpt, ExcerptFlags};
pub use write::write;
