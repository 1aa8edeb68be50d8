"""A run's or a sweep's folder with one damaged file is read, or gives an InputError."""

import shutil
from contextlib import closing, suppress

import pytest

import netemu
from netemu.sweeps.api import run_sweep
from netemu.sweeps.journal import Journal
from netemu.sweeps.objects import Objects
from netemu.sweeps.study import load_study

from .damage import damaged, fuzzed

NETWORK = {"generate": "line:nodes=2", "events": [{"at": "1s", "link": "all", "trace": [1, 2]}]}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    options = {"problem": "average:N=3", "rounds": 2}
    netemu.run(NETWORK, "consensus", clock="virtual", compute="none", out=folder / "run", **options)
    options |= {"vary": {"link.latency": ["1ms", "2ms"]}, "trials": 1, "target": "9dB", "jobs": 1}
    run_sweep("line:nodes=2", "consensus", compute="none", out=folder / "sweep", **options)
    return folder


def with_damage(sound, scratch, name, edits):
    folder = shutil.copytree(sound, scratch / "copy", dirs_exist_ok=True)
    (folder / name).write_bytes(damaged((sound / name).read_bytes(), edits))
    return folder


@pytest.mark.parametrize("name", ["summary.json", "network.json", "estimates.npz", "rounds.csv"])
@fuzzed(40)
def test_a_run(sound, tmp_path, name, edits):
    with suppress(netemu.InputError):
        result = netemu.Result.load(with_damage(sound / "run", tmp_path, name, edits))
        assert repr(result)
        assert len(result.table("rounds").columns)


@pytest.mark.parametrize("name", ["sweep.json", "table.csv"])
@fuzzed(30)
def test_a_sweep(sound, tmp_path, name, edits):
    folder = with_damage(sound / "sweep", tmp_path, name, edits)
    with suppress(netemu.InputError):
        assert repr(netemu.SweepResult.load(folder))
    with suppress(netemu.InputError):
        assert load_study(folder, Objects()).experiment.seeds


@fuzzed(40)
def test_a_journal_can_be_added_to(sound, tmp_path, edits):
    folder = with_damage(sound / "sweep", tmp_path, "journal.jsonl", edits)
    with closing(Journal(folder)) as journal:
        journal.add("job", 7, {"status": "ok"})
    with closing(Journal(folder)) as journal:
        assert journal.read("job", 7)["status"] == "ok"
