//! The wrappers of all other MPI functions. They feed the recorder directly, so no log filter can
//! lose a call, and none pays for a subscriber.
//!
//! Arguments are inspected only after a call has succeeded, and only where the standard says that
//! they are significant: the others may be null or garbage.

mod arguments;
mod awaited;
pub mod blind_spots;
mod blocks;
mod booking;
pub mod bypass;
mod call;
mod datatypes;
mod events;
mod general;
mod generated;
#[cfg(wraps_libc)]
mod long_jump;
mod neighbours;
mod payload;
mod quick;
mod requests;
mod scratch;
mod shapes;
mod status;
mod timer;
mod traced;
#[cfg(wraps_libc)]
mod unloading;

pub use awaited::describe;
pub use general::timed;
pub use generated::ADDRESSES;

/// Called once MPI is running.
pub fn start() {
    datatypes::keep_common_sizes();
    #[cfg(wraps_libc)]
    long_jump::prepare();
    #[cfg(wraps_libc)]
    unloading::keep_linked();
    requests::start();
    status::check_layout();
}
