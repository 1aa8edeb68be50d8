"""What a user's modules make as they load, which every node then inherits from the fork server."""

import gc
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from numpy.random import BitGenerator, bit_generator

_BUFFERED = frozenset({io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom})

_files: list[Any] = []
_unseeded: list[Any] = []


@contextmanager
def noting_what_is_inherited() -> Iterator[None]:
    """In the fork server, round the loading, and before the collector is frozen."""
    fresh: set[int] = set()
    draw = bit_generator.randbits  # type: ignore[attr-defined]

    def noting(bits: int) -> int:
        fresh.add(entropy := draw(bits))
        return entropy

    # Afterwards, nothing would tell the system's entropy from a seed that the user chose.
    bit_generator.randbits = noting  # type: ignore[attr-defined]
    try:
        yield
    finally:
        bit_generator.randbits = draw  # type: ignore[attr-defined]
    objects = gc.get_objects()
    _files.extend(_buffered(objects))
    _flush(_files)  # or every node would write what is buffered
    if fresh:
        _unseeded.extend(each for each in objects if _seeded_from(each, fresh))


def _seeded_from(each: Any, entropies: set[int]) -> bool:
    if not issubclass(type(each), BitGenerator):
        return False
    entropy = getattr(each.seed_seq, "entropy", None)
    return isinstance(entropy, int) and entropy in entropies


def renew_unseeded_generators() -> None:
    """In a node, which would otherwise draw the same numbers from them as every other."""
    for generator in _unseeded:
        generator.__setstate__(type(generator)().__getstate__())  # with its seed, for `spawn`


def flush_files() -> None:
    """In a node, whose process is killed at the end, and so never closes what is left open."""
    _flush([*_files, *_buffered(gc.get_objects())])


def _buffered(objects: Iterable[Any]) -> list[Any]:
    return [each for each in objects if type(each) in _BUFFERED]


def _flush(files: Iterable[Any]) -> None:
    for file in files:
        with suppress(OSError, ValueError):  # as at Python's own exit; it may be closed
            if file.seekable():  # a pipe could block
                file.flush()
