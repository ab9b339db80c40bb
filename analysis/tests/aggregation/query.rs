use mpiscope_analysis::{
    query::{Measure::*, Statistic::*, *},
    report::{self, Format, Length},
    summary::summarise,
};
use mpiscope_core::{
    function::{FunctionClass, MpiFunction},
    label::Label,
    profile::{Bytes, NodeRef, Profile, Rank, RankBuilder},
};
use proptest::prelude::*;

use crate::jobs::*;

/// Rank r takes r + 1 times as long as rank 0, whose `solve` takes 100 ns and calls itself.
fn solver_rank(rank: u32, world_size: u32) -> Profile {
    let scale = u64::from(rank) + 1;
    let mut builder = RankBuilder::new(Rank(rank), world_size, 200 * scale);
    builder.facts.host = host_of(Rank(rank));
    builder.path("solve").add_calls(1, 100 * scale);
    builder.path("solve/solve").add_calls(2, 20 * scale);
    builder.path("solve/solve/MPI_Send").add_transfers(4, 5 * scale, Bytes::outgoing(8));
    builder.path("solve/MPI_Allreduce").add_transfers(1, 10 * scale, Bytes::outgoing(16));
    builder.path("write").add_transfers(1, 30 * scale, Bytes::outgoing(1000));
    builder.path("write/MPI_Send").add_transfers(2, 3 * scale, Bytes::outgoing(500));
    builder.finish()
}

fn solver(ranks: u32, world_size: u32) -> Profile {
    merged((0..ranks).map(|rank| solver_rank(rank, world_size)))
}

