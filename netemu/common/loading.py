"""Importing libraries in a process that is netemu's own."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """What the block makes lasts as long as the process, so no collection need search it.

    That saves a quarter of a short command's time. Keep users' code out of it, because a file
    that such code leaves open would never be flushed.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
