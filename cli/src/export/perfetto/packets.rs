//! Writes the packets of tracks, slices and arrows.

use std::io::{self, Write};

use mpiscope_analysis::display::escape::printable;
use prost::Message;

use super::schema::{
    self, DebugAnnotation, EventType, ProcessDescriptor, ThreadDescriptor, TracePacket,
    TrackDescriptor, TrackEvent,
};
use crate::trace::{Ns, Trace, sweep::Delivery};

/// Each is of the thread with this index.
#[derive(Clone, Copy)]
pub enum Track {
    /// Its rank, if it is a main thread.
    Process(usize),
    Calls(usize),
    Samples(usize),
}

/// It writes nothing after its first error, which [`Self::finish`] gives.
pub struct PacketWriter<'a> {
    trace: &'a Trace,
    start_ns: Ns,
    bytes: Vec<u8>,
    out: &'a mut dyn Write,
    result: io::Result<()>,
}

impl<'a> PacketWriter<'a> {
    pub fn new(trace: &'a Trace, out: &'a mut dyn Write) -> Self {
        Self { trace, start_ns: trace.start_ns(), bytes: Vec::new(), out, result: Ok(()) }
    }

    pub fn finish(self) -> io::Result<()> {
        self.result
    }

    fn uuid(&self, track: Track) -> u64 {
        let (kind, thread) = match track {
            Track::Calls(thread) => (0, thread),
            Track::Process(thread) => (1, thread),
            Track::Samples(thread) => (2, thread),
        };
        (kind * self.trace.threads.len() + thread + 1) as u64
    }

    pub fn describe(&mut self, track: Track) {
        let (Track::Process(index) | Track::Calls(index) | Track::Samples(index)) = track;
        let (trace, uuid) = (self.trace, self.uuid(track));
        let (thread, name) = (&trace.threads[index], printable(trace.thread_name(index)));
        // The viewer takes the ID 0 for the idle process, and sorts by the others.
        let pid = Some(thread.rank.0.wrapping_add(1) as i32);
        let own_tid = Some((u64::from(trace.world_size) + uuid) as i32);
        let of_thread = |tid, name: String| {
            (None, Some(ThreadDescriptor { pid, tid, thread_name: Some(name) }))
        };
        let (process, thread) = match track {
            Track::Process(_) => {
                let host = printable(&trace.rank_of(index).file.header.host);
                (
                    Some(ProcessDescriptor {
                        pid,
                        process_name: Some(format!("rank {} ({host})", thread.rank)),
                    }),
                    None,
                )
            }
            Track::Calls(_) => of_thread(if thread.is_main() { pid } else { own_tid }, name.into()),
            Track::Samples(_) => of_thread(own_tid, format!("{name}, sampled")),
        };
        let track_descriptor = Some(TrackDescriptor { uuid: Some(uuid), process, thread });
        self.packet(TracePacket { track_descriptor, ..TracePacket::default() });
    }

    pub fn begin(&mut self, track: Track, ns: Ns, name: &str, category: &str) {
        let (name, category) = (Some(printable(name).into()), Some(category.into()));
        self.event(
            track,
            ns,
            EventType::SliceBegin,
            TrackEvent { name, category, ..TrackEvent::default() },
        );
    }

    pub fn end(&mut self, track: Track, ns: Ns) {
        self.event(track, ns, EventType::SliceEnd, TrackEvent::default());
    }

    /// Its ends are instants within the two calls. Each arrow needs an `id` of its own, from 1.
    pub fn arrow(&mut self, id: u64, &Delivery { sent, received, tag, bytes, .. }: &Delivery) {
        let [from, to] =
            [sent, received].map(|(_, thread)| i64::from(self.trace.threads[thread].rank.0));
        let facts = [("from", from), ("to", to), ("tag", tag.into()), ("bytes", bytes as i64)];
        let annotation = |(name, value): (&str, i64)| DebugAnnotation {
            name: Some(name.into()),
            int_value: Some(value),
        };
        for ((ns, thread), is_send) in [(sent, true), (received, false)] {
            let event = TrackEvent {
                name: Some(if is_send { "sent" } else { "received" }.into()),
                category: Some("message".into()),
                debug_annotations: facts.map(annotation).into(),
                flow_id: is_send.then_some(id),
                terminating_flow_id: (!is_send).then_some(id),
                ..TrackEvent::default()
            };
            self.event(Track::Calls(thread), ns, EventType::Instant, event);
        }
    }

    fn event(&mut self, track: Track, ns: Ns, kind: EventType, event: TrackEvent) {
        let event =
            TrackEvent { r#type: Some(kind.into()), track_uuid: Some(self.uuid(track)), ..event };
        let timestamp = Some(ns.abs_diff(self.start_ns));
        self.packet(TracePacket { timestamp, track_event: Some(event), ..TracePacket::default() });
    }

    fn packet(&mut self, packet: TracePacket) {
        if self.result.is_ok() {
            let packet = Some(TracePacket { trusted_packet_sequence_id: Some(1), ..packet });
            self.bytes.clear();
            let encoded =
                schema::Trace { packet }.encode(&mut self.bytes).map_err(io::Error::other);
            self.result = encoded.and_then(|()| self.out.write_all(&self.bytes));
        }
    }
}
