"""Running a command or a function in a child process, with caps on its memory and time."""

import contextlib
import io
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

MEMORY_CAP = 4 * 2**30
TIME_CAP_S = 60

Job = list[str] | Callable[[], object]
"""The arguments of `netemu`, or a function that can be pickled."""

# Children are forked with these loaded, so that a job's figures are its own.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("netemu.api", "netemu.cli.up", "netemu.sweeps.api", "netemu.topology.importers.formats"),
        *(
            "netemu_nodes.problems.data",
            "numba",
            "networkx",
            "scipy.io",
            "scipy.spatial",
            "openpyxl",
        ),
    ]
)


class Outcome(NamedTuple):
    """How a job ended, and what it took."""

    error: str
    """Empty if it succeeded."""
    cpu_s: float
    mib: float
    """The most memory that it held, over what it started with."""


def run_capped(job: Job, folder: Path) -> Outcome:
    here, there = _CONTEXT.Pipe()
    child = _CONTEXT.Process(target=_child, args=(job, folder, there))
    child.start()
    there.close()
    try:
        return here.recv() if here.poll(TIME_CAP_S) else Outcome("out of time", TIME_CAP_S, 0)
    except EOFError:
        return Outcome("the process died", 0, 0)
    finally:
        child.kill()
        child.join()


def _child(job: Job, folder: Path, parent: Connection) -> None:
    from netemu.cli import main

    os.chdir(folder)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    began, held, errors = time.process_time(), _peak_mib(), io.StringIO()
    error = ""
    with open(os.devnull, "w") as sys.stdout, contextlib.redirect_stderr(errors):
        try:
            sys.argv[1:] = job if isinstance(job, list) else []
            (main if isinstance(job, list) else job)()
        except SystemExit as end:
            error = (errors.getvalue().strip() or f"exit code {end.code}") if end.code else ""
        except Exception as raised:
            error = f"{type(raised).__name__}: {raised}"
    parent.send(Outcome(error, time.process_time() - began, _peak_mib() - held))


def _peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
