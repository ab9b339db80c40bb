//! What a reader sees of calls that begin and end while it reads.

use std::num::NonZeroU64;

use loom::thread;
use mpiscope_core::{label::Label, profile::Measures};

use super::{
    clock::Clock,
    recorder::{Counters, LabelId, Token, shared::FrameContents, thread::ThreadRecord, writer},
};

type Writer = writer::Writer<()>;

/// Each call's token is the time at which it starts.
fn enter(writer: &Writer, name: &str, at_ns: u64) -> Token {
    let token = Token(NonZeroU64::new(at_ns).unwrap());
    Clock::set(at_ns);
    writer.enter(LabelId::intern(&|| Label::region(name), None), token);
    token
}

fn exit(writer: &Writer, token: Token, at_ns: u64) {
    Clock::set(at_ns);
    writer.exit(token).unwrap();
}

/// Runs `race` beside a reader, which gives `check` what is booked for the outermost region
/// `solve`, and the calls that are open. A call of 1,100 ns has made its counters beforehand.
fn model(race: fn(&Writer), check: fn(&Measures, &[FrameContents<Counters>])) {
    const STACK_WORDS: usize = 1 << 16;
    let spawn = |run: Box<dyn FnOnce() + Send>| {
        thread::Builder::new().stack_size(STACK_WORDS).spawn(run).unwrap()
    };
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(2), 100_000);
    model.check(move || {
        let writing = spawn(Box::new(move || {
            let record = &*Box::leak(Box::new(ThreadRecord::new(0)));
            let writer = Writer::new(record).unwrap();
            exit(&writer, enter(&writer, "solve", 100), 1200);
            let reading = spawn(Box::new(move || {
                let (readings, open) = record.read(&|_| true);
                check(&readings.last().unwrap().1.measures, &open);
            }));
            race(&writer);
            reading.join().unwrap();
        }));
        writing.join().unwrap();
    });
}

/// The call that starts at 2,000 ns takes 1,100 ns, and the next starts at 4,000 ns.
fn check_booked_once(booked: &Measures, open: &[FrameContents<Counters>]) {
    let Some(call) = open.first().filter(|call| call.node.path.label.name() == "solve") else {
        return;
    };
    let earlier = call.token / 2000;
    assert_eq!(call.start, call.token);
    assert_eq!((booked.sums.calls, booked.sums.total_ns), (earlier, 1100 * earlier));
}

pub fn a_call_is_never_both_open_and_booked_nor_mixed_with_the_next() {
    let race = |writer: &Writer| {
        exit(writer, enter(writer, "solve", 2000), 3100);
        enter(writer, "solve", 4000);
    };
    model(race, check_booked_once);
}

pub fn nor_is_a_call_that_ends_out_of_order() {
    let race = |writer: &Writer| {
        let outer = enter(writer, "solve", 2000);
        writer.push_repeat(writer.fresh_token());
        exit(writer, outer, 3100);
    };
    let check = |booked: &Measures, open: &[FrameContents<Counters>]| {
        if open.first().is_some_and(|call| call.token == 2000) {
            check_booked_once(booked, open);
        }
    };
    model(race, check);
}

/// Neither new duration is at an edge of its bucket, so only the extreme can give it exactly.
pub fn an_extreme_covers_every_sample_that_a_reader_counts() {
    let race = |writer: &Writer| {
        exit(writer, enter(writer, "solve", 2000), 2000 + 1501);
        exit(writer, enter(writer, "solve", 4000), 4000 + 1027);
    };
    model(race, |booked, _| {
        let counts = |ns: u64| booked.durations.samples().any(|(at, _)| at.abs_diff(ns) < 8);
        assert!(!counts(1501) || booked.durations.max() == Some(1501));
        assert!(!counts(1027) || booked.durations.min() == Some(1027));
    });
}
