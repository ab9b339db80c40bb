//! Works out a summary.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::Mutex,
    time::{Duration, UNIX_EPOCH},
};

use litemap::LiteMap;
use mpiscope_core::{
    function::{AnyFunction, FunctionClass, Role},
    histogram::QuantileScratch,
    label::{Label, distinct_names},
    lock::locked,
    measure::usage::{Descheduled, PathUsage},
    profile::{Node, Profile, Tree, sort_by_cost},
};

use super::{
    breakdown_rows::Breakdown,
    code_rows::site_rows,
    communicator_rows::{block_rows, communicator_rows},
    figures::{Figures, FlatTotal, per_second},
    hints::hints,
    rows::{
        Direction, FunctionRow, IoRow, LastArrival, MainThreadTimes, MessageRow, PathKind, PathRow,
        RankRow, RegionRow, RunRow, SizeCount,
    },
    sample_rows,
    series_rows::series,
    usage_rows::{memory, thread_rows},
    whole::Summary,
};
use crate::{
    breakdown::Accounts,
    code::Source,
    crowding::Crowding,
    efficiency::Efficiency,
    findings::{Diagnosis, TracedBlame, diagnose},
    job::Job,
    usage,
};

/// Works out everything that reports show.
pub fn summarise(profile: &Profile) -> Summary {
    summary_with(profile, Some(&mut QuantileScratch::default()), None)
}

/// With the findings of a table of blame that the run's trace has filled.
pub fn summarise_with_trace(profile: &Profile, traced: TracedBlame) -> Summary {
    summary_with(profile, Some(&mut QuantileScratch::default()), Some(traced))
}

/// Without the quantiles of paths and regions, which take longest and which no text shows.
pub fn summarise_for_text(profile: &Profile) -> Summary {
    summary_with(profile, None, None)
}

fn summary_with(
    profile: &Profile,
    mut scratch: Option<&mut QuantileScratch>,
    traced: Option<TracedBlame>,
) -> Summary {
    let accounts = &Accounts::new(Job::new(profile));
    let tree = &accounts.job.tree;
    let order = tree.by_time();
    let (functions, regions) = flat_rows(profile, tree, scratch.as_deref_mut());
    let in_regions_ns: u128 =
        tree.children(None).map(|node| profile.nodes[node].sums.main_ns).sum();
    let (cost, usages) = (accounts.profilers_cost(), usage::with_descendants(tree));
    let Diagnosis { findings, caveats } = diagnose(accounts, traced);
    let unmeasured_ns = profile.rank_time_ns().saturating_sub(profile.measured.sum);
    let all_wall_ns = u128::from(profile.wall.max.value) * u128::from(profile.wall.ranks);
    let finalize_wait_ns = all_wall_ns.saturating_sub(profile.wall.sum).min(unmeasured_ns);
    let outside_regions_ns = profile.measured.sum.saturating_sub(in_regions_ns);
    Summary {
        version: 1,
        ranks: profile.expected_ranks,
        wall_ns: profile.wall.max.value,
        measured_ns: profile.measured.max.value,
        rank_time_ns: profile.rank_time_ns(),
        mpi_ns: profile.measured.sum.saturating_sub(profile.compute.sum),
        outside_regions_ns,
        finalize_wait_ns,
        paused_ns: unmeasured_ns - finalize_wait_ns,
        overhead_ns: cost.all_ns,
        overhead_wall_ns: cost.delay_ns,
        start_and_end_ns: profile.start_and_end_ns(),
        complete: profile.is_complete(),
        missing_ranks: profile.missing_ranks().iter().map(|rank| rank.0).collect(),
        warnings: warnings(profile),
        hints: hints(profile, tree, outside_regions_ns),
        run: run_row(profile),
        idle_method: profile.idle_method,
        breakdown: Breakdown::of_run(accounts, finalize_wait_ns),
        efficiency: Efficiency::of_run(profile),
        memory: memory(profile, tree),
        series: series(accounts, &order),
        saved_trace: profile.trace(),
        findings,
        caveats,
        functions,
        regions,
        paths: order
            .iter()
            .map(|&node| path_row(accounts, (node, usages[node]), scratch.as_deref_mut()))
            .collect(),
        sites: site_rows(profile, tree),
        sampling: sample_rows::sampling_row(profile),
        why_unsampled: sample_rows::why_unsampled(profile),
        sampled_functions: sample_rows::function_rows(profile),
        hot_spots: sample_rows::hot_spot_rows(profile, tree),
        io: io_rows(tree, &order),
        ranks_per_bin: profile.bin_width().ranks(),
        ranks_per_message_bin: profile.traffic_width().ranks(),
        per_rank: rank_rows(accounts),
        messages: message_rows(profile),
        collective_messages: block_rows(profile),
        communicators: communicator_rows(profile),
        threads: thread_rows(profile),
        trace: None,
        critical_path: Vec::new(),
        off_critical_path: Vec::new(),
        waits: Vec::new(),
        wait_causes: Vec::new(),
    }
}

