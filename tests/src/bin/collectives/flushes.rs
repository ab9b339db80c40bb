use std::{
    ffi::{c_int, c_void},
    fs::File,
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr, thread, time,
};

use mpi::{
    ffi,
    topology::{Color, InterCommunicator, SimpleCommunicator},
    traits::*,
};
use mpiscope::{
    Flush, FlushError, Format, Profile, aggregate, collective_flush,
    query::{Filter, Key, Measure::*, Order, Query, Statistic::*, Threads},
    scope,
};

use crate::census::{COMMS_FREED, COMMS_MADE, count};

/// Rank r makes r + 1 calls of 10 bytes, `times` over.
fn work(world: &SimpleCommunicator, times: i32) {
    for _ in 0..times * (world.rank() + 1) {
        let _work = scope!("work", bytes_out = 10);
    }
}

/// The ranks, the calls of `work`, and whether the profile is complete.
fn facts(profile: Option<Profile>) -> Option<(u32, u128, bool)> {
    let summary = profile?.summary();
    let calls = summary.path(&["work"]).map_or(0, |row| row.figures.calls);
    Some((summary.ranks, calls, summary.complete))
}

fn only_on_rank_0<T>(comm: &impl Communicator, value: T) -> Option<T> {
    (comm.rank() == 0).then_some(value)
}

extern "C" fn refuse_copy(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_int,
) -> c_int {
    panic!("the application's attribute was copied")
}

extern "C" fn keep(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    0
}

pub fn aggregates(world: &SimpleCommunicator) {
    let (rank, size) = (world.rank(), world.size());
    let all = (size * (size + 1) / 2) as u128;
    let expected = |times: u128| only_on_rank_0(world, (size as u32, times * all, true));

    // A receive that would take any message, and a collective that is under way.
    let (mut message, mut sum) = (0, 0);
    mpi::request::scope(|requests| {
        let receive = world.any_process().immediate_receive_into(requests, &mut message);
        let add = mpi::collective::SystemOperation::sum();
        let reduce = world.immediate_all_reduce_into(requests, &1, &mut sum, add);
        work(world, 1);
        assert_eq!(facts(aggregate(world).unwrap()), expected(1));
        world.process_at_rank((rank + 1) % size).send(&(1000 + rank));
        receive.wait();
        reduce.wait();
    });
    assert_eq!((message, sum), (1000 + (rank + size - 1) % size, size));

    let made = count(&COMMS_MADE);
    let recent = Flush::new().since_last();
    work(world, 2);
    assert_eq!(facts(recent.aggregate(world).unwrap()), expected(2));
    assert_eq!(facts(recent.aggregate(world).unwrap()), expected(0));
    work(world, 4);
    assert_eq!(facts(aggregate(world).unwrap()), expected(7));
    assert_eq!(count(&COMMS_MADE), made, "the private communicator is made once");

    // The second round may get the first one's handle, for other members.
    for groups in [2, 3] {
        let part = world.split_by_color_with_key(Color::with_value(rank % groups), -rank).unwrap();
        let mut key = 0;
        // SAFETY: the communicator is live.
        unsafe {
            ffi::MPI_Comm_create_keyval(Some(refuse_copy), Some(keep), &mut key, ptr::null_mut());
            ffi::MPI_Comm_set_attr(part.as_raw(), key, ptr::null_mut());
        }
        let members = (0..size).filter(|other| other % groups == rank % groups);
        let calls = members.map(|member| 7 * (member as u128 + 1)).sum();
        let expected = only_on_rank_0(&part, (part.size() as u32, calls, true));
        assert_eq!(facts(aggregate(&part).unwrap()), expected);
        let freed = count(&COMMS_FREED) + u32::from(part.size() > 1);
        drop(part);
        assert_eq!(count(&COMMS_FREED), freed, "the private communicator goes with the user's");
    }
    let alone = facts(aggregate(&SimpleCommunicator::self_comm()).unwrap());
    assert_eq!(alone, Some((1, 7 * (rank as u128 + 1), true)));
}

/// Each rank has a file of its own, so that a write on any other than rank 0 shows.
fn file(world: &SimpleCommunicator, name: &str) -> File {
    File::create(format!("{name}.{}", world.rank())).unwrap()
}

pub fn queries(world: &SimpleCommunicator) {
    let rank = world.rank();
    mpiscope::set_key("mesh", format!("of rank {rank}"));
    if rank == world.size() - 1 {
        mpiscope::set_key("last", true);
    }
    work(world, 1);
    thread::scope(|threads| {
        threads.spawn(|| (0..100).for_each(|_| drop(scope!("work", bytes_out = 1))));
    });
    {
        let _solve = scope!("solve");
        thread::sleep(time::Duration::from_millis(if rank == 1 { 60 } else { 1 }));
        world.all_gather_into(&0_u64, &mut vec![0_u64; world.size() as usize][..]);
    }

    let flush = |name: &str, format, local: &Query, cross: &Query| {
        let flush = Flush::new().format(format).key("name", name);
        flush.write(file(world, name), local, cross, world).unwrap();
    };
    let (any, work) = (Query::new(), Query::new().filter(Filter::path(["work"])));
    let on_main = work.clone().filter(Filter::Threads(Threads::Main));
    let calls = [Count, Sum, Min, Mean, Max, StdDev, Quantile(0.5), RankOfMax].map(|s| s.of(Calls));
    flush("calls", Format::Json, &on_main, &Query::new().select(calls));

    let by_thread = work.clone().group_by([Key::Thread]).select([Sum.of(Calls), Sum.of(BytesOut)]);
    flush("threads", Format::Csv, &by_thread, &any);

    let busiest = Query::new().group_by([Key::Rank]).select([Sum.of(Calls)]);
    flush(
        "ranks",
        Format::Text,
        &work,
        &busiest.order_by(Sum.of(Calls), Order::Descending).limit(2),
    );

    let waits = [Sum.of(BytesIn), Sum.of(IdleTime), Max.of(Duration), Quantile(1.0).of(Duration)];
    let in_solve = Query::new().filter(Filter::within(["solve"]));
    flush("waits", Format::Json, &in_solve, &Query::new().group_by([Key::Class]).select(waits));
    collective_flush(file(world, "default"), &any, &any, world).unwrap();
}

