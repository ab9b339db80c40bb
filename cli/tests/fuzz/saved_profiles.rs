//! Feeds damaged profiles to the reader, and whatever it accepts to every output.
//!
//! Mutants get a valid checksum, and those that are accepted are mutated further.

use std::{fs, io, panic::catch_unwind};

use fastrand::Rng;
use mpiscope_analysis::{
    idle::TransferBaseline,
    query::{Column, Key, Query},
    report::{self, Format, Length},
    summary::summarise,
};
use mpiscope_cli::{
    export::{caliper, interval_log, stacks},
    html,
    scaling::{Run, ScalingMode, Study},
};
use mpiscope_core::{
    format::{self, HEADER_BYTES},
    function::MpiFunction,
    label::Label,
    measure::communicators::{CommunicatorFacts, CommunicatorRow, HomeGroup},
    profile::{CommunicatorId, Ending, NodeRef, Profile, ThreadState},
};

use crate::{cases_and_seed, heap::with_peak_bytes, profiles};

fn write_everything(profile: &Profile, random: &mut Rng) -> io::Result<()> {
    let out = &mut io::sink();
    let summary = summarise(profile);
    let format = [Format::Text, Format::Json, Format::Csv];
    format.iter().try_for_each(|&format| report::write(&summary, format, Length::Full, out))?;
    html::report(profile, summarise(profile), out)?;
    caliper::write(profile, out)?;
    stacks::write_folded(profile, out)?;
    interval_log::write(profile, out)?;
    // A profile without any time has no flame graph.
    let _ = stacks::write_flame_graph(profile, out);

    let statistic = random.choice(["sum", "min", "mean", "max", "stddev", "p99"]).unwrap();
    let measure =
        random.choice(["duration", "time", "self_time", "idle_time", "calls", "bytes_in"]).unwrap();
    let column: Column = format!("{statistic}_{measure}").parse().unwrap();
    let key = random.choice([
        Key::Path,
        Key::Name,
        Key::Class,
        Key::Thread,
        Key::Rank,
        Key::Host,
        Key::Site,
    ]);
    if let Ok(rows) = Query::new().group_by(key).select([column]).run(profile) {
        rows.write(random.choice(format).unwrap(), io::sink())?;
    }

    let runs = [profile, &profiles::amdahl(3)].into_iter().filter_map(Run::of).collect();
    if let Some(study) = Study::new(ScalingMode::Strong, runs) {
        study.text();
        study.write_csv(&mut io::sink())?;
    }

    let mut merged = profile.clone();
    TransferBaseline::of(profile).estimate(&mut merged);
    if merged.merge(profiles::solver_rank(3)).is_ok() {
        summarise(&merged);
    }
    Ok(())
}

/// Most of the payload is variable-length integers, so most mutations put an extreme one in.
fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(HEADER_BYTES..bytes.len());
    match random.u8(..10) {
        0 => bytes[at] ^= 1 << random.u8(..8),
        1 => bytes[at] = random.u8(..),
        2 => drop(bytes.drain(at..(at + random.usize(1..40)).min(bytes.len() - 1))),
        3 => {
            let from = random.usize(HEADER_BYTES..bytes.len());
            let piece = bytes[from..(from + random.usize(1..200)).min(bytes.len())].to_vec();
            bytes.splice(at..at, piece);
        }
        _ => {
            let bits =
                random.choice([0, 1, 2, 7, 10, 16, 20, 32, 62, 63, 64, 64, 89, 90, 128]).unwrap();
            let mut value = u128::MAX.checked_shr(128 - bits).unwrap_or(0);
            let mut varint = Vec::new();
            while value >= 0x80 {
                varint.push(value as u8 | 0x80);
                value >>= 7;
            }
            varint.push(value as u8);
            let length = bytes[at..].iter().position(|&byte| byte < 0x80).unwrap_or(0);
            bytes.splice(at..=at + length, varint);
        }
    }
}

/// Changes that span several fields, or the inside of a histogram, which bytes rarely hit upon.
fn mutate_structure(profile: &mut Profile, random: &mut Rng) {
    let mut extreme = || u64::MAX >> random.choice([0, 0, 1, 2, 24, 40, 63]).unwrap();
    let (value, count) = (extreme(), extreme());
    let Some(at) = random.choice(0..profile.nodes.len()) else { return };
    let node = &mut profile.nodes[at];
    match random.u8(..11) {
        0 | 1 => node.durations.record(value, count),
        2 => node.bins.iter_mut().for_each(|(_, sums)| {
            (sums.total_ns, sums.main_ns, sums.idle_ns, sums.calls) = (value, value, count, count);
        }),
        3 => node.sizes.iter_mut().for_each(|row| (row.calls, row.min_ns) = (count, value)),
        4 => node.bins.truncate(random.usize(..2)),
        5 => node.durations = Default::default(),
        6 => node.label = Label::Function(*random.choice(MpiFunction::ALL).unwrap()),
        7 => drop(profile.nodes.remove(at)),
        8 => profile.bins.iter_mut().for_each(|bin| (bin.measured_ns, bin.mpi_ns) = (value, count)),
        9 => {
            for (_, sums) in node.parts.sites_mut().iter_mut().flat_map(|row| &mut row.bins) {
                (sums.ns, sums.main_ns, sums.before_ns, sums.main_before_ns) =
                    (value, count, count, value);
            }
            node.parts.stacks_mut().change_bins(&|bins| {
                bins.iter_mut().for_each(|(_, sums)| {
                    (sums.ns, sums.main_ns, sums.cycles) = (value, count, count)
                });
            });
        }
        _ => {
            profile.world_size = random.u32(4..5000);
            profile.expected_ranks = profile.world_size;
        }
    }
}

