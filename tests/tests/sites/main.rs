//! Call sites, the work between them, and samples, against lines and counts that the programs fix.
//! These depend on the MPI, so they are run on each.

mod breakdown;
mod c_family;
mod lines;
#[allow(dead_code)]
#[path = "../conformance/programs.rs"]
mod programs;
mod rust;
mod samples;
mod stacks;
#[allow(dead_code)]
#[path = "../dying/support.rs"]
mod support;
mod traces;

const RUST_PROGRAM: &str = env!("CARGO_BIN_EXE_sites");