pub fn faults(world: &SimpleCommunicator) {
    let (any, is_last) = (Query::new(), world.rank() == world.size() - 1);
    let assert_last_differs = |error: FlushError| {
        let last = world.size() as u32 - 1;
        assert!(matches!(error, FlushError::Disagreement { rank, .. } if rank == last), "{error}");
    };
    work(world, 1);

    let invalid = Query::new().select([Quantile(2.0).of(Time)]);
    for other in [Query::new().limit(1), invalid.clone()] {
        let own = if is_last { &other } else { &any };
        assert_last_differs(collective_flush(io::sink(), own, &any, world).unwrap_err());
        assert_last_differs(collective_flush(io::sink(), &any, own, world).unwrap_err());
    }
    let window = if is_last { Flush::new().since_last() } else { Flush::new() };
    assert_last_differs(window.aggregate(world).unwrap_err());
    let own = Flush::new().window(&mpiscope::FlushWindow::new());
    assert_last_differs(if is_last { own } else { own.since_last() }.aggregate(world).unwrap_err());
    assert_last_differs(match is_last {
        true => aggregate(world).unwrap_err(),
        false => collective_flush(io::sink(), &any, &any, world).unwrap_err(),
    });
    let error = collective_flush(io::sink(), &any, &invalid, world).unwrap_err();
    assert!(matches!(error, FlushError::Query(_)), "{error}");

    let side = world.split_by_color(Color::with_value(is_last.into())).unwrap();
    let (leader, mut raw) = (if is_last { 0 } else { world.size() - 1 }, world.as_raw());
    // SAFETY: both communicators are live, and the call writes a new intercommunicator.
    let between = unsafe {
        ffi::MPI_Intercomm_create(side.as_raw(), 0, world.as_raw(), leader, 7, &mut raw);
        InterCommunicator::from_raw(raw)
    };
    assert!(matches!(aggregate(&between), Err(FlushError::Communicator)));

    let all = (world.size() * (world.size() + 1) / 2) as u128;
    let recent = facts(Flush::new().since_last().aggregate(world).unwrap());
    assert_eq!(
        recent,
        only_on_rank_0(world, (world.size() as u32, all, true)),
        "none of it is lost"
    );

    let full = io::BufWriter::new(File::create("/dev/full").unwrap());
    let error = collective_flush(full, &any, &any, world).unwrap_err();
    assert!(
        matches!(error, FlushError::Write(_)) && error.to_string().contains("No space"),
        "{error}"
    );
}

pub fn panicking_writer(world: &SimpleCommunicator) {
    struct Panicking;

    impl Write for Panicking {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            panic!("no paper")
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let flush = || collective_flush(Panicking, &Query::new(), &Query::new(), world);
    let outcome = catch_unwind(AssertUnwindSafe(flush));
    let text = outcome.map_or("panicked".into(), |flushed| flushed.unwrap_err().to_string());
    file(world, "outcome").write_all(text.as_bytes()).unwrap();
}

pub fn late(world: &SimpleCommunicator) {
    {
        let _work = scope!("work");
        thread::sleep(time::Duration::from_millis(if world.rank() == 1 { 500 } else { 0 }));
    }
    aggregate(world).unwrap();
}

/// Step s passes s * 8,000 bytes round a ring, and reports by host.
pub fn steps(world: &SimpleCommunicator) {
    let (rank, size) = (world.rank(), world.size());
    let [next, previous] = [1, size - 1].map(|hops| world.process_at_rank((rank + hops) % size));
    let mut out: Box<dyn Write> =
        if rank == 0 { Box::new(file(world, "steps")) } else { Box::new(io::sink()) };
    let sends = Query::new().filter(Filter::names(["MPI_Sendrecv"])).group_by([Key::Host]);
    let sums = Query::new().select([Count.of(Time), Sum.of(BytesOut)]);
    for step in 1..=2 {
        work(world, 1);
        let mut block = vec![0_u64; 1000 * step];
        mpi::point_to_point::send_receive_into(
            &block.clone()[..],
            &next,
            &mut block[..],
            &previous,
        );
        let flush = Flush::new().since_last().format(Format::Json).key("step", step);
        flush.write(&mut out, &sends, &sums, world).unwrap();
    }
    if let Some(profile) = Flush::new().key("part", "all").aggregate(world).unwrap() {
        profile.write(Format::Json, file(world, "aggregate")).unwrap();
    }
}
