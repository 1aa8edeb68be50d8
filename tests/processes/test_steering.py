"""`netemu ctl` and `netemu up --serve`."""

import json
import time

import msgpack
import pytest
import zmq

import netemu


def test_ctl_changes_a_running_network(start, cli, tmp_path, wait_until):
    launcher = start("up", "star:nodes=3", "-p", "consensus", "--rounds", 10**6, "--out", "run")
    launcher.family_once_running(tmp_path / "run")

    def ctl(*words):
        done = cli("ctl", *words, "--run", "run", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def links():
        return ctl("counters")["links"]

    hub, leaf = links()[0]["from"], links()[0]["to"]
    ctl("link", hub, leaf, "latency=30ms")
    wait_until(lambda: links()[0]["delay_max_s"] == pytest.approx(0.03))
    ctl("partition", leaf)
    wait_until(lambda: links() == links())
    stuck = links()[0]["messages"]
    ctl("heal")
    wait_until(lambda: links()[0]["messages"] > stuck + 5)
    assert "--on-failure continue" in cli("ctl", "crash", leaf, "--run", "run").stderr
    assert "unknown node" in cli("ctl", "down", "x", "y", "--run", "run").stderr
    assert "mean delay" in cli("ctl", "counters", "--run", "run").stdout
    ctl("stop")
    assert launcher.end()[0] == 130
    result = netemu.Result.load(tmp_path / "run")
    assert [event.action for event in result.network.events] == ["link", "partition", "heal"]
    assert result.lost_messages == 0
    assert cli("ctl", "counters", "--run", "run").returncode == 2


def test_ctl_crashes_and_restarts_a_node(start, cli, tmp_path, wait_until):
    arguments = (
        "-p",
        "consensus",
        "--rounds",
        10**6,
        "--on-failure",
        "continue",
        "--detect",
        "50ms",
        "--out",
        "run",
    )
    launcher = start("up", "complete:nodes=3", *arguments)
    launcher.family_once_running(tmp_path / "run")

    def sent():
        links = json.loads(cli("ctl", "counters", "--run", "run", "--json").stdout)["links"]
        return links[0]["from"], links[0]["messages"]

    name, _ = sent()
    assert "is up already" in cli("ctl", "restart", name, "--run", "run").stderr
    cli("ctl", "crash", name, "--run", "run")
    wait_until(lambda: sent() == sent())
    silent = sent()
    cli("ctl", "restart", name, "--run", "run")
    wait_until(lambda: sent() > silent)
    cli("ctl", "stop", "--run", "run")
    launcher.end()
    assert netemu.Result.load(tmp_path / "run").metrics["l2_error"] < 0.1


def test_a_restart_by_ctl_has_the_bottleneck_of_its_replay(start, cli, tmp_path, wait_until):
    options = ("--on-failure", "continue", "--compute", "none", "--rounds", 10**6, "--out", "run")
    launcher = start("up", "ring:nodes=3", "-p", "consensus", *options)
    launcher.family_once_running(tmp_path / "run")
    crash = cli("ctl", "crash", "n1", "--for", "100ms", "--run", "run", "--json")
    restart = json.loads(crash.stdout)["at"] + 0.1
    counters = ("ctl", "counters", "--run", "run", "--json")
    wait_until(lambda: json.loads(cli(*counters).stdout)["time_s"] > restart + 0.1)
    launcher.terminate()
    launcher.end()
    waiting = netemu.Result.load(tmp_path / "run").bottleneck["by_cause"]["waiting"]
    assert waiting == pytest.approx(restart, abs=0.011)


def test_ctl_does_not_restart_a_dead_process(start, cli, tmp_path):
    arguments = ("-p", "consensus", "--rounds", 10**6, "--on-failure", "continue", "--out", "run")
    launcher = start("up", "ring:nodes=3", *arguments)
    family = launcher.family_once_running(tmp_path / "run")
    min((each for each in family if not each.children()), key=lambda each: each.pid).kill()
    assert "its process has died" in cli("ctl", "restart", "n0", "--run", "run").stderr
    launcher.terminate()
    launcher.end()


def test_a_pause_of_the_launcher_on_the_raw_clock_is_told(start, cli, tmp_path):
    arguments = ("-p", "consensus", "--rounds", 10**6, "--clock", "raw", "--out", "run")
    launcher = start("up", "ring:nodes=3", *arguments)
    launcher.family_once_running(tmp_path / "run")
    launcher.suspend()
    time.sleep(0.7)
    launcher.resume()
    cli("ctl", "stop", "--run", "run")
    assert "the launcher stood still for" in launcher.end()[1]


def test_other_programs_are_nodes(start, tmp_path, wait_until):
    launcher = start(
        "up",
        "star:nodes=3",
        "--serve",
        "--link",
        "latency=30ms",
        "--out",
        "run",
        "--json",
        "--delivery",
        "ideal",
    )
    wait_until((tmp_path / "run/endpoints.json").exists)
    endpoints = json.loads((tmp_path / "run/endpoints.json").read_text())
    _, left, right = endpoints
    with zmq.Context() as context:
        sockets = {name: context.socket(zmq.REQ) for name in endpoints}

        def call(name, request):
            sockets[name].send(request if isinstance(request, bytes) else msgpack.packb(request))
            return msgpack.unpackb(sockets[name].recv())

        for name, endpoint in endpoints.items():
            sockets[name].rcvtimeo = 30_000
            sockets[name].connect(endpoint)
        assert call(left, {"op": "info", "id": 5}).items() >= {("name", left), ("id", 5)}
        value = {"text": "é", "numbers": [1, 2.5]}
        sent = call(left, {"op": "info"})["time"]
        call(left, {"op": "send", "to": right, "value": value})
        heard = call(right, {"op": "recv"})
        assert (heard["from"], heard["value"]) == (left, value)
        assert heard["time"] >= sent + 0.06
        assert call(right, {"op": "recv", "timeout": 0.01})["from"] is None
        for bad in (
            b"\xc1",
            [1],
            {"op": "sned"},
            {"op": "send"},
            {"op": "send", "to": "nobody", "value": 1},
            {"op": "send", "to": [], "value": 1},
            {"op": "recv", "timeout": "soon"},
            {"op": "report", "estimate": "text"},
        ):
            assert "error" in call(left, bad)
        for name in endpoints:
            call(name, {"op": "done"})
            sockets[name].close()
    summary = launcher.summary()
    size = len(msgpack.packb(value))
    assert (summary["payload_bytes"], summary["wire_bytes"]) == (size, 2 * (size + 40))


def test_check_measures_this_machine(cli):
    facts = json.loads(cli("check", "--json").stdout)
    assert facts["lateness_s"]["min"] >= 0
    sizes = {
        (case["latency_s"], case["compute_s"]): case["nodes"] for case in facts["real_time_nodes"]
    }
    assert sizes[0.1, 0.001] > sizes[0.01, 0.001]
