//! No damaged file may cause a panic or a huge allocation. For a longer run:
//! `MPISCOPE_FUZZ_CASES=1000000 MPISCOPE_FUZZ_SEED=2 cargo test -p mpiscope-cli --test fuzz`

mod heap;
#[path = "../command/profiles.rs"]
mod profiles;
#[path = "../command/programs.rs"]
mod programs;
mod saved_profiles;
#[path = "../command/trace_files.rs"]
mod trace_files;
mod traces;

fn cases_and_seed(usual_cases: u64) -> (u64, u64) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    (setting("MPISCOPE_FUZZ_CASES", usual_cases), setting("MPISCOPE_FUZZ_SEED", 1))
}
