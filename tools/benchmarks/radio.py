"""Senders round one sink, against ns-3 and against ALOHA's closed form.

The rows against ns-3 need a C++ compiler and ns-3's headers (Debian's libns3-dev).
"""

import math
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netemu.network.engine import Engine
from netemu.network.fates import ARRIVED
from netemu.network.radio.standards import timing
from netemu.topology.load import load_network

from . import Row, at_most, noted


class Case(NamedTuple):
    """What each sender sends, and for how many seconds."""

    standard: str
    mbits: float
    size: int
    seconds: float
    hidden: bool = False
    load: float = 0.0
    """The share of the time that all senders' Poisson packets would fill. With 0 they saturate."""

    @property
    def frame_s(self) -> float:
        return timing(self.standard, self.mbits * 1e6).data.seconds(self.size)

    def __str__(self) -> str:
        hidden, load = ", hidden" * self.hidden, f", load {self.load}" * bool(self.load)
        return f"{self.standard}, {self.mbits} Mbit/s, {self.size} B{hidden}{load}"


SENDERS = (1, 2, 3, 5, 8, 12, 16, 20)
HIDDEN_SENDERS = (2, 3, 5, 10)
CASES = (
    Case("802.15.4", 0.25, 133, 20),
    Case("802.15.4", 0.25, 70, 12),
    Case("802.15.4", 0.25, 35, 8),
    Case("wifi", 54, 1500, 1),
    Case("wifi", 54, 200, 0.5),
    Case("wifi", 24, 700, 1),
    Case("wifi", 6, 1500, 5),
)
HIDDEN_CASES = tuple(
    case._replace(seconds=4 * case.seconds, hidden=True, load=load)
    for case in CASES
    for load in (0.0, 0.3)
)
JAMMED = 0.05
"""A channel whose whole frames fill less of the time has too few to give a relative error."""
_PROGRAMS = {"802.15.4": ("radio_wpan.cc", "lr-wpan"), "wifi": ("radio_wifi.cc", "wifi")}
_MODULES = ("core", "network", "mobility", "propagation", "spectrum")


def _arrivals(engine: Engine, until: float) -> int:
    count = 0
    while engine.next_time() < until:
        count += sum(row[3] == ARRIVED for row in engine.advance(until))
    return count


def _loaded(case: Case, senders: int, shape: str) -> Engine:
    link = f"preset={case.standard},bandwidth={case.mbits}Mbit/s,sense_hops={2 - case.hidden}"
    network = load_network(f"{shape}:nodes={senders + 1}", link=link)
    engine, rng = Engine(network, delivery="datagram"), np.random.default_rng(0)
    fill, payload = case.seconds / case.frame_s, case.size - network.links[1, 0].header
    for sender in range(1, senders + 1):
        if case.load:
            times = rng.uniform(0, case.seconds, round(case.load * fill / senders)).tolist()
        else:  # Real clocks are not in step, and nor are those of the ns-3 programs.
            times = [137.003e-6 * sender] * math.ceil(fill)
        for time in times:
            engine.submit(time, 0, sender, (0,), payload)
    return engine


def packets_a_second(case: Case, senders: int) -> float:
    """Those that the hub of a star receives."""
    return _arrivals(_loaded(case, senders, "star"), case.seconds) / case.seconds


def confirmed_a_second(case: Case, senders: int) -> float:
    """Those whose acknowledgement gets back, where all radios are in range of each other."""
    engine = _loaded(case, senders, "complete")
    _arrivals(engine, case.seconds)
    links = engine.link_counters()
    heard = (links["ack_packets"] - links["lost_packets"])[links["ack_packets"] > 0]
    return float(heard.sum()) / case.seconds


def aloha_throughput(load: float, senders: int = 500, frames: int = 20_000) -> float:
    """The share of the time that carries whole frames, when Poisson senders offer `load`."""
    network = load_network(f"star:nodes={senders + 1}", link="preset=lora")
    engine, rng = Engine(network, delivery="datagram"), np.random.default_rng(0)
    frame_s = timing("lora", 5470).data.seconds(13 + 20)
    seconds = frames * frame_s / load
    for time in rng.uniform(0, seconds, frames).tolist():
        engine.submit(time, 0, int(rng.integers(senders)) + 1, (0,), 20)
    return _arrivals(engine, math.inf) * frame_s / seconds


def _broadcasts_heard(size: int, rounds: int = 200) -> float:
    """The share that arrives when all of sensor-field's nodes broadcast at once."""
    network = load_network("sensor-field")
    engine = Engine(network, delivery="datagram")
    for round_ in range(rounds):
        for node, told in enumerate(network.tells):
            engine.submit(10.0 * round_, 0, node, told, size, broadcast=True)
    return _arrivals(engine, math.inf) / (rounds * len(network.links))


def _build(standard: str, folder: Path) -> Path:
    source, module = _PROGRAMS[standard]
    libraries = [f"-lns3-{name}" for name in (module, *_MODULES)]
    command = ["c++", "-std=c++17", str(Path(__file__).with_name(source)), f"-o{folder / module}"]
    subprocess.run([*command, *libraries], check=True, timeout=600)
    return folder / module


def _ns3(program: Path, case: Case, senders: int, mended: bool) -> list[float]:
    """What the program prints. For `mended`, see CountInterference in radio_wpan.cc."""
    hidden, rate = int(case.hidden), case.load / case.frame_s / senders
    last = case.mbits if case.standard == "wifi" else int(mended)
    command = list(map(str, (program, senders, case.size, hidden, case.seconds, rate, last)))
    printed = subprocess.run(command, check=True, capture_output=True, timeout=600).stdout
    return list(map(float, printed.split()))


def _compared(what: str, case: Case, pairs: dict[int, tuple[float, float]]) -> Row:
    flowing = [pair for pair in pairs.values() if max(pair) * case.frame_s >= JAMMED]
    worst = max(100 * abs(ours / theirs - 1) for ours, theirs in flowing)
    detail = ", ".join(f"{n}: {ours:.0f}/{theirs:.0f}" for n, (ours, theirs) in pairs.items())
    return at_most(f"{what}: largest error", worst, 15, "%", detail)


def _against_ns3(programs: dict[str, Path]) -> Iterator[Row]:
    for case in (*CASES, *HIDDEN_CASES):
        program = programs[case.standard]
        pairs = {
            n: (packets_a_second(case, n), _ns3(program, case, n, mended=case.hidden)[0])
            for n in (HIDDEN_SENDERS if case.hidden else SENDERS)
        }
        yield _compared(str(case), case, pairs)
    program, case, hidden = programs["802.15.4"], CASES[0], HIDDEN_CASES[0]
    pairs = {n: (confirmed_a_second(case, n), _ns3(program, case, n, False)[1]) for n in SENDERS}
    yield _compared(f"{case}, confirmed", case, pairs)
    yield noted(f"{hidden}: 3 senders in ns-3 unmended", _ns3(program, hidden, 3, False)[0], "/s")


def measure() -> Iterator[Row]:
    for load in (0.1, 0.5, 1.0):
        ours, formula = aloha_throughput(load), load * math.exp(-2 * load)
        error = 100 * abs(ours / formula - 1)
        yield at_most(
            f"LoRa at a load of {load}: error", error, 5, "%", f"{ours:.4f}/{formula:.4f}"
        )
    for size in (80, 800, 4000):
        yield noted(
            f"{size} B broadcasts heard on sensor-field", 100 * _broadcasts_heard(size), "%"
        )
    with tempfile.TemporaryDirectory() as folder:
        yield from _against_ns3({name: _build(name, Path(folder)) for name in _PROGRAMS})
