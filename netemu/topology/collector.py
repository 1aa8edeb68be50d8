"""Switching Python's garbage collector off or on for a while."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting(enabled: bool) -> Iterator[None]:
    restore = gc.enable if gc.isenabled() else gc.disable
    (gc.enable if enabled else gc.disable)()
    try:
        yield
    finally:
        restore()
