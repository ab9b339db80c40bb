//! Unwinds stacks without frame pointers: the live one of an MPI call, and the copy in a sample.
//!
//! gimli reads each instruction's rules, and `rules` steps by them through an accessor that can't
//! fault. libgcc's unwinder follows a bad frame until it does. framehop guesses where a frame's
//! address must be read from memory, as with GCC's frames that are both realigned and of varying size.

#[cfg(target_os = "linux")]
mod copy;
#[cfg(target_os = "linux")]
mod elsewhere;
#[cfg(intercepts)]
mod memory;
mod registers;
mod rules;
#[cfg(intercepts)]
mod site;
#[cfg(intercepts)]
mod walk;

#[cfg(target_os = "linux")]
pub use self::{copy::Unwinder, registers::Registers};
#[cfg(intercepts)]
pub use site::Anchor;
