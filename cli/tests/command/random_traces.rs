//! Random programs of every way of waiting are matched and replayed exactly.

use std::collections::BTreeMap;

use fastrand::Rng;
use mpiscope_analysis::summary::{Summary, WaitKind};
use mpiscope_cli::{
    trace::{self, Trace, TraceFolder, summarise_traced},
    what_if::{Changes, Scaling, predict},
};

use crate::{
    programs::{KnownWait, Program, REGIONS, Run},
    support::Sandbox,
    trace_files,
};

const PROGRAMS: u64 = 100;

fn analysed(sandbox: &Sandbox, run: &Run) -> (Trace, Summary) {
    trace_files::save(&run.traces, &sandbox.path(""));
    let folder = sandbox.path(format!("solver-{}.trace", run.traces.len()));
    let trace = trace::open(&TraceFolder::at(&folder).unwrap().unwrap()).unwrap();
    let summary = summarise_traced(&mut trace_files::profile_of(&run.traces), &trace).unwrap();
    (trace, summary)
}

/// By rank and call, within the covered stretch. A wait may go unseen only if the call that ties it to
/// its partner began before that stretch, where a ring may have lost it.
#[track_caller]
fn assert_waits_are_exact(run: &Run, summary: &Summary, seed: u64) {
    let from_ns = summary.trace.unwrap().from_ns;
    let mut sums: BTreeMap<(u32, &str), [u64; 3]> = BTreeMap::new();
    for KnownWait { rank, function, span, tied_ns } in
        run.waits.iter().filter(|it| it.span.end > from_ns)
    {
        let [least_ns, _, most_ns] = sums.entry((*rank, function.name())).or_default();
        *least_ns += if *tied_ns >= from_ns { span.end - span.start } else { 0 };
        *most_ns += span.end - span.start.max(from_ns);
    }
    for row in summary.waits.iter().filter(|row| row.kind != WaitKind::Finalize) {
        sums.entry((row.rank, &row.path[0])).or_default()[1] += row.ns;
    }
    sums.retain(|_, least_found_most| !least_found_most.is_sorted());
    assert!(sums.is_empty(), "seed {seed}: {sums:?}");
    let critical_ns: u64 = summary.critical_path.iter().map(|row| row.ns).sum();
    assert_eq!(critical_ns, run.wall_ns() - from_ns, "seed {seed}");
}

#[test]
fn waits_and_predictions_are_those_of_the_simulation() {
    for seed in 0..PROGRAMS {
        let (mut random, sandbox) = (Rng::with_seed(seed), Sandbox::new());
        let program = Program::random(&mut random, 120);
        let run = program.run(&|_| 1.0);
        let (trace, summary) = analysed(&sandbox, &run);
        assert_waits_are_exact(&run, &summary, seed);

        let (name, factor) =
            (random.choice(REGIONS).unwrap(), random.choice([0.25, 0.5, 3.0]).unwrap());
        let changes =
            Changes { scale: vec![Scaling { name: name.into(), factor }], ..Changes::default() };
        let prediction = predict(&trace, changes).unwrap();
        let true_ns = program.run(&|region| if region == name { factor } else { 1.0 }).wall_ns();
        assert_eq!(
            (prediction.predicted_wall_ns, prediction.warnings),
            (true_ns, vec![]),
            "seed {seed}"
        );
    }
}

#[test]
fn rings_that_have_lost_their_starts_give_the_waits_of_what_is_left() {
    for seed in 0..PROGRAMS / 2 {
        let mut random = Rng::with_seed(seed);
        let mut run = Program::random(&mut random, 400).run(&|_| 1.0);
        for rank in &mut run.traces {
            rank.lost_blocks = random.usize(..rank.blocks.len() / 2);
        }
        let (_, summary) = analysed(&Sandbox::new(), &run);
        assert_waits_are_exact(&run, &summary, seed);
        // A send may truly lack its receive, which was freed before the ring's start.
        let warnings = summary.warnings.concat();
        assert!(!warnings.contains("don't match") && !warnings.contains("rules out"), "{warnings}");
    }
}
