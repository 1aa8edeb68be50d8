"""Whole numbers in close to as few bits as their sizes allow, by Rice codes."""

import numpy as np


def warm_up() -> None:
    unpack_integers(pack_integers(np.ones(1)), 1)


def pack_integers(values: np.ndarray) -> bytes:
    """Cheapest for small numbers: a zero among many zeros costs a fraction of a bit."""
    from .rice_bits import pack

    return pack(np.array(values, np.int64)).tobytes()


def unpack_integers(packed: bytes, count: int) -> np.ndarray:
    from .rice_bits import unpack

    return unpack(np.frombuffer(bytes(packed), np.uint8), int(count))
