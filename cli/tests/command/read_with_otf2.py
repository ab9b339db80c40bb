"""Prints, as JSON, the regions and messages that OTF2's reader finds in an archive. Times are in ms.

It fails unless regions nest, requests end, messages have both ends, and collectives all their members.
"""

import json
import sys
from collections import Counter, defaultdict

import otf2
from otf2 import events

regions, stacks, requests = defaultdict(list), defaultdict(list), set()
sent, received = defaultdict(lambda: [0, 0]), defaultdict(lambda: [0, 0])
in_flight, attending = Counter(), defaultdict(lambda: defaultdict(list))
with otf2.reader.open(sys.argv[1]) as trace:
    for location, event in trace.events:
        name, ms = location.group.name, event.time // 10**6
        own = name.split()[-1]
        if isinstance(event, events.Enter):
            stacks[location].append([event.region.name, ms])
            regions[name].append(stacks[location][-1])
        elif isinstance(event, events.Leave):
            assert stacks[location][-1][0] == event.region.name
            stacks[location].pop().append(ms)
        elif hasattr(event, "msg_length"):
            is_send = hasattr(event, "receiver")
            peer = event.communicator.location(event.receiver if is_send else event.sender).group.name.split()[-1]
            link = f"{own}>{peer}" if is_send else f"{peer}>{own}"
            totals = (sent if is_send else received)[link]
            totals[:] = totals[0] + 1, totals[1] + event.msg_length
            in_flight[link, event.communicator, event.msg_tag] += 1 if is_send else -1
        elif hasattr(event, "collective_op"):
            attending[event.communicator][own].append((event.collective_op.value, event.root))
        if hasattr(event, "request_id"):
            requests ^= {(location, event.request_id)}

assert not any(stacks.values()) and not requests and not any(in_flight.values())
for communicator, members in attending.items():
    assert len(members) == len(communicator.group.members)
    assert len({tuple(sorted(calls)) for calls in members.values()}) == 1
json.dump({"regions": regions, "sent": sent, "received": received}, sys.stdout)
