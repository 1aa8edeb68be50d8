"""Giving each node its own data and options, where nodes share a process."""

import gc
from collections.abc import Iterator
from copy import copy, deepcopy
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

REPEATED_BYTES = 2**30
"""The most that a run spends on further copies of large arrays that several nodes are given."""
_LARGE_BYTES = 2**20
_UNCHANGING = frozenset((type(None), bool, int, float, str, bytes))
_CODE = (type, ModuleType, FunctionType, BuiltinFunctionType)


class Copier:
    """Makes deep copies, so that what one node changes in place is seen by no other."""

    def __init__(self) -> None:
        self._given: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._allowance = REPEATED_BYTES

    def copy(self, values: Any, warnings: list[str]) -> Any:
        """A copy of a dict. What must stay shared, and could change, is named in `warnings`."""
        own = copy(values)
        memo: dict[int, Any] = {}
        seen: set[int] = set()
        for name, value in values.items():
            if type(value) in _UNCHANGING:
                continue
            shared = False
            for array in _arrays_in(value, seen):
                if isinstance(array, np.ndarray) and not array.flags.writeable:
                    memo[id(array)] = array
                elif not self._affords(array):
                    memo[id(array)] = _read_only(array)
                    shared |= not isinstance(array, np.ndarray)
            try:
                own[name] = deepcopy(value, memo)
            except Exception:  # a lock or an open file, say
                shared = True
            if shared:
                warnings.append(
                    f"`{name}` cannot be copied for each node, so on the virtual clock they share"
                    " it, and each sees the others' changes to it"
                )
        return own

    def _affords(self, array: Any) -> bool:
        if array.nbytes < _LARGE_BYTES:
            return True
        if id(array) in self._given:
            self._allowance -= array.nbytes
            return self._allowance >= 0
        self._given[id(array)] = array
        return True


def _arrays_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """The arrays and dense tensors that a deep copy would reach."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if type(item) in _UNCHANGING or isinstance(item, _CODE) or id(item) in seen:
            continue
        seen.add(id(item))
        if not hasattr(type(item), "__dlpack__"):
            waiting += gc.get_referents(item)
        elif "sparse" not in str(getattr(item, "layout", "")) and hasattr(item, "nbytes"):
            yield item


def _read_only(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        array = array.view()
        array.flags.writeable = False
    return array
