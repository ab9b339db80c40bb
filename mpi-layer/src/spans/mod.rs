//! How spans reach the recorder: what the guards of annotations call, the Layer, and the Subscriber
//! that `init()` installs.

#[cfg_attr(feature = "off", allow(dead_code))]
pub mod annotations;
mod call;
#[cfg(feature = "bench")]
pub mod callgrind;
pub mod events;
mod foreign;
mod global_filter;
mod labels;
mod layer;
pub mod operation;
mod operation_fields;
mod own_time;
mod per_layer;
pub mod removed;
mod selection;
mod standalone;
pub mod uncounted;

pub use layer::Layer;
#[cfg(intercepts)]
pub use mpiscope_annotations::__profiler::handshake;
pub use own_time::OwnTime;
pub use standalone::install_standalone_subscriber;
