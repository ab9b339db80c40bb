//! The HPC Challenge benchmark, as Debian builds it: a real program that we can't rebuild.

use std::{collections::BTreeMap, env, fs, path::PathBuf, time::Duration};

use mpiscope_tests::{Job, Outcome, is_open_mpi, number};

use crate::programs::{preload_library, preload_list};

/// One value a line, after two lines of title: a 200 x 200 matrix on a 2 x 2 grid.
const INPUT: &str = "title title HPL.out 8 1 200 1 40 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 \
                     separator 0 0 0 0";

/// Beside mpiP every rank has it at the same address, as mpiP can't relate its sites otherwise.
fn run_hpcc(libraries: &[PathBuf]) -> Outcome {
    let command: &[&str] = if libraries.len() > 1 { &["setarch", "-R", "hpcc"] } else { &["hpcc"] };
    let job =
        Job::new(command[0], 4).args(&command[1..]).env("LD_PRELOAD", preload_list(libraries));
    fs::write(job.folder().join("hpccinf.txt"), INPUT.replace(' ', "\n") + "\n").unwrap();
    // Without optimisation, our wrappers take up to eight of its frames.
    let outcome = job.env("MPIP", "-k 16").limit(Duration::from_secs(600)).run();
    assert!(outcome.file("hpccoutf.txt").lines().any(|line| line == "Success=1"));
    outcome
}

#[test]
#[ignore = "needs hpcc, and runs for as long as its timed loops take"]
fn hpcc_succeeds() {
    assert!(is_open_mpi(), "Debian builds hpcc on Open MPI");
    let outcome = run_hpcc(&[preload_library()]);
    assert_eq!(
        outcome.rows("messages").iter().filter(|pair| pair["from"] != pair["to"]).count(),
        12
    );
    for pair in outcome.rows("messages") {
        assert_eq!(
            (&pair["count"], &pair["bytes"]),
            (&pair["received_count"], &pair["received_bytes"])
        );
    }
}

/// A function, and the offsets in hpcc of its site and two callers.
type Site = (String, Vec<u64>);

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.rsplit_once("0x")?.1, 16).ok()
}

/// The calls of each site in mpiP's tables. Its stacks start with our wrappers.
fn counted_by_mpip(outcome: &Outcome) -> BTreeMap<Site, u64> {
    /// Where Linux on x86-64 puts a program when it doesn't choose at random.
    const PROGRAM: u64 = 0x5555_5555_4000;
    let files = fs::read_dir(outcome.folder()).unwrap().map(|entry| entry.unwrap().path());
    let report = files.into_iter().find(|file| file.extension().is_some_and(|end| end == "mpiP"));
    let report = fs::read_to_string(report.expect("mpiP's report")).unwrap();
    let rows = |title| {
        let table =
            report.split("@--- ").find(|table| table.starts_with(title)).expect("the table");
        table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>())
    };
    let mut stacks = BTreeMap::<&str, Vec<Option<u64>>>::new();
    for row in rows("Callsites").filter(|row| row.len() > 2) {
        let offset = hexadecimal(row[2]).and_then(|address| address.checked_sub(PROGRAM));
        stacks.entry(row[0]).or_default().push(offset.filter(|&offset| offset < 1 << 30));
    }
    let mut calls = BTreeMap::new();
    for row in rows("Callsite Time statistics") {
        if let [name, site, "*", count, ..] = row[..] {
            // Beyond `main` come the C library and `_start`.
            let in_program =
                stacks[site].iter().skip_while(|frame| frame.is_none()).map_while(|frame| *frame);
            let site = (format!("MPI_{name}"), in_program.take(3).collect());
            *calls.entry(site).or_default() += count.parse::<u64>().unwrap();
        }
    }
    calls
}

/// Most of hpcc's loops are timed, so only a tool in the same run sees the same calls.
#[test]
#[ignore = "needs hpcc, and in MPIP_LIBRARY a libmpiP.so with a stack depth of 16"]
fn mpip_next_in_line_counts_the_same_calls_at_the_same_sites() {
    let mpip = env::var_os("MPIP_LIBRARY").expect("MPIP_LIBRARY is set");
    let outcome = run_hpcc(&[preload_library(), mpip.into()]);
    let theirs = counted_by_mpip(&outcome);
    let mut ours = BTreeMap::<Site, u64>::new();
    for site in outcome.rows("sites") {
        let places = [site].into_iter().chain(site["callers"].as_array().unwrap());
        let offsets = places.filter_map(|place| hexadecimal(place["address"].as_str()?)).collect();
        *ours.entry((site["path"][0].as_str().unwrap().into(), offsets)).or_default() +=
            number(site, "calls");
    }
    // mpiP wraps fewer functions.
    ours.retain(|(name, _), _| theirs.keys().any(|(wrapped, _)| wrapped == name));
    println!("{} sites with {} calls", theirs.len(), theirs.values().sum::<u64>());
    assert_eq!(ours, theirs);
    assert!(theirs.len() >= 100);
}
