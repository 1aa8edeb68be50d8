"""Saturated senders, against figures that ns-3.37 gave and against closed forms."""

import math

import pytest
from benchmarks.radio import Case, aloha_throughput, confirmed_a_second, packets_a_second


@pytest.mark.parametrize(
    ("size", "senders", "ns3"),
    [(133, 1, 145), (133, 4, 151), (133, 8, 142), (133, 20, 109), (70, 12, 217), (35, 20, 309)],
)
def test_802_15_4_carries_what_ns3_does(size, senders, ns3):
    assert packets_a_second(Case("802.15.4", 0.25, size, 8), senders) == pytest.approx(
        ns3, rel=0.08
    )


@pytest.mark.parametrize(("senders", "ns3"), [(16, 111), (20, 97)])
def test_802_15_4_confirms_what_ns3_does(senders, ns3):
    confirmed = confirmed_a_second(Case("802.15.4", 0.25, 133, 8), senders)
    assert confirmed == pytest.approx(ns3, rel=0.08)


@pytest.mark.parametrize(("senders", "ns3"), [(1, 0), (2, 0.10), (4, 0.33), (8, 0.63), (16, 0.84)])
def test_802_15_4_gives_up_on_a_busy_channel_as_often_as_ns3(field, senders, ns3):
    star = field(f"star:nodes={senders + 1}", "preset=802.15.4")
    for sender in range(1, senders + 1):
        star.send(sender, 0, 102, time=sender * 137e-6, count=1000)
    star.run(6.0)
    assert star.total("access_failures") / len(star.outcomes) == pytest.approx(ns3, abs=0.04)


@pytest.mark.parametrize(
    ("mbits", "size", "senders", "ns3"),
    [(54, 1500, 1, 2540), (54, 1500, 5, 2465), (54, 1500, 20, 2160), (54, 200, 10, 5450)],
)
def test_wifi_carries_what_ns3_does(mbits, size, senders, ns3):
    assert packets_a_second(Case("wifi", mbits, size, 0.4), senders) == pytest.approx(ns3, rel=0.05)


@pytest.mark.parametrize(
    ("case", "senders", "ns3"),
    [
        (Case("802.15.4", 0.25, 133, 8), 2, 134),
        (Case("802.15.4", 0.25, 35, 4), 5, 243),
        (Case("wifi", 54, 1500, 1), 2, 1880),
        (Case("wifi", 6, 500, 4), 2, 669),
        (Case("wifi", 6, 100, 1), 5, 1750),
    ],
    ids=str,
)
def test_hidden_senders_fare_as_in_ns3(case, senders, ns3):
    """With all interference counted: see tools/benchmarks/radio_wpan.cc."""
    ours = packets_a_second(case._replace(hidden=True), senders)
    assert ours == pytest.approx(ns3, rel=0.06)


@pytest.mark.parametrize("load", [0.1, 0.5, 1.0])
def test_lora_is_pure_aloha(load):
    assert aloha_throughput(load) == pytest.approx(load * math.exp(-2 * load), rel=0.05)


@pytest.mark.parametrize("preset", ["802.15.4", "wifi"])
def test_separate_media_do_not_contend(field, preset):
    def last_arrival(second_medium):
        edges = [{"from": "a", "to": "hub"}, {"from": "b", "to": "hub", "medium": second_medium}]
        document = {"defaults": {"preset": preset}, "nodes": ["hub", "a", "b"], "edges": edges}
        star = field(document, delivery="ideal")
        for sender in (1, 2):
            star.send(sender, 0, 300_000)
        return max(star.run())

    assert last_arrival("default") / last_arrival("other") == pytest.approx(2, rel=0.1)
