"""A stream of `random`, `np.random` and torch for each node, though nodes may share a process."""

import _random
import ctypes
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..common.seeds import derive_seed
from .first_use import watching_libraries
from .torch_state import TorchState, borrowed_torch, seed_torch

_TWISTER_BYTES = 624 * 4 + 4
# The generators belong to one node at a time, and so to one run.
_one_borrower = threading.RLock()


def _memory(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


# The states are swapped at every wake-up, and most protocols never use them. Copying their bytes is
# fifty times quicker than `getstate` and `setstate`, which would double the cost of a round.
_python = random.random.__self__  # type: ignore[attr-defined]
_python_state = _memory(
    id(_python) + object.__basicsize__, _random.Random.__basicsize__ - object.__basicsize__
)
_twister = np.random.MT19937(0)
_numpy_state = _memory(_twister.ctypes.state_address, _TWISTER_BYTES)
_use_in_numpy = np.random.set_bit_generator  # type: ignore[attr-defined]


def seed_global_generators(run_seed: int, *purpose: object) -> None:
    """All that a node needs if it has its process to itself."""
    seed = derive_seed(run_seed, *purpose)
    _use_in_numpy(_twister)
    random.seed(seed)
    # One word more, or both would be the same Mersenne Twister with the same key.
    np.random.seed([*(seed >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)), 1])
    seed_torch(seed)


class GlobalRandom:
    """One node's state of the global generators. Use it inside `borrowed_generators`."""

    __slots__ = ("_numpy", "_python", "_spares", "_torch")

    def __init__(self) -> None:
        """Takes the state that they have now."""
        self._python, self._numpy = _python_state.tobytes(), _numpy_state.tobytes()
        self._torch = TorchState()
        self._spares: tuple[Any, Any] | None = None
        """Once used, each may hold a spare normal draw, which the bytes leave out."""
        if _python.gauss_next is not None or np.random.get_state(legacy=False)["has_gauss"]:
            self._keep_spares()

    def install(self) -> None:
        self._torch.install()
        _python_state[:] = self._python
        _numpy_state[:] = self._numpy
        if self._spares is not None:
            _python.gauss_next = self._spares[0]
            np.random.set_state(self._spares[1])

    def save(self) -> None:
        self._torch.save()
        # `startswith` compares without a copy.
        unused = self._python.startswith(_python_state) and self._numpy.startswith(_numpy_state)
        if self._spares is not None or not unused:
            self._python, self._numpy = _python_state.tobytes(), _numpy_state.tobytes()
            self._keep_spares()

    def _keep_spares(self) -> None:
        self._spares = _python.gauss_next, np.random.get_state()
        _python.gauss_next = None
        _use_in_numpy(_twister)


@contextmanager
def borrowed_generators() -> Iterator[None]:
    """Leave the caller's global generators as they were."""
    with _one_borrower:
        python, generator = random.getstate(), np.random.get_bit_generator()  # type: ignore[attr-defined]
        numpy = np.random.get_state(legacy=False)
        try:
            with borrowed_torch():
                yield
        finally:
            random.setstate(python)
            _use_in_numpy(generator)
            np.random.set_state(numpy)


@contextmanager
def seeded_generators(run_seed: int, *purpose: object) -> Iterator[None]:
    """For a problem's code, which must draw the same numbers in every process that runs it."""
    with borrowed_generators(), watching_libraries():
        seed_global_generators(run_seed, *purpose)
        yield
