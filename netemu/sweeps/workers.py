"""Where trials run: this machine's cores or a Dask cluster, each as an Executor.

Run as `python -m netemu.sweeps.workers FD`, this is a local worker.
"""

import gc
import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Any

from ..common.collector import loading
from ..common.errors import InputError
from ..common.system import KEEP_ALL_MEMORY, ONE_THREAD, usable_cores


class WorkerDied(Exception):
    """The process that ran a task is gone."""


class LocalWorkers(Executor):
    """A pool of worker processes on this machine.

    Unlike ProcessPoolExecutor it needs no `__main__` guard, and outlives a worker's death.
    """

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._idle: queue.SimpleQueue[tuple[subprocess.Popen[bytes], Connection]]
        self._idle = queue.SimpleQueue()
        self._started: list[tuple[subprocess.Popen[bytes], Connection]] = []
        self._closing = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        return self._threads.submit(self._delegate, function, arguments)

    def _delegate(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            process, pipe = self._idle.get_nowait()
        except queue.Empty:
            process, pipe = self._start()
        try:
            pipe.send((function, arguments))
            succeeded, value = pipe.recv()
        except (EOFError, OSError):
            code = process.wait()
            how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"gave {code}"
            raise WorkerDied(f"the worker that ran it {how}") from None
        self._idle.put((process, pipe))
        if not succeeded:
            raise value
        return value

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-Pm", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=KEEP_ALL_MEMORY | os.environ | ONE_THREAD,
                start_new_session=True,
            )
        self._started.append((process, ours))
        if self._closing:
            process.kill()
        ours.send(sys.path)
        return process, ours

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closing = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process, _ in self._started:
            process.kill()
        self._threads.shutdown()
        for process, pipe in self._started:
            with process:
                pipe.close()


@dataclass(frozen=True)
class Workers:
    """An executor, and how many workers and machines it has just now."""

    executor: Executor
    count: Callable[[], int]
    machines: Callable[[], int]


@contextmanager
def start_workers(scheduler: str | None, jobs: int | None) -> Iterator[Workers]:
    if jobs is not None and (jobs < 1 or scheduler):
        raise InputError("--jobs is a number of local workers, 1 or more, and not for --scheduler")
    if scheduler is None:
        count = jobs or usable_cores()
        with LocalWorkers(count) as local:
            yield Workers(local, lambda: count, lambda: 1)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install netemu-lab with [dask]") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: {error}") from None
    with client:
        executor = client.get_executor(pure=False)
        try:
            yield Workers(
                executor,
                lambda: len(client.nthreads()),
                lambda: len({address.rpartition(":")[0] for address in client.nthreads()}),
            )
        finally:
            executor.shutdown(wait=False)


def _end_with(parent: int) -> None:
    """Nothing is ever written to this pipe, which closes when the sweep's process ends."""
    os.read(parent, 1)
    os._exit(1)


def _work(pipe: Connection) -> None:
    """Only the process that started this one holds the other end of the pipe."""
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    sys.path += [entry for entry in pipe.recv() if entry not in sys.path]
    with loading():
        from .. import virtual  # noqa: F401
        from . import trial  # noqa: F401
    for tasks_done in itertools.count():
        if tasks_done == 1:
            # The protocol's libraries are loaded by now, and later collections can skip them too.
            gc.collect()
            gc.freeze()
        function, arguments = pipe.recv()
        try:
            reply = True, function(*arguments)
        except Exception as error:
            reply = False, error
        sys.stdout.flush()
        pipe.send(reply)


if __name__ == "__main__":
    _work(Connection(int(sys.argv[1])))
