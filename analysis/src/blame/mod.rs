//! One table of lost time, by rank, place and slot.
//!
//! Waiting goes to what the late rank did meanwhile that the waiters did not. A profile lacks the order of
//! events, so it fills the table by `estimate`, from a model: a run is a row of `phases`, and each ends when
//! its last rank is done. A row's cost is how much shorter the model gets under that row's own cure.
//! A trace has that order, so the late ranks' rows are `traced` in place of the model's, and the
//! cures are replayed.

mod estimate;
mod groups;
mod in_turn;
mod phases;
mod places;
mod role;
mod roles;
mod servers;
mod sites;
mod solos;
mod table;
mod traced;
mod views;

pub(crate) use estimate::blame;
pub(crate) use role::Role;
pub use roles::Roles;
pub(crate) use sites::Site;
pub(crate) use table::{Blame, Late, Loss, Share, Table};
pub use traced::{TracedPlace, TracedSite, TracedWaits};
