use mpiscope_compare::{budgets::BudgetRules, launches::Design};
use mpiscope_core::profile::{Bytes, Profile};

use crate::{as_benchmark, run, try_diff};

/// Ten iterations. Rank 1 sends twice what rank 0 does, and one of the allreduces is slow.
fn solver() -> Profile {
    run(50_000_000, |number, rank| {
        rank.path("solve").add_calls(1, 40_000_000);
        rank.path("solve/step").add_calls(10, 3_000_000);
        rank.path("solve/step/dot/MPI_Allreduce").add_calls(19, 100).add_calls(1, 2_000_000);
        rank.path("solve/step/MPI_Allreduce").add_calls(10, 100);
        rank.path("solve/step/MPI_Send").add_transfers(10, 100, Bytes::outgoing(1024 << number));
    })
}

fn check(rule: &str, run: Profile) -> Result<(f64, bool), String> {
    let budgets = BudgetRules::parse(&format!("\n[[budget]]\n{rule}"), "b.toml");
    let checked =
        budgets.and_then(|budgets| budgets.check(&[run])).map_err(|error| error.to_string())?;
    Ok((checked[0].found, checked[0].exceeded))
}

#[test]
fn budgets_measure_the_busiest_rank() {
    let cases = [
        ("path = '**/MPI_Allreduce'\nmax_calls = 30", 30.0, false),
        ("path = '**/MPI_Allreduce'\nper = 'solve/step'\nmax_calls = 2", 3.0, true),
        ("path = 'solve/*/dot/MPI_All*'\nper = '**/step'\nmax_calls = 2", 2.0, false),
        ("path = '**/MPI_Send'\nper = '**/step'\nmax_bytes_out = '2 KiB'", 2048.0, false),
        ("path = '**/MPI_Send'\nmax_bytes_out = 20479", 20480.0, true),
        ("path = '**/MPI_Allreduce'\nmax_p99 = '1ms'", 2e6, true),
        ("path = '**/MPI_Allreduce'\nmax_median = '0.1 µs'", 100.0, false),
        ("path = 'solve/**'\nmax_time = '40ms'", 4e7, false),
        ("per = '**/step'\nmax_time = '4.5ms'", 5e6, true),
        ("path = '**/MPI_Barrier'\nmax_calls = 0", 0.0, false),
        ("path = 'solve/step/MPI_Send'\nmax_calls = 0", 10.0, true),
    ];
    for (rule, found, exceeded) in cases {
        assert_eq!(check(rule, solver()), Ok((found, exceeded)), "{rule}");
    }
    let in_benchmark = "benchmark = 'c*'\npath = '**/MPI_Allreduce'\nmax_calls = 3";
    assert_eq!(check(in_benchmark, as_benchmark("cg", 10, solver())), Ok((3.0, false)));
}

#[test]
fn a_faulty_rule_is_an_error_that_names_the_fault() {
    let cases = [
        ("path = 'solve'\nmax_cals = 2", "unknown field `max_cals`"),
        ("path = 'solve'\nmax_calls = 2\n[[budgets]]", "unknown field `budgets`"),
        (
            "path = 'solve/stpe'\nmax_calls = 2",
            r#"b.toml, line 2: the path "solve/stpe" matches nothing; the nearest is "solve/step""#,
        ),
        ("path = '**/MPI_Barier'\nmax_calls = 0", "\"**/MPI_Barier\" matches nothing"),
        ("path = 'slove/MPI_Barrier'\nmax_calls = 0", "\"slove\" matches nothing"),
        ("path = 'solve'\nper = 'step'\nmax_calls = 2", "\"step\" matches nothing"),
        ("benchmark = 'cg'\nmax_time = '1s'", "the benchmark \"cg\" matches nothing"),
        ("path = 'solve'\nmax_p99 = 5", "a time with its unit"),
        ("path = 'solve'\nmax_calls = nan", "a number of at least 0"),
        ("path = 'solve'\nmax_bytes_in = 5", "doesn't measure"),
        ("path = 'solve'", "sets no limit"),
        ("max_calls = 1", "needs a path"),
    ];
    for (rule, expected) in cases {
        let error = check(rule, solver()).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    for (rule, expected) in [
        ("path = 'halo'\ntime = '5%'", "\"halo\" matches nothing"),
        ("time = 0.05", "a percentage"),
    ] {
        let error =
            try_diff(&[solver()], &[solver()], Design::Separate, &format!("[[threshold]]\n{rule}"));
        assert!(error.unwrap_err().to_string().contains(expected));
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text =
        "\u{feff}# Größe\r\n[[budget]]\r\npath = \"solve/step\"\r\nmax_p99 = \"2500 µs\"\r\n";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [text.as_bytes().to_vec(), utf16] {
        std::fs::write(&file, bytes).unwrap();
        let checked = BudgetRules::read(file.path()).unwrap().check(&[solver()]).unwrap();
        assert_eq!(checked[0].to_string(), "solve/step has 3.00 ms, and max_p99 is 2.50 ms");
    }
}

#[test]
fn a_filtered_run_skips_only_the_rules_that_may_be_for_other_benchmarks() {
    let ran = [as_benchmark("cg", 10, solver())];
    let is_error = |benchmark: &str| {
        let rule = format!("[[budget]]\nbenchmark = '{benchmark}'\npath = 'halo'\nmax_calls = 1");
        BudgetRules::parse(&rule, "").unwrap().for_part(&["cg", "halo"], &ran).check(&ran).is_err()
    };
    assert_eq!(["halo", "*", "cg", "hallo"].map(is_error), [false, false, true, true]);
}
