"""Keeping Python's garbage collector from searching where there is no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """For imports in a process of netemu's own: no collection will search what the block makes.

    That saves a quarter of a short command's time. Keep users' code out of it, because a file
    that such code leaves open would never be flushed.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def collecting_rarely(allocations: int) -> Iterator[None]:
    """Messages in flight are many and hold no cycles, yet they alone would set off collections."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], allocations))
    try:
        yield
    finally:
        if usual[0] < allocations:  # or it is another run's to put back
            gc.set_threshold(*usual)
