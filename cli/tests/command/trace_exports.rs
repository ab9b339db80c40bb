//! The exports of traces, as other tools read them.

use std::{collections::BTreeMap, process::Command};

use fastrand::Rng;
use mpiscope_core::measure::trace::Event;
use serde_json::{Value, json};

use crate::{
    profiles::{AWKWARD_NAMES, MS},
    programs::Program,
    support::{assert_has, succeeded, tool},
    trace_files::RankTrace,
    traces::{chain, saved, with_a_wrong_clock, without_regions},
};

#[test]
fn perfetto_s_own_schema_reads_the_export() {
    let needed = "a Python with Perfetto's schema (pip install perfetto protobuf)";
    let Some(python) =
        tool("MPISCOPE_TEST_PYTHON", &["python3"], &["-c", "import perfetto"], needed)
    else {
        return;
    };
    let read = |ranks: &[RankTrace], flags: &str| -> Value {
        let sandbox = saved(ranks);
        sandbox.stdout(&format!("export . -o run.pftrace {flags}"));
        let mut command = Command::new(&python);
        command
            .args(["-c", include_str!("read_with_perfetto.py")])
            .arg(sandbox.path("run.pftrace"));
        serde_json::from_str(&succeeded(command.output().unwrap())).unwrap()
    };
    let all = read(&chain(), "");
    assert_eq!(
        all["slices"]["rank 1 (node1)/main"],
        json!([["MPI_Recv", 0, 101], ["relay", 101, 121], ["MPI_Send", 121, 121]])
    );
    assert_eq!(all["arrows"], json!([[0, 100, 1, 101], [1, 121, 2, 122]]));
    assert_eq!(
        read(&chain(), "--from 110ms --to 125ms --ranks 2"),
        json!({"slices": {"rank 2 (node2)/main": [["MPI_Recv", 110, 122], ["solve", 122, 125]]}, "arrows": []})
    );
    assert_eq!(read(&with_a_wrong_clock(), "")["arrows"][0], json!([0, 103, 1, 103]));

    let sampled =
        &read(&without_regions(), "--to 23ms --ranks 1")["slices"]["rank 1 (node1)/main, sampled"];
    assert_eq!(
        sampled,
        &json!([["main", 0, 1], ["fluid", 0, 1], ["main", 9, 23], ["particles", 9, 23]])
    );

    let slices = &read(&awkward_names(), "")["slices"]["rank 0 (node0)/main"];
    assert_eq!(slices.as_array().unwrap().len(), AWKWARD_NAMES.len());
}

fn awkward_names() -> [RankTrace; 1] {
    let mut awkward = RankTrace::world::<1>();
    (1..).zip(AWKWARD_NAMES).for_each(|(ms, name)| _ = awkward[0].work(name, ms * MS));
    awkward
}

/// The count and the bytes of the messages from each rank to each other, as their senders wrote them.
fn sent(ranks: &[RankTrace]) -> Value {
    let mut links: BTreeMap<String, [u64; 2]> = BTreeMap::new();
    for (rank, mut words) in
        ranks.iter().flat_map(|it| it.blocks.iter().map(|block| (it.header.rank, &block[..])))
    {
        while let Some((event, rest)) = Event::decode(words) {
            if let Event::Send(message) = event {
                let [count, bytes] =
                    links.entry(format!("{rank}>{}", message.channel.peer)).or_default();
                (*count, *bytes) = (*count + 1, *bytes + message.bytes);
            }
            words = rest;
        }
    }
    json!(links)
}

#[test]
fn the_readers_of_otf2_take_the_export() {
    let python = tool(
        "MPISCOPE_TEST_OTF2_PYTHON",
        &["python3", "/usr/bin/python3"],
        &["-c", "import otf2"],
        "a Python with OTF2's reader",
    );
    let printer = tool("MPISCOPE_TEST_OTF2_PRINT", &["otf2-print"], &["--version"], "otf2-print");
    let Some((python, printer)) = python.zip(printer) else { return };
    let read = |ranks: &[RankTrace]| -> Value {
        let sandbox = saved(ranks);
        sandbox.stdout("export . --format otf2 -o archive");
        assert_has(&sandbox.error("export . -o archive/traces.otf2"), "this exists");
        let anchor = sandbox.path("archive/traces.otf2");
        succeeded(
            Command::new(&printer)
                .args(["--warnings-as-errors", "--show-all"])
                .arg(&anchor)
                .output()
                .unwrap(),
        );
        let script = include_str!("read_with_otf2.py");
        serde_json::from_str(&succeeded(
            Command::new(&python).args(["-c", script]).arg(anchor).output().unwrap(),
        ))
        .unwrap()
    };
    assert_eq!(
        read(&chain())["regions"]["MPI Rank 1"],
        json!([["MPI_Recv", 0, 101], ["relay", 101, 121], ["MPI_Send", 121, 121]])
    );
    assert_eq!(
        read(&awkward_names())["regions"]["MPI Rank 0"].as_array().unwrap().len(),
        AWKWARD_NAMES.len()
    );
    let ranks = Program::random(&mut Rng::with_seed(1), 200).run(&|_| 1.0).traces;
    assert_eq!(read(&ranks)["sent"], sent(&ranks));
}

#[test]
fn otf2_says_what_it_lacks() {
    let sandbox = saved(&chain());
    assert_has(&sandbox.error("export . --format otf2"), "name it with -o");
    assert_has(
        &sandbox.error("export . -o run.otf2 --otf2-library ./none.so"),
        "can't load the OTF2 library",
    );
}
