//! Interception: bytes and peers, the preload library, and life beside other tools.
//! Unlike most tests, these depend on the MPI, so they are run on each.

mod exports;
mod fortran;
mod hpcc;
mod launching;
mod own_messages;
mod preload;
mod programs;
mod rust;
mod suite;
mod tools;
