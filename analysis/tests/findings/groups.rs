//! Ranks that are judged within their own groups.

use mpiscope_analysis::{findings::FindingKind::LoadImbalance, summary::summarise};

use crate::simulation::{MS, Simulation, assert_near, causes};

const HALVES: [(&str, &[usize]); 2] = [("ocean", &[0, 1]), ("air", &[2, 3])];
const WORLD: (&str, &[usize]) = ("MPI_COMM_WORLD", &[0, 1, 2, 3]);

/// The ocean takes three times as long as the air. They meet in every `coupling`-th of 30 rounds.
fn coupled(own_regions: bool, coupling: usize, late: Option<usize>) -> Simulation {
    let mut job = Simulation::new(4);
    for round in 1..=30 {
        for (model, ms) in HALVES.into_iter().zip([30, 10]) {
            let region = if own_regions { model.0 } else { "model" };
            let ns = |rank| {
                if model.1.contains(&rank) {
                    ms * MS * if late == Some(rank) { 2 } else { 1 }
                } else {
                    0
                }
            };
            job.work(&format!("{region}/step"), ns);
            job.collective_on(model, &format!("{region}/MPI_Allreduce"));
        }
        if round % coupling == 0 {
            job.collective_on(WORLD, "MPI_Barrier");
        }
    }
    job
}

#[test]
fn models_do_not_wait_for_each_other_but_their_difference_is_told() {
    for (own_regions, coupling) in [(true, 1), (true, 30), (false, 30)] {
        let summary = summarise(&coupled(own_regions, coupling, None).finish());
        assert_eq!(summary.findings, []);
        let difference =
            "ocean (ranks 0-1) computes for a mean of 900 ms, and air (ranks 2-3) for 300 ms";
        assert!(summary.caveats[0].contains(difference), "{:?}", summary.caveats);
    }
}

#[test]
fn a_late_rank_is_found_in_the_quicker_model_too() {
    for (own_regions, coupling, path) in [(true, 1, "air/step"), (false, 30, "model/step")] {
        let finding =
            coupled(own_regions, coupling, Some(3)).only_finding(LoadImbalance, Some(3), path);
        assert_near(finding.cost_ns, 150 * MS);
        assert!(finding.text.starts_with("Within air (ranks 2-3), rank 3"), "{finding:?}");
    }
}

#[test]
fn the_rows_of_one_solver_are_no_groups() {
    let found = coupled(false, 1, None).findings();
    assert_eq!(causes(&found), [(LoadImbalance, Some(0), "model/step".into())]);
}

#[test]
fn a_small_communicator_sets_no_floor_for_a_large_one() {
    let mut job = Simulation::new(4);
    for _ in 0..100 {
        job.work("step", |_| MS);
        HALVES
            .into_iter()
            .for_each(|half| job.collective_taking(half, "step/MPI_Allreduce", 2_000));
        job.collective_taking(WORLD, "step/MPI_Allreduce", 60_000);
    }
    let summary = summarise(&job.finish());
    assert_eq!(
        summary.communicators.iter().map(|row| row.idle_ns).collect::<Vec<_>>(),
        [Some(0); 3]
    );
}
