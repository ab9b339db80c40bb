//! How spans reach the recorder: the guards of our annotations, the Layer, and the Subscriber that
//! `init()` installs.

#![allow(missing_docs, reason = "apart from `Region` and `Layer`, only generated code uses it")]

mod async_region;
#[cfg(feature = "bench")]
pub mod callgrind;
mod foreign;
mod future;
pub mod handshake;
mod layer;
pub mod operation;
mod operation_fields;
mod own_time;
mod region;
pub mod removed;
mod return_type;
mod site;
mod standalone;
mod timed_await;
pub mod uncounted;

pub use async_region::AsyncRegion;
pub use future::{NoBoxedFuture, Returned};
pub use layer::Layer;
pub use own_time::OwnTime;
pub use region::Region;
pub use return_type::ReturnType;
pub use site::{AnnotationSite, ByteCount, Naming, OptionValues, SiteKind};
pub use standalone::install_standalone_subscriber;
pub use timed_await::{RegionSlot, timed_await};
