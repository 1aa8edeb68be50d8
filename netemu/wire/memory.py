"""Codings that depend on earlier messages: differences, and error feedback."""

from typing import NamedTuple

import numpy as np

from .arrays import (
    MAX_ARRAY_BYTES,
    Rng,
    bit_patterns,
    read_array,
    sparse_pays,
    support,
    write_array,
    write_changes,
)
from .bits import Bytes
from .custom import Codec, check_round_trip
from .schemes import AUTO, Scheme

REPLACE, ADD, ADD_AND_CLEAR, XOR = range(4)


class Held(NamedTuple):
    """The state that one end keeps for one array of a stream. It is never changed in place."""

    array: np.ndarray
    serial: int = 0


def write_with_feedback(
    array: np.ndarray, owed: Held | None, scheme: Scheme, rng: Rng
) -> tuple[bytes, Held]:
    """`array` plus what earlier messages left out, and what this one leaves out."""
    with np.errstate(all="ignore"):
        wanted = array + _like(owed, array.shape, array.dtype)
        wanted = np.where(np.isfinite(wanted), wanted, array)
        data = _written(wanted, scheme, rng)
        decoded = read_array(data, MAX_ARRAY_BYTES, scheme.own).array()
        check_round_trip(scheme.own, wanted, decoded)
        error = np.asarray(wanted - decoded)
    return data, Held(np.where(np.isfinite(error), error, 0))


def write_difference(
    array: np.ndarray, held: Held | None, scheme: Scheme, rng: Rng
) -> tuple[bytes, Held]:
    """The step from what the receiver holds towards `array`, and what it will hold then."""
    base = _like(held, array.shape, array.dtype)
    step, data = _exact_step(array, base, rng) if scheme.exact else _step(array, base, scheme, rng)
    serial = _next_serial(held)
    data = bytes((step, serial)) + data
    after = read_difference(data, held, MAX_ARRAY_BYTES, scheme.own)
    if scheme.exact or np.isfinite(after.array).all():
        return data, after
    with np.errstate(all="ignore"):
        check_round_trip(scheme.own, array - base, after.array)
    # No step leads to or from a NaN or an infinity, and none may overflow into one.
    return bytes((REPLACE, serial)) + _written(array, AUTO, rng), Held(array.copy(), serial)


def read_difference(data: Bytes, held: Held | None, allowance: int, own: Codec | None) -> Held:
    """What is held after the step in `data`."""
    entries = read_array(memoryview(data)[2:], allowance, own)
    step, serial = data[0], data[1]
    if step > XOR or entries.values.dtype.kind != "f":
        raise ValueError("a difference is of an unknown kind")
    if serial != _next_serial(held):
        raise ValueError("a difference does not follow the last one: a message was missed")
    if step == REPLACE:
        return Held(entries.array(), serial)
    base = _like(held, entries.shape, entries.values.dtype).ravel()
    flat = np.zeros_like(base) if step == ADD_AND_CLEAR else base.copy()
    where = slice(None) if entries.positions is None else entries.positions
    if step == XOR:
        bit_patterns(flat)[where] ^= bit_patterns(entries.values)
    else:
        with np.errstate(all="ignore"):
            flat[where] = base[where] + entries.values
    return Held(flat.reshape(entries.shape), serial)


def _exact_step(array: np.ndarray, base: np.ndarray, rng: Rng) -> tuple[int, bytes]:
    changes = bit_patterns(array.ravel()) ^ bit_patterns(base.ravel())
    changed = write_changes(changes.view(array.dtype).reshape(array.shape))
    fresh = _written(array, AUTO, rng)
    return (XOR, changed) if len(changed) < len(fresh) else (REPLACE, fresh)


def _step(array: np.ndarray, base: np.ndarray, scheme: Scheme, rng: Rng) -> tuple[int, bytes]:
    with np.errstate(all="ignore"):
        difference = np.asarray(array - base)
    if scheme.own:
        return ADD, _written(difference, scheme, rng)
    # Rounded steps never quite reach zero, so a sparse vector names its support afresh.
    used = support(array.ravel())
    fewest = min(int(np.count_nonzero(difference)), scheme.kept(array.size))
    sparse = sparse_pays(array.size, len(used), scheme.value_bits(array.dtype), True)
    if sparse and len(used) <= fewest and np.isfinite(difference).all():
        return ADD_AND_CLEAR, _written(difference, scheme, rng, used)
    return ADD, _written(difference, scheme, rng)


def _written(
    array: np.ndarray, scheme: Scheme, rng: Rng, positions: np.ndarray | None = None
) -> bytes:
    return b"".join(write_array(array, scheme, rng, positions))


def _like(held: Held | None, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The held array, or zeros when there is none of this shape and type."""
    if held is not None and held.array.shape == shape and held.array.dtype == dtype:
        return held.array
    return np.zeros(shape, dtype)


def _next_serial(held: Held | None) -> int:
    return 0 if held is None else (held.serial + 1) % 256
