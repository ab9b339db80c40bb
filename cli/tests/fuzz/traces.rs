//! Feeds damaged traces to the reader, and whatever it accepts to every analysis.

use std::{
    fs, io,
    panic::{AssertUnwindSafe, catch_unwind},
};

use fastrand::Rng;
use mpiscope_analysis::report::{self, Length};
use mpiscope_cli::{
    export::perfetto::{self, Excerpt, ExcerptFlags},
    trace::{self, TraceFolder, summarise_traced},
    what_if::{self, Changes},
};
use mpiscope_core::{
    function::MpiFunction,
    label::Label,
    measure::trace::{TracePath, TraceThread},
    profile::Profile,
};

use crate::{
    cases_and_seed,
    heap::with_peak_bytes,
    programs::Program,
    trace_files::{RankTrace, profile_of, ring, save},
};

/// Says whether any file was accepted.
fn analyse(files: &[Vec<u8>], mut profile: Profile) -> bool {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for (rank, bytes) in files.iter().enumerate() {
        fs::write(folder.path().join(format!("rank-{rank}.mpitrace")), bytes).unwrap();
    }
    let Ok(trace) = trace::open(&TraceFolder::at(folder.path()).unwrap().unwrap()) else {
        return false;
    };
    let summary = summarise_traced(&mut profile, &trace).unwrap();
    report::text(&summary, Length::Full);
    report::write(&summary, report::Format::Json, Length::Full, &mut std::io::sink()).unwrap();
    let changes = Changes {
        scale: vec!["assemble=1000".parse().unwrap()],
        balance: vec!["assemble".into(), "(outside regions)".into()],
        ideal_network: true,
    };
    if let Ok(prediction) = what_if::predict(&trace, changes) {
        what_if::text(&prediction, &trace.paths, Length::Full);
    }
    if let Ok(excerpt) = Excerpt::new(&trace, ExcerptFlags::default()) {
        perfetto::write(&excerpt, &mut io::sink()).unwrap();
    }
    true
}

/// These get valid checksums.
fn mutate(rank: &mut RankTrace, random: &mut Rng) {
    let extreme = u64::MAX >> random.choice([0, 0, 1, 2, 10, 32, 44, 56, 62, 63]).unwrap();
    let (header, block) = (&mut rank.header, random.usize(..rank.blocks.len()));
    let words = &mut rank.blocks[block];
    let (at, other) = (random.usize(..words.len()), random.usize(..words.len()));
    let path = random.usize(..header.paths.len());
    let pair = &mut header.clock.pairs[random.usize(..2)];
    match random.u8(..22) {
        0..=2 => words[at] = extreme,
        3..=5 => words[at] ^= 1 << random.u8(..64),
        6 | 7 => words[at] ^= 1 << random.u8(..5),
        8 => words.swap(at, other),
        9 => words.copy_within(at.min(other)..at.max(other), 0),
        10 => rank.lost_blocks = block + random.usize(..2),
        11 => *random.choice([&mut header.start_ns, &mut header.end_ns]).unwrap() = extreme,
        12 => header.counted_from_ns = extreme,
        13 => pair.own_ns = extreme,
        14 => pair.common_ns = extreme as i64,
        15 => header.paths[path].parent = random.u32(..8),
        16 | 17 => {
            header.paths[path].label = Label::Function(*random.choice(MpiFunction::ALL).unwrap())
        }
        18 => header.paths.push(TracePath { parent: path as u32, label: Label::Overflow }),
        19 => header.has_reached_finalize = false,
        20 => header.world_size = extreme as u32,
        _ => {
            let (number, first_path) = (random.u32(..3), random.u32(..8));
            let thread = TraceThread { number, name: "pool".into(), blocks: extreme, first_path };
            header.threads.insert(random.usize(..2), thread);
        }
    }
}

#[test]
fn no_damaged_trace_causes_a_panic_or_a_huge_allocation() {
    const MOST_BYTES: usize = 32 << 20;
    let (cases, seed) = cases_and_seed(600);
    let (mut random, mut accepted) = (Rng::with_seed(seed), 0);
    for case in 0..cases {
        let mut ranks = match random.bool() {
            true => ring(random.u32(1..4), 30, |_, _| random.u64(..1_000_000)),
            false => Program::random(&mut random, 30).run(&|_| 1.0).traces,
        };
        let profile = profile_of(&ranks);
        for _ in 0..random.u8(1..12) {
            mutate(random.choice(&mut ranks).unwrap(), &mut random);
        }
        let mut files: Vec<Vec<u8>> = ranks.iter().map(RankTrace::bytes).collect();
        let file = random.choice(&mut files).unwrap();
        let at = random.usize(..file.len()) >> random.u8(..8);
        match random.u8(..6) {
            0 => file.truncate(at),
            1 => file[at] = random.u8(..),
            _ => {}
        }
        let (outcome, peak) =
            with_peak_bytes(|| catch_unwind(AssertUnwindSafe(|| analyse(&files, profile))));
        assert!(outcome.is_ok() && peak < MOST_BYTES, "case {case} of seed {seed}: {peak} bytes");
        accepted += u64::from(outcome.unwrap());
    }
    assert!(accepted > cases / 2, "only {accepted} were accepted");
}

#[test]
fn ten_times_the_events_take_hardly_more_memory() {
    let peak_bytes = |steps| {
        let (folder, mut random) =
            (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), Rng::with_seed(1));
        let ranks = ring(4, steps, |_, _| random.u64(100_000..200_000));
        let mut profile = profile_of(&ranks);
        save(&ranks, folder.path());
        let folder = TraceFolder::at(&folder.path().join("solver-4.trace")).unwrap().unwrap();
        with_peak_bytes(|| summarise_traced(&mut profile, &trace::open(&folder).unwrap()).unwrap())
            .1
    };
    let [short, long] = [400, 4000].map(peak_bytes);
    assert!(long < short + short / 4, "{short} and {long} bytes");
}
