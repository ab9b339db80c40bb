"""Prints, as JSON, the slices and arrows that Perfetto's schema finds in a trace. Times are in ms."""

import json
import sys

from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

trace = Trace()
with open(sys.argv[1], "rb") as file:
    trace.ParseFromString(file.read())

processes, tracks, slices, open_slices, starts, ends = {}, {}, {}, {}, {}, {}
for packet in trace.packet:
    track, event, ms = packet.track_descriptor, packet.track_event, packet.timestamp // 10**6
    assert not any(len(UnknownFieldSet(part)) for part in [packet, track, event])
    if track.HasField("process"):
        processes[track.process.pid] = track.process.process_name
    elif track.HasField("thread"):
        name = f"{processes[track.thread.pid]}/{track.thread.thread_name}"
        tracks[track.uuid] = (name, track.thread.pid - 1)
    else:
        name, rank = tracks[event.track_uuid]
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            slices.setdefault(name, []).append([event.name, ms])
            open_slices.setdefault(name, []).append(slices[name][-1])
        elif event.type == TrackEvent.TYPE_SLICE_END:
            open_slices[name].pop().append(ms)
        starts.update({flow: [rank, ms] for flow in event.flow_ids})
        ends.update({flow: [rank, ms] for flow in event.terminating_flow_ids})

assert starts.keys() == ends.keys() and not any(open_slices.values())
json.dump({"slices": slices, "arrows": sorted(starts[flow] + ends[flow] for flow in starts)}, sys.stdout)
