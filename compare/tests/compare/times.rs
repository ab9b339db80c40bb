use mpiscope_compare::{
    comparison::{ComparisonReport, DEFAULT_LAUNCHES, Outcome, Verdict, turns},
    launches::{BenchmarkRecord, Design, Metric},
};
use mpiscope_core::profile::Profile;

use crate::{Noise, alarms, as_benchmark, diff, run, text, try_diff};

/// 200 steps, in which each rank works for its time and then waits for the other.
fn solver(work_ns: [u64; 2], slow_waits: (u64, u64)) -> Profile {
    let longest = work_ns[0].max(work_ns[1]);
    let (slow_calls, slow_ns) = slow_waits;
    let total = 200 * (longest + 80_000) + slow_calls * (slow_ns - 80_000);
    let profile = run(total, |rank, builder| {
        let work = work_ns[rank as usize];
        let wait = longest - work;
        for (path, before) in [("step", work), ("step/halo", 0), ("step/halo/MPI_Waitall", 0)] {
            let usual = builder.path(path).add_calls(200 - slow_calls, before + wait + 80_000);
            usual.add_calls(slow_calls, before + wait + slow_ns);
        }
        builder.path("step/stencil").add_calls(200, work);
    });
    as_benchmark("step", 200, profile)
}

fn steady(work_ns: [u64; 2]) -> Vec<Profile> {
    vec![solver(work_ns, (0, 80_000)); 10]
}

#[test]
fn a_longer_tail_is_explained() {
    let new = vec![solver([155_000; 2], (20, 410_000)); 10];
    assert_eq!(
        alarms(&diff(&steady([155_000; 2]), &new)),
        [
            "step is 14% slower by its median (13 to 15%): step/halo/MPI_Waitall, whose p99 went from 80.0 to 410 µs"
        ]
    );
}

#[test]
fn the_slow_region_is_blamed_and_not_the_wait_that_it_causes() {
    let report = diff(&steady([200_000; 2]), &steady([200_000, 260_000]));
    let first = &report.comparisons[0].regressions[0];
    assert_eq!(first.cause.as_ref().unwrap(), &["step", "stencil"]);
}

#[test]
fn waiting_longer_after_getting_quicker_is_no_regression() {
    let report = diff(&steady([200_000; 2]), &steady([100_000, 200_000]));
    assert_eq!(report.outcome, Outcome::Fine, "{:?}", alarms(&report));
    assert!(report.comparisons[0].changes.iter().any(|change| change.verdict == Verdict::Moved));
}

#[test]
fn fewer_but_longer_calls_are_no_regression() {
    let batched = |calls| {
        vec![
            run(1_000_000, |_, rank| _ = rank.path("MPI_Send").add_calls(calls, 800_000 / calls));
            5
        ]
    };
    assert_eq!(diff(&batched(400), &batched(200)).outcome, Outcome::Fine);
}

#[test]
fn time_never_gates_on_few_launches_or_on_copies_of_one() {
    let (base, mut new) = (steady([100_000; 2]), steady([900_000; 2]));
    assert_eq!(diff(&base, &new[..3]).outcome, Outcome::Regression);
    assert_eq!(diff(&base, &new[..2]).outcome, Outcome::Inconclusive);
    new.iter_mut().for_each(|copy| copy.run.id = "one".into());
    assert_eq!(diff(&base, &new).outcome, Outcome::Inconclusive);
}

#[test]
fn thresholds_decide_what_is_too_slow() {
    let outcome = |work_ns, rules| {
        try_diff(&steady([200_000; 2]), &steady([work_ns; 2]), Design::Alternated, rules)
            .unwrap()
            .outcome
    };
    assert_eq!(outcome(204_000, ""), Outcome::Fine);
    assert_eq!(
        outcome(204_000, "[[threshold]]\npath = '**/stencil'\ntime = '1%'"),
        Outcome::Regression
    );
    assert_eq!(outcome(240_000, ""), Outcome::Regression);
    assert_eq!(outcome(240_000, "[[threshold]]\ntime = '30%'\nmedian = 'off'"), Outcome::Fine);
}

