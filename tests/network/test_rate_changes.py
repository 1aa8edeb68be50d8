"""A queue drains at the rate in force, not at the rate when it was filled, whether the change
is in the topology or is added on the way."""

from dataclasses import replace
from math import inf

import pytest

from netemu.network.engine import Engine
from netemu.network.fates import ARRIVED, LOST
from netemu.topology.load import load_network

from .harness import drain

PACKETS = 700
WIRE_BITS = PACKETS * 1500 * 8


@pytest.fixture(params=["planned", "added"])
def outcomes(request):
    def run(*arguments, **options):
        found, _ = run_link(request.param == "added", *arguments, **options)
        return {int(outcome.ident): (outcome.time, outcome.fate) for outcome in found}

    return run


def run_link(added, link, events, sends=(0.0,), delivery="ideal"):
    """An event that is `added` comes at the shortest notice that the engine allows."""
    edges = [{"from": "a", "to": "b", "latency": "1ms", **link}]
    network = load_network({"edges": edges, "events": events})
    engine = Engine(replace(network, events=()) if added else network, delivery=delivery)
    for ident, time in enumerate(sends):
        engine.submit(time, ident, 0, (1,), PACKETS * 1460 if ident == 0 else 1460)
    found = []
    for event in network.events if added else ():
        found += drain(engine, event.at - engine.lookahead)
        engine.add_event(event, patient=False)
    return found + drain(engine, inf), engine.link_counters()


@pytest.mark.parametrize("delivery", ["ideal", "datagram"])
@pytest.mark.parametrize(("before", "after"), [(12e4, 12e6), (12e6, 12e4)])
def test_a_message_follows_a_rate_that_changes_under_it(outcomes, delivery, before, after):
    events = [{"at": "0.35005s", "link": "all", "bandwidth": f"{after}bit/s"}]
    ((time, fate),) = outcomes({"bandwidth": f"{before}bit/s"}, events, delivery=delivery).values()
    # The packet that is leaving at the change ends at the old rate.
    begun = -(-0.35005 * before // 12_000) * 12_000
    assert fate == ARRIVED
    assert time == pytest.approx(begun / before + (WIRE_BITS - begun) / after + 0.001)


def test_a_rate_that_is_lifted_again_and_a_later_message(outcomes):
    events = [{"at": "0.1005s", "for": "1s", "link": "all", "bandwidth": "120kbit/s"}]
    found = outcomes({"bandwidth": "12Mbit/s"}, events, sends=(0.0, 0.5))
    assert [time for time, _ in found.values()] == pytest.approx([1.691, 1.692])


def test_a_crash_empties_the_queue_for_the_next_life(outcomes):
    events = [
        {"at": "0.1s", "for": "0.1s", "crash": "a"},
        {"at": "5s", "link": "all", "bandwidth": "1Gbit/s"},
    ]
    found = outcomes({"bandwidth": "120kbit/s"}, events, sends=(0.0, 0.3))
    assert found[0][1] == LOST
    assert found[1] == (pytest.approx(0.401), ARRIVED)


@pytest.mark.parametrize("delivery", ["reliable", "ideal", "datagram"])
@pytest.mark.parametrize("link", [{}, {"loss": "2%", "queue": 30}, {"reorder": "5%"}], ids=str)
@pytest.mark.parametrize(
    "change",
    [
        {"bandwidth": "20Mbit/s"},
        {"bandwidth": "100kbit/s", "for": "2s"},
        {"latency": "80ms", "loss": "5%", "energy": "1uJ/B"},
        {"latency": "0.1ms"},
    ],
    ids=str,
)
def test_an_added_event_gives_what_the_planned_one_does(delivery, link, change):
    events = [{"at": "0.7003s", "link": "all", **change}]
    case = {"bandwidth": "1Mbit/s", **link}, events, (0.0, 0.5, 1.0), delivery
    (added, added_links), (planned, links) = run_link(True, *case), run_link(False, *case)
    assert [outcome[:5] for outcome in added] == [outcome[:5] for outcome in planned]
    assert all(added_links[name] == pytest.approx(column) for name, column in links.items())


@pytest.mark.parametrize("added", [False, True])
def test_a_queued_packet_costs_the_energy_in_force_when_it_leaves(added):
    events = [{"at": "9.95s", "link": "all", "energy": "3uJ/B"}]
    _, links = run_link(added, {"bandwidth": "120kbit/s", "energy": "1uJ/B"}, events)
    assert links["energy_j"][0] == pytest.approx(1500e-6 * (100 + 3 * 600))


def test_a_queue_moves_to_the_radio_that_its_link_becomes():
    events = [{"at": "0.95s", "link": "all", "preset": "wifi"}]
    ((time, _, _, fate, *_),), links = run_link(False, {"bandwidth": "120kbit/s"}, events)
    assert fate == ARRIVED
    # The wire has begun 10 packets. 802.11a carries 2,540 a second, and acknowledges each.
    assert time == pytest.approx(0.95 + 690 / 2540, abs=0.01)
    assert links["packets"].tolist() == [PACKETS, 690]
