//! Settings: from the environment, else from the program, else the default.

pub mod choices;
mod environment;
mod functions;
mod merged;
pub mod spans;

pub use choices::{Checkpoints, Destination, Mode, Report};
pub use functions::Functions;
pub use merged::Settings;
