"""The CPU time of the network engine and of the codecs. Short calls are medians of five batches."""

import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from statistics import median
from typing import Any

import numpy as np
import psutil

from netemu.network.engine import Engine, warm_up
from netemu.topology.load import load_network
from netemu.topology.network import Network
from netemu.wire.codecs import make_codec

from . import Row, at_most, noted

SOAK_MESSAGES = 2_000_000


def measure() -> Iterator[Row]:
    warm_up()
    yield from _rounds()
    yield from _routes()
    yield from _memory()
    yield from _coding()


def _microseconds(call: Callable[[], Any], number: int = 5000) -> float:
    return median(timeit.repeat(call, number=number, timer=time.process_time)) / number * 1e6


def _exchange(engine: Engine, targets: list[tuple[int, ...]], rounds: int, start: float) -> float:
    """Every node sends 4 kB to its targets, and again when all has come. Returns the time then."""
    for _ in range(rounds):
        for source, own in enumerate(targets):
            engine.submit(start, 0, source, own, 4000)
        missing = sum(map(len, targets))
        while missing:
            if outcomes := engine.advance(inf):
                missing -= len(outcomes)
                start = outcomes[-1][0]
    return start


def _seconds_a_round(network: Network, delivery: str, rounds: int) -> float:
    engine, targets = Engine(network, delivery=delivery), list(network.successors)
    start = _exchange(engine, targets, 2, 0.0)
    began = time.process_time()
    _exchange(engine, targets, rounds, start)
    return (time.process_time() - began) / rounds


def _rounds() -> Iterator[Row]:
    small, large = (load_network(f"regular:nodes={n},degree=4") for n in (20, 10_000))
    yield at_most(
        "an engine for 20 nodes", _microseconds(partial(Engine, small), 100) / 1e3, 1, "ms"
    )
    yield at_most("for 10,000 nodes", _microseconds(partial(Engine, large), 1) / 1e3, 100, "ms")
    for delivery in ("reliable", "ideal"):
        what = f"a node's round of four 4 kB messages, {delivery}"
        yield at_most(what, _seconds_a_round(small, delivery, 2000) / 20 * 1e6, 6, "µs")
        yield noted("among 10,000 nodes", _seconds_a_round(large, delivery, 8) / 10_000 * 1e6, "µs")


def _routes() -> Iterator[Row]:
    def seconds_a_hop(count: int) -> float:
        engine = Engine(load_network(f"grid:nodes={count}"))
        began = time.process_time()
        _exchange(engine, [tuple(range(1, count)), *[(0,)] * (count - 1)], 1, 0.0)
        return (time.process_time() - began) / engine.link_counters()["messages"].sum()

    what = "a hop's cost when a grid talks with one node: 6,400 nodes over 400"
    yield at_most(what, seconds_a_hop(6400) / seconds_a_hop(400), 2, "×")


def _memory() -> Iterator[Row]:
    engine = Engine(load_network("line:nodes=2", link="bandwidth=10Mbit/s,loss=1%"))
    start, resident = 0.0, []
    for messages in (SOAK_MESSAGES // 100, SOAK_MESSAGES):
        start = _exchange(engine, [(1,), (0,)], messages // 2, start)
        resident.append(psutil.Process().memory_info().rss / 2**20)
    growth = resident[1] - resident[0]
    yield at_most(f"growth over {SOAK_MESSAGES:,} messages with loss", growth, 1, "MiB")


def _coding() -> Iterator[Row]:
    x, codec = np.random.default_rng(0).standard_normal(500), make_codec("auto", 0)
    sparse = np.where(np.arange(500) % 25, 0, x)
    for name, array, limits in (("500 floats", x, (1.5, 1)), ("20 of 500", sparse, (10, 10))):
        encode = partial(codec.encode, array, None)
        decode = partial(codec.decode, encode(), None)
        yield at_most(f"encoding {name} with auto", _microseconds(encode), limits[0], "µs")
        yield at_most(f"decoding {name}", _microseconds(decode), limits[1], "µs")