/// Launches of ten regions of equal cost, on a machine that slows by `drift` with each launch.
fn noisy(noise: &mut Noise, design: Design, drift: f64, slowdown: f64) -> ComparisonReport {
    let order: Vec<usize> = match design {
        Design::Alternated => (0..DEFAULT_LAUNCHES).flat_map(turns).collect(),
        Design::Separate => {
            [0, 1].into_iter().flat_map(|side| [side; DEFAULT_LAUNCHES as usize]).collect()
        }
    };
    let mut sides = [Vec::new(), Vec::new()];
    for (at, side) in order.into_iter().enumerate() {
        let machine = 1e5 * noise.factor(0.02) * (1.0 + drift * at as f64);
        let mut regions_ns = [(); 10].map(|()| machine * (0.03 * noise.normal()).exp());
        regions_ns[7] += side as f64 * slowdown * 10.0 * machine;
        sides[side].push(run(100 * regions_ns.iter().sum::<f64>() as u64, |_, rank| {
            for (index, ns) in regions_ns.iter().enumerate() {
                rank.path(&format!("r{index}")).add_calls(100, *ns as u64);
            }
        }));
    }
    try_diff(&sides[0], &sides[1], design, "").unwrap()
}

fn false_alarms(trials: usize, design: Design, drift: f64) -> usize {
    let mut noise = Noise(2);
    (0..trials)
        .filter(|_| noisy(&mut noise, design, drift, 0.0).outcome == Outcome::Regression)
        .count()
}

#[test]
fn unchanged_code_raises_at_most_one_alarm_in_a_hundred() {
    for design in [Design::Separate, Design::Alternated] {
        assert!(false_alarms(200, design, 0.0) <= 2, "{design:?}");
    }
}

#[test]
fn alternating_cancels_a_drift_that_fools_separate_launches() {
    assert!(false_alarms(40, Design::Separate, 0.02) > 30);
    assert!(false_alarms(40, Design::Alternated, 0.02) <= 1);
}

#[test]
fn a_slowdown_of_a_tenth_is_caught_with_its_region() {
    let mut noise = Noise(3);
    for design in [Design::Separate, Design::Alternated] {
        let caught = (0..100).filter(|_| {
            let report = noisy(&mut noise, design, 0.0, 0.1);
            let first = report.comparisons[0].regressions.first();
            first.is_some_and(|found| {
                found.metric != Metric::Calls && found.cause == Some(vec!["r7".into()])
            })
        });
        let caught = caught.count();
        assert!(caught >= 95, "{design:?}: {caught}");
    }
}

#[test]
fn the_quickest_sample_decides_where_a_neighbour_scatters_the_medians() {
    let side = |work_ns| {
        let mut launches = steady([work_ns; 2]);
        for launch in launches.iter_mut().step_by(2) {
            let mut record = BenchmarkRecord::read(launch).unwrap();
            (record.median_ns, record.mean_ns) = (record.min_ns * 1.4, record.min_ns * 1.4);
            record.write(launch);
        }
        launches
    };
    let report = diff(&side(200_000), &side(228_000));
    assert_eq!(report.comparisons[0].changes[0].verdict, Verdict::Inconclusive);
    assert_eq!(report.comparisons[0].regressions[0].metric, Metric::Min);
    let found = &report.comparisons[0];
    assert!(found.summary.starts_with("step is 10% slower by its min ("), "{}", found.summary);
    assert!(found.regressions[0].text.starts_with(&found.summary));
}

#[test]
fn unchanged_code_takes_two_lines_however_noisy() {
    let mut noise = Noise(4);
    for deviation in [0.0, 0.1, 1.5] {
        let mut side = || {
            Vec::from_iter(
                (0..3).map(|_| solver([(2e5 * noise.factor(deviation)) as u64; 2], (0, 80_000))),
            )
        };
        let shown = text(&try_diff(&side(), &side(), Design::Alternated, "").unwrap());
        assert_eq!(shown.lines().count(), 2, "{shown}");
        assert!(deviation < 1.0 || shown.contains("launches that scatter widely"), "{shown}");
    }
}

#[test]
fn an_inconclusive_slowdown_names_the_region_and_not_the_wait_for_it() {
    let report = diff(&steady([200_000; 2])[..2], &steady([200_000, 260_000])[..2]);
    assert!(
        text(&report).contains("from too few launches. A slowdown is likeliest in step/stencil")
    );
}