fn written(rows: &Rows, format: Format) -> String {
    let mut out = Vec::new();
    rows.write(format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// The CSV rows, joined by spaces.
fn brief(rows: &Rows) -> String {
    written(rows, Format::Csv).lines().skip(1).collect::<Vec<_>>().join(" ")
}

fn partial(plan: &FlushPlan, profile: Profile) -> PartialRows {
    let rank = profile.ranks.first().unwrap();
    let partial = plan.partial(rank, &host_of(rank), &[(0, profile)]);
    postcard::from_bytes(&postcard::to_stdvec(&partial).unwrap()).unwrap()
}

fn flushed(local: Query, cross: Query) -> String {
    let plan = FlushPlan::new(&local, &cross).unwrap();
    let partials = (0..4).map(|rank| partial(&plan, solver_rank(rank, 4)));
    brief(&plan.finish(partials.reduce(|left, right| plan.merge(left, right)).unwrap()))
}

/// The answer for four ranks, which must be the same saved and live.
fn answer(query: Query) -> String {
    let saved = brief(&query.run(&solver(4, 4)).unwrap());
    assert_eq!(saved, flushed(Query::new(), query));
    saved
}

fn by(keys: &[Key], columns: &[Column]) -> Query {
    Query::new().group_by(keys.iter().copied()).select(columns.iter().copied())
}

#[test]
fn nested_time_and_bytes_count_once() {
    let columns = [Sum.of(Calls), Sum.of(Time), Sum.of(SelfTime), Sum.of(BytesOut)];
    assert_eq!(
        answer(by(&[Key::Name], &columns)),
        "solve,12,1000,700, write,4,300,240,4000 MPI_Send,24,260,260,4128 MPI_Allreduce,4,100,100,64"
    );
    assert_eq!(answer(by(&[], &columns)), "44,1300,1300,4192");
    assert_eq!(answer(by(&[Key::Class], &columns[..2])), "point-to-point,24,260 collective,4,100");
    assert_eq!(answer(by(&[Key::Host], &columns[1..2])), "node0,390 node1,910");
}

#[test]
fn statistics_are_over_ranks_or_over_single_calls() {
    let solve = |measure| {
        let all = [Count, Sum, Min, Mean, Max, Quantile(0.5)].map(|stat| stat.of(measure));
        answer(by(&[Key::Name], &all).filter(Filter::functions([MpiFunction::Send])))
    };
    assert_eq!(solve(Time), "MPI_Send,4,260,26,65,104,52");
    assert_eq!(solve(Duration), format!("MPI_Send,24,260,3,{},20,10", 260.0 / 24.0));

    let spread = [StdDev.of(Time), StdDev.of(Duration), RankOfMin.of(Time), RankOfMax.of(Time)];
    let deviation = 125.0f64.sqrt();
    assert_eq!(
        answer(by(&[], &spread).filter(Filter::names(["MPI_Allreduce"]))),
        format!("{deviation},{deviation},0,3")
    );
}

#[test]
fn filters_all_apply() {
    let paths = |filters: &[Filter]| {
        let query = by(&[Key::Path], &[Sum.of(Time)]);
        answer(filters.iter().cloned().fold(query, Query::filter))
    };
    assert_eq!(paths(&[Filter::path(["solve"])]), "solve,1000");
    assert_eq!(
        paths(&[Filter::within(["solve", "solve"]), Filter::ranks([0, 3])]),
        "solve/solve,200 solve/solve/MPI_Send,100"
    );
    assert_eq!(
        paths(&[
            Filter::classes([FunctionClass::PointToPoint]),
            Filter::except(Filter::within(["solve"])),
            Filter::except(Filter::ranks(1..4)),
        ]),
        "write/MPI_Send,6"
    );
    assert_eq!(paths(&[Filter::Threads(Threads::Workers)]), "");
}

#[test]
fn rows_are_ordered_by_any_column_with_gaps_last() {
    let ordered = |order| by(&[Key::Name], &[Sum.of(Calls)]).order_by(Sum.of(BytesOut), order);
    assert_eq!(answer(ordered(Order::Descending).limit(2)), "MPI_Send,24 write,4");
    assert_eq!(answer(ordered(Order::Ascending)), "MPI_Allreduce,4 write,4 MPI_Send,24 solve,12");
}

#[test]
fn the_cross_query_aggregates_the_local_rows() {
    let sends = Query::new().filter(Filter::names(["MPI_Send"]));
    let figures = by(&[Key::Function], &[Count.of(Time), Max.of(Time)]);
    assert_eq!(flushed(sends.clone(), figures.clone()), "MPI_Send,4,104");
    assert_eq!(flushed(sends.group_by([Key::Path]), figures), "MPI_Send,8,80");

    let top = by(&[Key::Path], &[]).order_by(Sum.of(Time), Order::Descending).limit(2);
    assert_eq!(flushed(top, by(&[Key::Name], &[Sum.of(Calls), Sum.of(Time)])), "solve,12,1000");
}

#[test]
fn partial_rows_do_not_grow_with_the_ranks() {
    let most_rows = |cross: Query| {
        let plan = FlushPlan::new(&Query::new(), &cross).unwrap();
        let partials = (0..200).map(|rank| partial(&plan, solver_rank(rank, 200)));
        partials.reduce(|left, right| plan.merge(left, right)).unwrap().row_count()
    };
    assert_eq!(most_rows(Query::new()), 6);
    let per_rank = by(&[Key::Rank, Key::Path], &[]).order_by(Max.of(Time), Order::Descending);
    assert_eq!(most_rows(per_rank.clone().limit(10)), 10);
    assert_eq!(most_rows(per_rank), 1200);
}

fn refusal(query: Query, profile: &Profile) -> String {
    let error = query.run(profile).unwrap_err();
    assert!(matches!(error, QueryError::NotKept { .. }));
    error.to_string()
}

#[test]
fn a_saved_profile_splits_only_time_by_thread() {
    let mut builder = RankBuilder::new(Rank(0), 1, 100);
    builder.path("both").add_calls(5, 10).sums.main_ns = 20;
    builder.path("pool").add_calls(3, 7).sums.main_ns = 0;
    let profile = builder.finish();
    let by_thread = |column| by(&[Key::Path, Key::Thread], &[column]);
    let times = by_thread(Sum.of(Time)).run(&profile).unwrap();
    assert_eq!(brief(&times), "both,0,20 both,workers,30 pool,workers,21");
    let pool = by_thread(Max.of(Duration)).filter(Filter::path(["pool"]));
    assert_eq!(brief(&pool.run(&profile).unwrap()), "pool,workers,7");

    assert!(
        refusal(by_thread(Sum.of(Calls)), &profile).contains("\"both\" ran on the main thread")
    );
    let third = Query::new().filter(Filter::Threads(Threads::Number(3)));
    assert!(refusal(third, &profile).contains("thread 3"));
}

#[test]
fn a_saved_profile_has_no_single_calls_per_rank_but_a_flush_has() {
    let query = by(&[Key::Rank], &[Max.of(Duration)]);
    assert!(refusal(query.clone(), &solver(4, 4)).contains("max_duration_ns"));
    assert_eq!(flushed(query, Query::new()), "0,100 1,200 2,300 3,400");
}

#[test]
fn bins_give_exact_answers_or_none() {
    let (binned, per_rank) = (solver(8, 4096), solver(8, 8));
    let first_bin = by(&[], &[Sum.of(Time)]).filter(Filter::ranks(0..4));
    for query in [Query::new(), by(&[Key::Name], &[]), by(&[Key::Function], &[]), first_bin] {
        assert_eq!(query.run(&binned), query.run(&per_rank));
    }
    for query in [
        by(&[Key::Rank], &[]),
        by(&[Key::Host], &[]),
        by(&[], &[Max.of(Time)]),
        by(&[Key::Path], &[Mean.of(Calls)]),
        by(&[Key::Path], &[Quantile(0.5).of(Time)]),
        by(&[], &[Sum.of(Time)]).filter(Filter::ranks([5])),
    ] {
        assert!(refusal(query, &binned).contains("bins of 4 neighbouring ranks"));
    }
}

#[test]
fn names_stay_apart_and_stay_text() {
    let mut builder = RankBuilder::new(Rank(0), 1, 100);
    let new_of = |origin: &str| Label::Region { name: "new".into(), origin: origin.into() };
    for label in [new_of("app::Grid"), new_of("app::SubGrid"), Label::region("=cmd\x1b[2J")] {
        let node = builder.child(NodeRef::ROOT, &label);
        builder.measures(node).add_calls(1, 1500);
    }
    let (profile, query) = (builder.finish(), by(&[Key::Path], &[Sum.of(Time), Sum.of(BytesIn)]));
    let grid = query.clone().filter(Filter::names(["Grid::new"])).run(&profile).unwrap();
    assert_eq!(grid.rows().len(), 1);

    let rows = query.limit(2).run(&profile).unwrap().with_keys([("step", "+1")]);
    assert_eq!(
        written(&rows, Format::Text),
        "1 rank, step = +1\n\
         path           sum time  sum bytes in\n\
         =cmd\\u{1b}[2J   1.50 µs             -\n\
         Grid::new       1.50 µs             -\n"
    );
    assert_eq!(
        written(&rows, Format::Csv),
        "path,sum_time_ns,sum_bytes_in,key_step\n'=cmd\\u{1b}[2J,1500,,'+1\nGrid::new,1500,,'+1\n"
    );
    let json: serde_json::Value = written(&rows, Format::Json).parse().unwrap();
    let first =
        serde_json::json!({"path": ["=cmd\x1b[2J"], "sum_time_ns": 1500, "sum_bytes_in": null});
    assert_eq!((&json["rows"][0], &json["keys"]["step"]), (&first, &"+1".into()));
}

const STATISTICS: [Statistic; 9] =
    [Count, Sum, Min, Mean, Max, StdDev, Quantile(0.999), RankOfMin, RankOfMax];
const TOTALS: [Measure; 6] = [Time, SelfTime, IdleTime, Calls, BytesIn, BytesOut];

#[test]
fn figures_that_would_divide_by_zero_are_null_in_json() {
    let mut builder = RankBuilder::new(Rank(0), 1, 0);
    builder.path("instant").add_transfers(1, 0, Bytes::outgoing(8));
    builder.path("instant/MPI_Send").add_transfers(1, 0, Bytes::outgoing(8));
    builder.path("never ended");
    let profile = builder.finish();

    let mut out = Vec::new();
    report::write(&summarise(&profile), Format::Json, Length::Full, &mut out).unwrap();
    let json: serde_json::Value = serde_json::from_slice(&out).unwrap();
    let instant = &json["paths"][0];
    assert_eq!(instant["bytes_out"], 8);
    let ratios = ["bytes_per_s", "efficiency", "busy_cores"].map(|name| &instant[name]);
    assert!(ratios.iter().all(|ratio| ratio.is_null()), "{instant}");
    assert!(json["efficiency"].is_null() && json["io"][0]["bytes_per_s"].is_null());

    for measure in TOTALS.into_iter().chain([Duration]) {
        let query = by(&[Key::Path], &[Mean.of(measure), StdDev.of(measure)]);
        let json = written(&query.run(&profile).unwrap(), Format::Json);
        json.parse::<serde_json::Value>().unwrap();
    }
}

#[test]
fn headings_parse_back_and_nonsense_is_named() {
    for column in STATISTICS.iter().flat_map(|statistic| TOTALS.map(|of| statistic.of(of))) {
        assert_eq!(column.to_string().parse(), Ok(column));
    }
    for (text, fault) in [
        ("time", "is not a column"),
        ("avg_time", "\"avg\" is not a statistic"),
        ("max_heat", "\"heat\" is not a measure"),
        ("p101_time", "between 0 and 1"),
        ("rank_of_max_duration", "not recorded"),
    ] {
        assert!(text.parse::<Column>().unwrap_err().to_string().contains(fault), "{text}");
    }
    let nan = by(&[], &[Quantile(f64::NAN).of(Time)]);
    assert!(matches!(FlushPlan::new(&nan, &Query::new()), Err(QueryError::Invalid(_))));
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_flush_over_any_tree_agrees_with_the_saved_profile(
        job in jobs(&[1, 8, 1024]),
        keys in prop::sample::subsequence(
            &[Key::Host, Key::Path, Key::Name, Key::Function, Key::Class, Key::Thread, Key::Rank][..],
            0..4,
        ),
        measure in prop::sample::select(&TOTALS[..]),
        limit in 1..30usize,
        picks in picks(),
    ) {
        let query = by(&keys, &STATISTICS.map(|statistic| statistic.of(measure)))
            .order_by(Mean.of(Duration), Order::Descending)
            .limit(limit);
        let plan = FlushPlan::new(&Query::new(), &query).unwrap();
        let partials = job.profiles().into_iter().map(|profile| partial(&plan, profile)).collect();
        let live = plan.finish(combined_at_random(partials, &picks, |l, r| plan.merge(l, r)));
        let saved = query.run(&merged(job.profiles())).unwrap();
        prop_assert_eq!(live.rows(), saved.rows());
    }
}
