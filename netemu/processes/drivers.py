"""How the launcher moves a run on: by the sequencer's grants, or on the raw clock by the wall."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from heapq import heappop, heappush
from math import inf
from typing import Any

from ..node.messages import DIRECT, Arrival
from ..sequencing.sequencer import Sequencer
from ..sequencing.traffic import Traffic
from ..topology.events import Event
from .fleet import Fleet
from .messages import SERVER, Grant, Shape, Step

_AHEAD_S = 0.05
"""How far the network may run ahead of the wall, so that `netemu ctl` can still change it."""
_POLL_S = 0.02
_MOST_ADVANCES = 64


class Driver(ABC):
    """Passes nodes' steps to the network, and what arrives to the nodes."""

    def __init__(self, traffic: Traffic, fleet: Fleet, nodes: tuple[int, ...]) -> None:
        self.traffic = traffic
        self.owed_bytes = dict.fromkeys(nodes, 0)
        """By node, the payload that was sent to it."""
        self.direct = dict.fromkeys(nodes, 0)
        """By node, the messages that were sent to it with no part for the engine."""
        self._fleet = fleet
        self._granted = dict.fromkeys(nodes, 0)
        self._causes: dict[int, dict[int | None, Any]] = {node: {} for node in nodes}
        """By node, the arrivals that its sends may name, by their count."""

    @abstractmethod
    def dispatch(self, wall: float) -> float:
        """Grant what can be granted at this wall time, or with inf unpaced. Returns a timeout."""

    @property
    @abstractmethod
    def ended(self) -> bool:
        """Whether nothing more can happen."""

    @property
    @abstractmethod
    def busy(self) -> Collection[int]:
        """The nodes that should be heard from before long."""

    @property
    def horizon(self) -> float:
        """The earliest model time at which the network can still be changed."""
        return self.traffic.engine.soonest_after(0.0)

    @abstractmethod
    def drop(self, node: int) -> None:
        """Its process has died."""

    def soonest(self, wall: float) -> float:
        return self.horizon

    def steer(self, event: Event) -> None:
        self.traffic.steer(event)

    def link_counters(self) -> dict[str, Any]:
        return self.traffic.link_counters()

    def _take(self, node: int, step: Step, floor: float) -> None:
        causes, owed, sends = self._causes[node], self.owed_bytes, []
        for time, kind, tag, targets, size, serial, round_, cause, compute in step.sends:
            for target in targets:
                owed[target] += size
                if kind == DIRECT:
                    self.direct[target] += 1
            when = time if time > floor else floor
            sends.append(
                (when, kind, tag, targets, size, serial, round_, causes.get(cause), compute)
            )
        self.traffic.take(node, sends)
        if step.rows:
            self.traffic.take_rows(node, step.rows)
        if step.timer is not None and len(causes) > 32:
            unseen = range(step.arrivals + 1, self._granted[node] + 1)
            self._causes[node] = {count: causes.get(count) for count in (*step.causes, *unseen)}

    def _grant(self, node: int, until: float, arrivals: list[Arrival]) -> None:
        causes, count, told = self._causes[node], self._granted[node], []
        for arrival in arrivals:
            count += 1
            causes[count] = arrival[5]
            told.append(arrival[:5])
        self._granted[node] = count
        self._fleet.send(node, Grant(until, told))


class ModelDriver(Driver):
    """`--clock real`: the sequencer of the virtual clock, with its nodes running side by side."""

    def __init__(self, traffic: Traffic, fleet: Fleet, nodes: tuple[int, ...]) -> None:
        super().__init__(traffic, fleet, nodes)
        self._sequencer = Sequencer(traffic, nodes)
        self._running: dict[int, float] = {}
        """By node, a time that its clock has reached."""
        self._clocks: list[tuple[float, int]] = []

    def take(self, node: int, step: Step) -> None:
        floor = self._running[node]
        self._take(node, step, floor)
        if step.timer is not None:
            del self._running[node]
            self._sequencer.wait(node, step.clock, step.timer, step.need)
        elif step.clock > floor:
            self._running[node] = step.clock
            heappush(self._clocks, (step.clock, node))

    def dispatch(self, wall: float) -> float:
        sequencer, running, clocks = self._sequencer, self._running, self._clocks
        while clocks and running.get(clocks[0][1]) != clocks[0][0]:
            heappop(clocks)
        earliest = clocks[0][0] if clocks else inf
        for node, wake, arrivals in sequencer.grants(earliest, max(wall, 0.0) + _AHEAD_S):
            running[node] = wake
            heappush(clocks, (wake, node))
            self._grant(node, sequencer.until, arrivals)
        self._fleet.let_run(len(running))
        return 0.0 if sequencer.behind else _POLL_S

    @property
    def ended(self) -> bool:
        return not self._running and self._sequencer.idle

    @property
    def busy(self) -> Collection[int]:
        return self._running

    @property
    def horizon(self) -> float:
        return max(super().horizon, self._sequencer.until + 1e-6)

    def drop(self, node: int) -> None:
        self._running.pop(node, None)
        self._sequencer.drop(node)


class WallDriver(Driver):
    """`--clock raw`: the engine follows the wall, and a node hears of an arrival at once."""

    def __init__(self, traffic: Traffic, fleet: Fleet, nodes: tuple[int, ...]) -> None:
        super().__init__(traffic, fleet, nodes)
        self._latest: dict[int, Step | None] = dict.fromkeys(nodes)
        self._draining = False
        for node in nodes:
            traffic.need[node] = 1

    def take(self, node: int, step: Step) -> None:
        self._take(node, step, self.traffic.engine.now)
        self._latest[node] = step

    def dispatch(self, wall: float) -> float:
        traffic, engine = self.traffic, self.traffic.engine
        self._draining = wall == inf
        # A little behind the wall, so that word of a send comes before its time has passed.
        reached = wall - engine.lookahead / 2
        for _ in range(_MOST_ADVANCES):
            if engine.next_time() >= reached:
                break
            traffic.advance(reached)
        for node in {node for _, node in traffic.woken}:
            arrivals, traffic.inboxes[node], traffic.need[node] = traffic.inboxes[node], [], 1
            if node in self._latest:
                self._grant(node, 0.0, arrivals)
        traffic.woken.clear()
        upcoming = engine.next_time()
        return _POLL_S if upcoming == inf else min(max(upcoming - reached, 0.0), _POLL_S)

    @property
    def ended(self) -> bool:
        return self.traffic.engine.next_time() == inf and (
            self._draining
            or all(
                step is not None
                and (step.timer, step.arrivals, step.direct)
                == (inf, self._granted[node], self.direct[node])
                for node, step in self._latest.items()
            )
        )

    @property
    def busy(self) -> Collection[int]:
        return self._latest

    def drop(self, node: int) -> None:
        self._latest.pop(node, None)

    def soonest(self, wall: float) -> float:
        return max(self.horizon, wall + self.traffic.notice_s)

    def steer(self, event: Event) -> None:
        self._fleet.send(SERVER, Shape())
        super().steer(event)
