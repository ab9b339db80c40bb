//! What the MPI library exports, against what we wrap.

use std::{collections::BTreeSet, path::Path, process::Command};

use mpiscope::MpiFunction;
use mpiscope_tests::{mpi_tool, succeed};

use crate::programs::preload_library;

fn functions_in(library: &Path) -> BTreeSet<String> {
    let listing = succeed(Command::new("nm").args(["-D", "--defined-only"]).arg(library));
    let symbols = listing.lines().filter_map(|line| line.split_once(' ')?.1.split_once(' '));
    symbols.filter(|(kind, _)| ["T", "W"].contains(kind)).map(|(_, name)| name.into()).collect()
}

pub fn of_preload_library() -> BTreeSet<String> {
    functions_in(&preload_library())
}

/// The file of the MPI library that we are built for.
pub fn mpi_library() -> String {
    let needed = succeed(Command::new("ldd").arg(preload_library()));
    let file = needed.split_whitespace().find(|word| word.contains("/libmpi"));
    file.expect("the preload library needs an MPI").into()
}

pub fn of_mpi() -> BTreeSet<String> {
    let mut functions = functions_in(mpi_library().as_ref());
    functions.retain(|name| name.starts_with("MPI_") || name.starts_with("MPIX_"));
    functions
}

/// The patterns in the first column of the manual's table of what is not wrapped.
fn documented_patterns() -> Vec<&'static str> {
    let page = include_str!("../../../docs/mpi-calls.md");
    let section = page.split("\n## ").find(|section| section.starts_with("What is not wrapped"));
    let cells = section.expect("the section").lines().filter_map(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    }
}

#[test]
fn the_manual_has_a_reason_for_each_export_that_is_not_wrapped() {
    let (exported, wrapped, patterns) = (of_mpi(), of_preload_library(), documented_patterns());
    let mut unwrapped: Vec<&String> = exported.difference(&wrapped).collect();
    println!(
        "{} exported, and these {} not wrapped: {unwrapped:?}",
        exported.len(),
        unwrapped.len()
    );
    unwrapped.retain(|name| !patterns.iter().any(|pattern| matches(pattern, name)));
    assert!(exported.len() > 400 && unwrapped.is_empty(), "{unwrapped:?}");
}

#[test]
fn every_function_with_an_id_is_wrapped_if_the_header_declares_it() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/c/plugin.c");
    let header = succeed(Command::new(mpi_tool("mpicc")).args(["-E", source]));
    let words: BTreeSet<&str> = header.split([' ', '(', '\n']).collect();
    let names = (0..).map_while(MpiFunction::from_id).map(|function| function.name());
    let declared: BTreeSet<String> =
        names.filter(|name| words.contains(name)).map(Into::into).collect();

    let (wrapped, own): (BTreeSet<_>, BTreeSet<_>) =
        of_preload_library().into_iter().partition(|name| name.starts_with("MPI_"));
    assert_eq!(wrapped, declared);
    let expected =
        ["annotations_v1", "flush", "init", "preload_elect_v1", "region_begin", "region_end"];
    let of_libc = "sigaction signal bsd_signal sysv_signal __sysv_signal sigset longjmp _longjmp siglongjmp __longjmp_chk dlclose \
        _exit _Exit quick_exit execl execle execlp execv execve execvp execvpe fexecve";
    let expected = expected
        .map(|name| format!("mpiscope_{name}"))
        .into_iter()
        .chain(of_libc.split(' ').map(Into::into));
    assert_eq!(own, expected.collect());
}
