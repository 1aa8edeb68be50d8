"""CPU time that a protocol spends in other threads and in subprocesses."""

import threading
from itertools import dropwhile
from time import process_time, thread_time

from ..common import system

_NOISE_S = 1e-4
_emulator_threads: set[int] = set()


def emulator_thread() -> None:
    """Say that the calling thread is the emulator's own, so that no node pays for it."""
    _emulator_threads.intersection_update(system.thread_ids())
    _emulator_threads.add(threading.get_native_id())


def _pool_threads() -> set[int | None]:
    """Threads that work for whoever calls on them: those of Python's pools, and JAX's."""
    python = {thread.native_id: thread.name for thread in threading.enumerate()}
    native = {each: system.thread_name(each) for each in system.thread_ids() if each not in python}
    # They are listed oldest first, and JAX names only the first of those that it starts.
    since_jax = dropwhile(lambda each: not native[each].startswith("tf_XLA"), native)
    pools = {each for each, name in python.items() if name.startswith("ThreadPool")}
    return pools | {each for each in since_jax if not native[each].startswith("ZMQ")}


class OffloadedCpu:
    """Counts threads and child processes that begin after it, and idle thread pools."""

    def __init__(self) -> None:
        emulator_thread()
        pools = _pool_threads()
        self._own = threading.get_native_id()
        self._foreign = dict.fromkeys(set(system.thread_ids()) - pools - {self._own}, 0.0)
        self._older_children = set(system.child_ids())
        self._cores = system.usable_cores()
        self._children: set[int] = set()
        self._counted = self._total()

    def collect(self, elapsed: float) -> float:
        """Seconds since the last call, but no more than fit in `elapsed` on every core."""
        self._children = set(system.child_ids()) - self._older_children
        fresh = self._total() - self._counted
        if fresh > _NOISE_S:
            self._counted += fresh
            return min(fresh, elapsed * self._cores)
        return 0.0

    def pause(self) -> None:
        """What is used until `resume` is not collected."""
        self._counted -= self._total()

    def resume(self) -> None:
        self._counted += self._total()

    def _total(self) -> float:
        foreign = self._foreign
        for thread in (foreign.keys() | _emulator_threads) - {self._own}:
            foreign[thread] = system.thread_cpu(thread) or foreign.get(thread, 0.0)
        threads = process_time() - thread_time() - sum(foreign.values())
        living = sum(map(system.process_tree_cpu, self._children))
        return threads + system.ended_children_cpu() + living