fn warnings(profile: &Profile) -> Vec<String> {
    let raised = profile.notes.warnings.iter().map(|(text, by)| match by.ranks {
        all if all >= profile.ranks.count() => text.clone(),
        0 | 1 => format!("{text} (rank {})", by.first_rank),
        some => format!("{text} ({some} ranks, from rank {})", by.first_rank),
    });
    let mut warnings: Vec<String> = raised.collect();
    warnings.extend(Crowding::of(profile).map(|crowding| crowding.to_string()));
    warnings.extend(super::numbered::warning(profile));
    if !profile.unread_sections.is_empty() {
        let tags: Vec<String> = profile.unread_sections.iter().map(ToString::to_string).collect();
        warnings.push(format!(
            "a newer mpiscope saved more than this one can show ({}); update it to see all",
            tags.join(", ")
        ));
    }
    warnings
}

fn run_row(profile: &Profile) -> RunRow {
    const YEAR_10000_MS: u64 = 253_402_300_800_000;
    let run = profile.run.clone();
    let started = Some(run.started_unix_ms).filter(|ms| (1..YEAR_10000_MS).contains(ms));
    let (mut hosts, mut keys) = (LiteMap::<&str, ()>::new(), BTreeMap::new());
    profile.bins.iter().for_each(|bin| _ = hosts.insert(&bin.host, ()));
    // One by one, as collecting would compile a sort for what is sorted.
    for (key, (_, value)) in &profile.notes.keys {
        keys.insert(key.clone(), value.clone());
    }
    RunRow {
        id: run.id,
        started: started.map(|ms| {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(ms)).to_string()
        }),
        program: run.program,
        arguments: run.arguments,
        hosts: hosts.keys().map(|&host| host.into()).collect(),
        mpi_library: run.mpi_library,
        clock: run.clock,
        build: run.build,
        job_id: run.job_id,
        profiler_version: run.profiler_version,
        level: run.level,
        init_ns: run.init_ns,
        keys,
    }
}

