//! A running job, as `mpiscope top` shows it.

mod ranks;
mod screen;
mod view;

pub use screen::{Size, screen};
pub use view::View;
