"""First-in, first-out queues. When a packet will leave is worked out as it joins, unless the
link's options are to change before then.
"""

import math

from .fifo import append, remove_first
from .native import free, kernel, new
from .state import Departure, Link, Node, Packet, Spec, State

CHANCE_BYTES = 1500
"""What may cross at each millisecond that a Mahimahi trace lists."""


@kernel
def _forget_departures(s: State, link: Link, until: float) -> None:
    while link.departures.first and link.departures.first.time <= until:
        gone = link.departures.first
        remove_first(link.departures)
        free(s, gone)


@kernel
def is_full(s: State, link: Link) -> bool:
    """Packets that are waiting or being sent count. Those in flight have left the queue."""
    _forget_departures(s, link, s.now)
    return link.departures.count + link.parked.count >= link.spec.queue


@kernel
def empty(s: State, link: Link) -> None:
    _forget_departures(s, link, math.inf)
    link.free = 0.0
    link.trace_position = 0


@kernel
def occupy(s: State, link: Link, until: float) -> None:
    departure = new(s, Departure)
    departure.time = until
    append(link.departures, departure)


@kernel
def starts_after_change(link: Link, time: float) -> bool:
    """Whether a packet that is ready at `time` would start to leave under other options."""
    if link.changes_at <= 0:
        return False
    if link.spec.trace_count:
        position = max(link.trace_position, _position(link.spec, time))
        return _crossing_time(link.spec, position + 1) >= link.changes_at
    return max(link.free, time) >= link.changes_at


@kernel
def park(s: State, link: Link, packet: Packet) -> None:
    append(link.parked, packet)
    s.parked += 1


@kernel
def unpark(s: State, link: Link) -> Packet:
    packet = link.parked.first
    remove_first(link.parked)
    s.parked -= 1
    return packet


@kernel
def pass_uplink(node: Node, time: float, size: int) -> float:
    node.uplink_free = max(node.uplink_free, time) + size * node.uplink
    return node.uplink_free


@kernel
def pass_downlink(node: Node, time: float, size: int) -> float:
    node.downlink_free = max(node.downlink_free, time) + size * node.downlink
    return node.downlink_free


@kernel
def serialise(link: Link, time: float, size: int) -> float:
    """When the last of `size` bytes that are ready at `time` has left."""
    spec = link.spec
    link.busy_s += size * spec.seconds_per_byte
    if spec.trace_count:
        link.trace_position = max(link.trace_position, _position(spec, time)) + size
        return max(time, _crossing_time(spec, link.trace_position))
    if spec.seconds_per_byte > 0:
        link.free = max(link.free, time) + size * spec.seconds_per_byte
        return link.free
    return time


@kernel
def _position(spec: Spec, time: float) -> int:
    """The bytes that the trace could have carried before `time`."""
    period = spec.trace_ms[spec.trace_count - 1]
    ms = math.ceil(time * 1000 - 1e-6)
    loops = max(ms - 1, 0) // period  # the last lines fall on the first instant of the next loop
    low = 0
    high = spec.trace_count
    while low < high:
        middle = (low + high) >> 1
        if spec.trace_ms[middle] < ms - loops * period:
            low = middle + 1
        else:
            high = middle
    return (loops * spec.trace_count + low) * CHANCE_BYTES


@kernel
def _crossing_time(spec: Spec, position: int) -> float:
    """When the byte that ends at `position` crosses."""
    chance = (position - 1) // CHANCE_BYTES
    loops = chance // spec.trace_count
    line = chance % spec.trace_count
    return (loops * spec.trace_ms[spec.trace_count - 1] + spec.trace_ms[line]) / 1000
