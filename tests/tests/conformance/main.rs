//! Interception: bytes and peers, the preload library, and life beside other tools.
//! Unlike most tests, these depend on the MPI, so they are run on each.

mod exports;
mod hpcc;
mod own_messages;
mod preload;
mod programs;
mod rust;
mod suite;
mod tools;