fn in_two_groups() -> Profile {
    let mut profile = profiles::hybrid_solver("pool");
    let world = profile.communicators()[0].clone();
    for id in [6, 7].map(CommunicatorId) {
        profile.communicators_mut().push(CommunicatorRow {
            facts: CommunicatorFacts { id, size: 2, ..world.facts.clone() },
            ..world.clone()
        });
    }
    for bin in &mut profile.bins {
        *bin.group_mut() = Some(HomeGroup {
            id: CommunicatorId(6 + u64::from(bin.index) / 2),
            calls: 100,
            other_calls: 0,
        });
    }
    profile
}

#[test]
fn no_damaged_profile_causes_a_panic_or_a_huge_allocation() {
    const MOST_KEPT: usize = 500;
    const MOST_BYTES: usize = 32 << 20;
    let (cases, seed) = cases_and_seed(1500);
    let mut random = Rng::with_seed(seed);
    let dead = profiles::ended(profiles::solver_rank(1), Ending::Panic, "overflow");
    let seeds = [
        profiles::solver_with_code("relax"),
        dead,
        profiles::large(3, 10),
        profiles::amdahl(2),
        profiles::solver_over_time(),
        profiles::hybrid_solver("pool"),
        in_two_groups(),
    ];
    let mut corpus: Vec<Vec<u8>> = seeds.iter().map(format::encode_unchecked).collect();
    for version in 1..=format::VERSION {
        let sample = format!("../core/tests/formats/version-{version}/sample.mpiscope");
        corpus.push(fs::read(sample).unwrap());
    }

    let (originals, mut accepted) = (corpus.len(), 0);
    for case in 0..cases {
        let mut bytes = corpus[random.usize(..corpus.len())].clone();
        let mut byte_mutations = random.u8(1..4);
        if random.u8(..4) == 0 {
            let mut profile = format::decode(&bytes).unwrap();
            mutate_structure(&mut profile, &mut random);
            (bytes, byte_mutations) = (format::encode_unchecked(&profile), 0);
        }
        (0..byte_mutations).for_each(|_| mutate(&mut bytes, &mut random));
        format::seal(&mut bytes);
        let mut own_random = random.fork();
        let (outcome, peak) = with_peak_bytes(|| {
            catch_unwind(std::panic::AssertUnwindSafe(|| {
                let profile = format::decode(&bytes).ok()?;
                write_everything(&profile, &mut own_random).unwrap();
                Some(profile.missing_ranks().count() as usize)
            }))
        });
        // The summary lists each missing rank.
        let allowed = |missing: &Option<usize>| MOST_BYTES + 24 * missing.unwrap_or(0);
        if !outcome.as_ref().is_ok_and(|missing| peak <= allowed(missing)) {
            let file = format!("{}/fuzz-{seed}-{case}.mpiscope", env!("CARGO_TARGET_TMPDIR"));
            fs::write(&file, &bytes).unwrap();
            panic!("{file} panicked, or took too much memory ({peak} bytes)");
        }
        if let Ok(Some(missing)) = outcome {
            accepted += 1;
            match corpus.len() {
                _ if missing > 10_000 => {}
                MOST_KEPT => corpus[random.usize(originals..MOST_KEPT)] = bytes,
                _ => corpus.push(bytes),
            }
        }
    }
    println!("{accepted} of {cases} mutants were accepted");
    assert!(accepted > cases / 20, "too few mutants got past the reader to test the outputs");
}

#[test]
fn a_declared_length_reserves_nothing_that_the_file_cannot_fill() {
    let good = format::encode_unchecked(&profiles::solver_rank(0));
    for at in HEADER_BYTES..good.len() {
        let mut bytes = good.clone();
        bytes.splice(at..=at, [0xff, 0xff, 0xff, 0xff, 0x0f]);
        format::seal(&mut bytes);
        let (_, peak) = with_peak_bytes(|| format::decode(&bytes));
        assert!(peak < 1 << 20, "{peak} bytes for a length at {at}");
    }
}

#[test]
fn the_densest_file_grows_by_a_bounded_factor() {
    let mut profile = profiles::ended(profiles::solver_rank(0), Ending::Checkpoint, "");
    profile.states[0].threads =
        vec![ThreadState { number: 0, regions: Vec::new(), call: None }; 100_000];
    let bytes = format::encode_unchecked(&profile);
    let (_, peak) = with_peak_bytes(|| format::decode(&bytes));
    assert!(peak < 100 * bytes.len(), "{peak} bytes for a file of {}", bytes.len());
}

#[test]
fn a_long_name_above_many_paths_is_refused_before_reports_repeat_it() {
    let mut builder = profiles::builder(0, 1, 1);
    let parent = builder.child(NodeRef::ROOT, &Label::region("x".repeat(1 << 20)));
    for child in 0..1000 {
        let child = builder.child(parent, &Label::region(child.to_string()));
        builder.measures(child).add_calls(1, 1);
    }
    let error = format::decode(&format::encode_unchecked(&builder.finish())).unwrap_err();
    assert!(error.to_string().contains("512 MiB"), "{error}");
}
