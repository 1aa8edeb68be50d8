"""Mistyped quantities, options and experiment files are understood, or give an InputError."""

import math
from contextlib import suppress

import numpy as np
import pytest

from netemu import InputError
from netemu.common import units
from netemu.common.specs import join_spec, split_spec
from netemu.hosts.addresses import split_address, split_ports
from netemu.planning.options import RunConfig
from netemu.planning.plan import make_plan
from netemu.sweeps.checks import checked_grid
from netemu.sweeps.experiment import make_experiment
from netemu.sweeps.inputs import Inputs

from .damage import altered, fuzzed, spliced

QUANTITIES = {
    "1.5e-3 ms": units.parse_duration,
    "10 Mibit/s": units.parse_bandwidth,
    "0.05%": units.parse_probability,
    "9kB": units.parse_size,
    "50nJ/bit": units.parse_energy,
    "52mW": units.parse_power,
}
RUNS = {
    "generated": {
        "topology": "regular:nodes=4,degree=2,weights=uniform",
        "protocol": "nbpdn1:lam=0.2",
        "problem": "sparse:M=4,N=6,s=2,snr=30",
        "link": "latency=2ms,burst=1%/25%,cpu=2",
        "codec": "topk:k=10%,bits=4,delta=true",
        "only": "n0,n1,n2",
        "overlay": "ring:directed=true",
        "rounds": 2,
        "detect": "1s",
    },
    "signs": {"protocol": "onebit", "topology": "star:nodes=3", "problem": "onebit:n=4/6,p=9,s=2"},
    "rows": {
        "topology": "line:nodes=2",
        "protocol": "fedavg",
        "data": "rows.npz:split=dirichlet,alpha=0.3,holdout=20%,classes=0+1+2,scale=max",
    },
}
EXPERIMENT = {
    "title": "Two protocols",
    "topology": "ring:nodes=3",
    "problem": "sparse:M=4,N=6,s=2",
    "link": {"bandwidth": "1Mbit/s"},
    "protocols": {"a": {"protocol": "nbpdn1", "tune": {"protocol.lam": [0.1, 1]}}, "nids": {}},
    "vary": {"link.latency": ["1ms", "2ms"], "problem.snr": "10,30"},
    "together": [["link.latency", "problem.snr"]],
    "tune": {"codec": "auto;quant:bits=4"},
    "trials": 2,
    "target": "error<10%",
    "score": "f1:max",
    "figures": [{"name": "f", "x": "link.latency", "y": "f1", "filter": {"protocol": "a"}}],
    "published": [
        {"source": "s", "protocol": "a", "metric": "f1", "by": "problem.snr", "values": {"10": 1}}
    ],
}


@pytest.fixture(autouse=True)
def _with_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("rows.npz", A=np.random.default_rng(0).random((30, 2)), y=np.arange(30) % 3)


def plan_sweep(document):
    experiment, inputs = make_experiment(document, "sweep.yaml"), Inputs()
    return checked_grid(experiment, inputs)


@fuzzed(100)
def test_a_quantity(edits):
    for sample, parse in QUANTITIES.items():
        with suppress(InputError):
            assert 0 <= (parse(spliced(sample, edits), "here") or 0) < math.inf


@fuzzed(100)
def test_a_spec_reads_back(edits):
    try:
        name, options = split_spec(spliced("a.py::f:k=1, rate=2Mbit/s,x.y=a:b", edits))
    except InputError:
        return
    assert all([*options, *options.values()])
    assert split_spec(join_spec(name, options)) == (name, options)


@fuzzed(60)
def test_an_address(edits):
    with suppress(InputError):
        assert 0 <= split_address(spliced("tcp://[::1]:7100", edits), "--listen")[1] < 2**16
    with suppress(InputError):
        first, last = split_ports(spliced("7200-7299", edits))
        assert 0 < first <= last < 2**16


@pytest.mark.parametrize("name", RUNS)
@fuzzed(80)
def test_the_options_of_a_run(name, edits):
    with suppress(InputError):
        make_plan(RunConfig.checked(**altered(RUNS[name], edits)))


@fuzzed(80)
def test_an_experiment(edits):
    with suppress(InputError):
        plan_sweep(altered(EXPERIMENT, edits))


def test_a_link_that_is_no_options():
    with pytest.raises(InputError, match="expected key=value"):
        plan_sweep(EXPERIMENT | {"link": 5})


def test_the_samples_are_sound():
    assert all(make_plan(RunConfig.checked(**options)) for options in RUNS.values())
    assert len(plan_sweep(EXPERIMENT)[0].cells) == 4
