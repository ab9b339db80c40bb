//! How each shape of call is recorded. The last column of core's function table calls these.
//!
//! Those that serve a hot function are generic over the wrapper's closure. The others are not.
//!
//! # Safety
//! All take the arguments of the call that they wrap, valid as far as MPI requires.

#![allow(dead_code, reason = "some shapes serve only functions that not every MPI has")]

mod begin;
mod collective;
mod communicators;
mod completion;
mod files;
mod lifetime;
mod other;
mod owners;
mod point_to_point;
mod probes;
mod windows;

pub use self::{
    collective::*, communicators::*, completion::*, files::*, lifetime::*, other::*,
    point_to_point::*, probes::*, windows::*,
};
