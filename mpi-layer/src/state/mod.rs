//! What the process knows of its run: the settings, the switches that follow them, and the phase.

pub mod phase;
pub mod session;
pub mod settings;
pub mod switches;