fn flat_rows(
    profile: &Profile,
    tree: &Tree,
    mut for_regions: Option<&mut QuantileScratch>,
) -> (Vec<FunctionRow>, Vec<RegionRow>) {
    let mut totals: Vec<FlatTotal> = profile.flat.iter().map(|_| FlatTotal::default()).collect();
    for (index, node) in profile.nodes.iter().enumerate() {
        if let Ok(position) = profile.flat.binary_search_by(|(label, _)| label.cmp(&node.label)) {
            totals[position].add(node, tree.is_recursive(index));
            totals[position].self_ns += tree.self_ns(index);
        }
    }
    let labels: Vec<&Label> = profile.flat.iter().map(|(label, _)| label).collect();
    let (mut functions, mut regions) = (Vec::new(), Vec::new());
    let mut for_functions = QuantileScratch::default();
    let named = profile.flat.iter().zip(distinct_names(&labels));
    for (((label, spread), name), total) in named.zip(totals) {
        let function = label.any_function();
        let scratch =
            if function.is_some() { Some(&mut for_functions) } else { for_regions.as_deref_mut() };
        let Some(figures) = total.figures(spread, scratch) else { continue };
        match function {
            Some(function) => functions.push(FunctionRow {
                name: lasting_name(&function),
                id: function.id(),
                class: function.class(),
                worker_threads_ns: total.worker_ns(),
                figures,
            }),
            None => regions.push(RegionRow {
                display_name: label.display_name(&name),
                name,
                source: total.source.map(Source::of),
                main_thread_self_ns: total.main_self_ns,
                self_ns: total.self_ns,
                figures,
            }),
        }
    }
    sort_by_cost(&mut functions, |row| row.figures.total_ns);
    sort_by_cost(&mut regions, |row| row.figures.total_ns);
    (functions, regions)
}

/// A row's name is `'static`, so that of a newer function is kept, once, for the life of the process.
fn lasting_name(function: &AnyFunction) -> &'static str {
    static KEPT: Mutex<LiteMap<&str, ()>> = Mutex::new(LiteMap::new());
    if let Some(known) = function.known() {
        return known.name();
    }
    let mut kept = locked(&KEPT);
    let found = kept.find_index(function.name()).ok().and_then(|index| kept.get_indexed(index));
    let name = found.map_or_else(|| &*String::from(function.name()).leak(), |(&name, ())| name);
    kept.insert(name, ());
    name
}

fn path_row(
    accounts: &Accounts,
    (index, usage): (usize, PathUsage),
    scratch: Option<&mut QuantileScratch>,
) -> PathRow {
    let Job { profile, tree, .. } = &accounts.job;
    let node = &profile.nodes[index];
    let sizes = node.sizes.iter().filter(|row| row.messages > 0);
    let most_often_last = node
        .bins
        .iter()
        .filter(|(_, sums)| sums.came_last > 0)
        .min_by_key(|(_, sums)| Reverse(sums.came_last));
    let usage = Some(usage)
        .filter(|usage| usage.wall_ns > 0 && 2 * u128::from(usage.wall_ns) >= node.sums.main_ns);
    let efficiency = Efficiency::of_region(node);
    PathRow {
        path: tree.path(index),
        kind: match node.label {
            Label::Region { .. } => PathKind::Region,
            Label::Function(_) | Label::NewerFunction(_) => PathKind::Mpi,
            Label::PhaseBarrier(_) => PathKind::Barrier,
            Label::Overflow => PathKind::Overflow,
        },
        display_name: tree.display_name(index),
        source: node.source.as_ref().map(Source::of),
        self_ns: tree.self_ns(index),
        main_thread_self_ns: node.own.sum,
        worker_threads_ns: node.sums.worker_ns(),
        startup_ns: node.sums.startup_ns,
        compute_ns: node.compute.sum,
        mpi_ns: node.sums.main_ns.saturating_sub(node.compute.sum),
        breakdown: Breakdown::of_path(accounts, Some(index), node.own.sum),
        efficiency,
        balance_of_all_ranks: efficiency
            .map(|of| of.load_balance * f64::from(of.ranks) / f64::from(profile.ranks.count())),
        main_thread: (node.sums.main_ns > 0).then(|| MainThreadTimes {
            min_ns: node.main.min.value,
            mean_ns: node.main.whole_mean(),
            max_ns: node.main.max.value,
            longest_rank: node.main.max.rank,
            busiest_rank: (!node.label.is_mpi()).then_some(node.compute.max.rank),
        }),
        busy_cores: usage.map(|usage| usage.busy_cores()),
        peak_growth_bytes: usage.map(|usage| usage.grown_bytes),
        figures: Figures::of_path(node, scratch),
        message_sizes: sizes
            .map(|row| SizeCount {
                min_bytes: row.class.smallest(),
                max_bytes: row.class.largest(),
                count: row.messages,
            })
            .collect(),
        last_to_arrive: most_often_last.map(|(bin, sums)| LastArrival {
            rank: profile.bin_width().first_rank(*bin).0,
            times: sums.came_last,
            calls: sums.calls,
        }),
    }
}

