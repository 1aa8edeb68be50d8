"""What a run's page says, checked against the run's own files and closed forms."""

import re

import pytest

import netemu
from netemu.reports.charts import Figure
from netemu.reports.page import Code, Table
from netemu.reports.run_page import protocol_of, run_page


def page_of(network, protocol="consensus", **options):
    options = {"problem": "average:N=200", "rounds": 6, "compute": "none"} | options
    result = netemu.run(network, protocol, clock="virtual", **options)
    return result, {part.title: part.parts for part in run_page(result, "name").sections}


def rows_of(parts):
    (table,) = (part for part in parts if isinstance(part, Table))
    return [dict(zip(table.rows[0], row, strict=True)) for row in table.rows[1:]]


def share_in(parts, words):
    (text,) = (part for part in parts if isinstance(part, str) and words in part)
    return float(re.findall(r"([\d.]+)% of the run", text)[-1]) / 100


@pytest.mark.parametrize("limit", ["uplink", "downlink"])
def test_a_full_access_link_is_named_though_every_link_is_idle(limit):
    network = {"generate": "star:nodes=4", "nodes": {"n0": {limit: "100kbit/s"}}}
    result, page = page_of(network, link="bandwidth=1Gbit/s,latency=1ms", delivery="ideal")
    first = rows_of(page["The bottleneck"])[0]
    assert (first["where"], first["cause"]) == ("n0", f"{limit} bandwidth")
    # Half of a star's traffic leaves the hub, and half reaches it.
    share = 8 * result.wire_bytes / 2 / 100e3 / result.time_s
    assert share_in(page["How busy the links were"], limit) == pytest.approx(share, abs=0.001)
    assert share > 0.9
    assert rows_of(page["Nodes"])[0]["options"] == f"{limit} 100 kbit/s"


def test_a_full_channel_is_named_though_every_link_is_idle():
    result, page = page_of("complete:nodes=6", link="preset=802.15.4", problem="average:N=20")
    assert "channel" in rows_of(page["The bottleneck"])[0]["cause"]
    share = result.table("links").busy_s.sum() / result.time_s
    said = page["How busy the links were"]
    assert share_in(said, "channel") == pytest.approx(share, abs=0.006)
    assert share > 10 * share_in(said, "The busiest link")
    assert page["Links"][0] == "Every link has mtu 133, header 31, radio 802.15.4."


def test_loras_duty_cycle_is_named():
    _, page = page_of("ring:nodes=3", link="preset=lora", problem="average:N=2", rounds=30)
    assert "duty cycle" in rows_of(page["The bottleneck"])[0]["cause"]
    assert share_in(page["How busy the links were"], "LoRa") == pytest.approx(0.01, rel=0.1)


def test_routers_crashes_and_both_ends_of_an_event_show():
    network = {
        "generate": "ring:nodes=5",
        "nodes": {"n4": {"router": True}},
        "events": [
            {"at": "25ms", "link": "all", "bandwidth": "1Gbit/s", "for": "60ms"},
            {"at": "150ms", "crash": "n1"},
        ],
    }
    _, page = page_of(network, rounds=20, on_failure="continue")
    nodes = {row["node"]: row for row in rows_of(page["Nodes"])}
    assert [name for name in nodes if nodes[name]["status"]] == ["n1"]
    assert (nodes["n4"]["options"], nodes["n4"]["rounds"]) == ("router", "-")
    assert rows_of(page["Events"])[0]["sets"] == "bandwidth 1Gbit/s"
    assert "waiting to notice a crash" in [row["cause"] for row in rows_of(page["The bottleneck"])]
    (panel,) = page["How long each round took"][-1].views[""]
    assert [mark["tip"] for mark in panel.spec["layer"][-1]["data"]["values"]] == [
        "link event at 25 ms",
        "link event ends at 85 ms",
        "crash event at 150 ms",
    ]


async def falling(node, tag: str = "a,b"):
    for k in node.rounds():
        await node.exchange(k)
        node.report(loss=10.0**-k, accuracy=1 - 0.999**k**4)


def test_a_falling_loss_is_on_a_log_axis_and_holds_until_the_next_round():
    result, page = page_of("line:nodes=2", falling, problem=None)
    assert protocol_of(result) == "falling"
    (figure,) = (part for part in page["Accuracy"] if isinstance(part, Figure))
    lines = {
        score: [panel.spec["layer"][1] for panel in panels]
        for score, panels in figure.views.items()
    }
    assert [line["mark"]["interpolate"] for line in lines["loss"]] == [
        *("linear", "step-after", "step-after")
    ]
    assert lines["loss"][0]["encoding"]["y"]["scale"]["type"] == "log"
    assert "type" not in lines["accuracy"][0]["encoding"]["y"]["scale"]


def test_a_traceback_keeps_its_spaces():
    async def faulty(node):
        raise ValueError("no")

    with pytest.raises(netemu.RunFailed) as failure:
        netemu.run("line:nodes=2", faulty, clock="virtual")
    reason, traceback = run_page(failure.value.result, "name").sections[0].parts
    assert reason.endswith("ValueError: no")
    assert isinstance(traceback, Code) and "\n    raise ValueError" in traceback.text
