//! Made-up jobs, and the ways to put their ranks together.

use mpiscope_core::{
    format,
    measure::{
        communicators::CommunicatorFacts,
        series::{PathSeries, PathSlot, RankSlot},
        usage::{Descheduled, PathUsage, ThreadLayout, Usage},
    },
    profile::{
        Bytes, CodeRow, CodeSums, CommunicatorId, Flow, Measures, Place, PreviousCall, Profile,
        Rank, RankBuilder, Stack,
    },
};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    test_runner::RngSeed,
};

pub const PATHS: [&str; 9] = [
    "MPI_Barrier",
    "output",
    "output/MPI_Send",
    "solve",
    "solve/MPI_Allreduce",
    "solve/MPI_Send",
    "solve/solve",
    "solve/solve/MPI_Send",
    "solve/solve/smooth",
];

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(4);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Some equal calls on one path, which sent `bytes` each to `peer`.
#[derive(Clone, Debug)]
pub struct Event {
    pub path: &'static str,
    pub calls: u64,
    pub ns: u64,
    pub bytes: u64,
    pub peer: u32,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub world_size: u32,
    /// Ascending by rank. A large world has only a few of its ranks here.
    pub ranks: Vec<(Rank, Vec<Event>)>,
}

pub fn jobs(world_sizes: &'static [u32]) -> impl Strategy<Value = Job> {
    prop::sample::select(world_sizes).prop_flat_map(|world_size| {
        // Few durations give ties between ranks, and ranks near the ends share bins.
        let ns = prop_oneof![0..3u64, 0..1u64 << 20, 0..1u64 << 44];
        let rank = (0..world_size.min(9), any::<bool>())
            .prop_map(move |(at, from_end)| Rank(if from_end { world_size - 1 - at } else { at }));
        let event = (prop::sample::select(&PATHS[..]), 1..50u64, ns, 0..5000u64, 0..world_size)
            .prop_map(|(path, calls, ns, bytes, peer)| Event { path, calls, ns, bytes, peer });
        btree_map(rank, vec(event, 0..12), 1..=world_size.min(8) as usize)
            .prop_map(move |ranks| Job { world_size, ranks: ranks.into_iter().collect() })
    })
}

pub fn record(builder: &mut RankBuilder, events: &[Event]) {
    for &Event { path, calls, ns, bytes, peer } in events {
        if path.contains("MPI_") {
            builder.path(path).add_transfers(calls, ns, Bytes::outgoing(bytes));
            builder.sent(Rank(peer), Flow { count: calls, bytes: calls * bytes });
        } else {
            builder.path(path).add_calls(calls, ns);
        }
    }
}

/// Ranks without events have no usage. Calls are on one of three communicators, which some ranks name.
fn add_usage(builder: &mut RankBuilder, rank: Rank, events: &[Event]) {
    for &Event { path, calls, ns, bytes, peer } in events {
        let layout = ThreadLayout { rank, cores: peer, ..ThreadLayout::default() };
        let descheduled = (calls % 4 > 0).then_some(Descheduled { main_ns: ns, workers_ns: calls });
        *builder.facts.usage_mut() = Some(Usage {
            ranks: 1,
            cpu_ns: ns,
            descheduled,
            peak_memory_bytes: Some(bytes),
            layout,
            ..Usage::default()
        });
        let (node, bin) = (builder.node(path), builder.bin());
        *builder.parts(node).usage_mut() =
            vec![(bin, PathUsage { wall_ns: ns, cpu_ns: calls, ..PathUsage::default() })];
        let slots = (calls % 5 + 1) as usize;
        *builder.facts.series_mut() = vec![RankSlot { compute_ns: ns, mpi_ns: bytes }; slots];
        *builder.parts(node).series_mut() =
            PathSeries { ranks: 1, slots: vec![PathSlot::of(rank, calls, ns % 3); slots] };
        builder.received_blocks(Rank(peer), Flow { count: calls, bytes });
        if let Ok(function) = path.rsplit('/').next().unwrap().parse()
            && path.contains("MPI_")
        {
            let (id, given_name) =
                (CommunicatorId(6 + calls % 3), (bytes % 2 == 0).then(|| bytes.to_string()));
            let facts = CommunicatorFacts { id, size: 2, origin: id.0.to_string(), given_name };
            builder.add_on_communicator(
                node,
                function,
                &facts,
                Measures::default().add_calls(calls, ns),
            );
        }
    }
}

/// Gives each call one site and each region one sampled place, of a few that ranks share.
fn add_code(profile: &mut Profile) {
    let stack = |number: u64| {
        Stack(
            [Place { function: Some(format!("f{}", number % 3).into()), ..Place::default() }]
                .into(),
        )
    };
    for node in &mut profile.nodes {
        let (bin, sums) = node.bins[0];
        let bins =
            vec![(bin, CodeSums { count: sums.calls, ns: sums.total_ns, ..CodeSums::default() })];
        let previous = node
            .label
            .any_function()
            .map(|function| PreviousCall { function, stack: stack(sums.total_ns) });
        let row = CodeRow { stack: stack(sums.calls), previous, sizes: node.sizes.clone(), bins };
        match row.previous {
            Some(_) => node.parts.sites_mut().push(row),
            None => node.parts.add_sample_row(row),
        }
    }
}

pub fn host_of(Rank(rank): Rank) -> String {
    format!("node{}", rank / 2)
}

impl Job {
    pub fn profiles(&self) -> Vec<Profile> {
        let profile = |(rank, events): &(Rank, Vec<Event>)| {
            let mut builder = RankBuilder::new(*rank, self.world_size, 1 << 54);
            builder.facts.host = host_of(*rank);
            builder.run.program = format!("program of {rank}");
            builder.notes.warn(*rank, &format!("warning {}", events.len() % 3));
            builder.notes.keys.insert("events".into(), (*rank, events.len().to_string()));
            record(&mut builder, events);
            add_usage(&mut builder, *rank, events);
            let mut profile = builder.finish();
            add_code(&mut profile);
            profile
        };
        self.ranks.iter().map(profile).collect()
    }
}

/// Merges as an edge of the reduce does: the right side crosses as bytes.
pub fn send_and_merge(mut left: Profile, right: Profile) -> Profile {
    left.merge(format::decode(&format::encode(&right).unwrap()).unwrap()).unwrap();
    left
}

pub fn merged(profiles: impl IntoIterator<Item = Profile>) -> Profile {
    profiles.into_iter().reduce(send_and_merge).unwrap()
}

/// Combines pairs that `picks` chooses, so that any order and any grouping can come up.
pub fn combined_at_random<T>(mut parts: Vec<T>, picks: &[usize], combine: impl Fn(T, T) -> T) -> T {
    let mut picks = picks.iter().cycle();
    let mut take = |parts: &mut Vec<T>| parts.swap_remove(picks.next().unwrap() % parts.len());
    while parts.len() > 1 {
        let (left, right) = (take(&mut parts), take(&mut parts));
        parts.push(combine(left, right));
    }
    parts.pop().unwrap()
}

pub fn picks() -> impl Strategy<Value = Vec<usize>> {
    vec(0..840usize, 16)
}