fn io_rows(tree: &Tree, order: &[usize]) -> Vec<IoRow> {
    let mut rows = Vec::new();
    for &index in order {
        let Node { label, sums, total, .. } = &tree.nodes[index];
        let is_io =
            label.any_function().is_none_or(|function| function.class() == FunctionClass::Io);
        let is_timed = total.max.value > 0
            && label.function().is_none_or(|function| function.role() != Role::Posting);
        for (direction, bytes) in
            [(Direction::Read, sums.bytes_in), (Direction::Write, sums.bytes_out)]
        {
            if is_io && bytes > 0 {
                rows.push(IoRow {
                    path: tree.path(index),
                    direction,
                    bytes,
                    rank_mean_ns: total.whole_mean(),
                    rank_max_ns: total.max.value,
                    worker_threads_ns: sums.worker_ns(),
                    bytes_per_s: is_timed.then(|| per_second(bytes, total.max.value)),
                });
            }
        }
    }
    rows
}

fn rank_rows(accounts: &Accounts) -> Vec<RankRow> {
    let profile = accounts.job.profile;
    let mut idle_ns = vec![None::<u64>; mpiscope_core::profile::MAX_BINS as usize];
    for (bin, sums) in
        profile.nodes.iter().filter(|node| node.known.idle).flat_map(|node| &node.bins)
    {
        // Idle time is kept for all threads together; give the main thread its share.
        let on_main =
            u128::from(sums.idle_ns) * u128::from(sums.main_ns) / u128::from(sums.total_ns.max(1));
        let sum = idle_ns[usize::from(*bin)].get_or_insert(0);
        *sum = sum.saturating_add(on_main as u64);
    }
    let counts = sample_rows::counts_by_bin(profile);
    let row = |(at, bin): (usize, &mpiscope_core::profile::RankBin)| {
        let usage = bin.usage();
        let counts = counts.binary_search_by_key(&bin.index, |it| it.0).ok().map(|at| counts[at].1);
        RankRow {
            rank: bin.first_rank.0,
            ranks: bin.ranks,
            host: bin.host.clone(),
            threads: bin.threads,
            compute_ns: bin.compute_ns(),
            mpi_ns: bin.mpi_ns,
            idle_ns: idle_ns[usize::from(bin.index)].map(|ns| ns.min(bin.mpi_ns)),
            breakdown: Breakdown::of_bin(accounts, at),
            file_io: bin.activity().filter(|it| !it.counts_sockets).and_then(|it| it.files),
            cpu_ns: usage.map(|usage| usage.cpu_ns),
            cores: usage.map(|usage| usage.layout.cores).filter(|&cores| cores > 0),
            pool_threads: usage.map(|usage| usage.layout.pool),
            descheduled_ns: usage.and_then(|usage| usage.descheduled).map(Descheduled::all_ns),
            peak_memory_bytes: usage.and_then(|usage| usage.peak_memory_bytes),
            minor_faults: usage.map(|usage| usage.minor_faults),
            major_faults: usage.map(|usage| usage.major_faults),
            instructions: counts.map(|sums| sums.instructions),
            cycles: counts.map(|sums| sums.cycles),
        }
    };
    profile.bins.iter().enumerate().map(row).collect()
}

fn message_rows(profile: &Profile) -> Vec<MessageRow> {
    let width = profile.traffic_width();
    let row = |link: &mpiscope_core::profile::Link| MessageRow {
        from: width.first_rank(link.from).0,
        to: width.first_rank(link.to).0,
        count: link.flow().count,
        bytes: link.flow().bytes,
        received_count: link.received.count,
        received_bytes: link.received.bytes,
    };
    profile.links.iter().map(row).collect()
}
