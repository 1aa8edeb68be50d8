"""Python's view of structs: a row of them, filled and read a field at a time."""

from functools import cache
from typing import Any

import numpy as np

from .structs import COMPILING, StructClass

_FORMATS = {"float": "f8", "bool": "?"}


class _Packed:
    """Structs side by side in memory. Kernels may use them for as long as the table is kept."""

    def __init__(self, kind: StructClass, count: int) -> None:
        self._rows = np.zeros(count, _dtype(kind))
        self.array: Any = self._rows.ctypes.data
        """What to put in a field of type `Array[kind]`."""

    def __getitem__(self, field: str) -> np.ndarray:
        return self._rows[field]

    def __setitem__(self, field: str, values: Any) -> None:
        self._rows[field] = values

    def put(self, field: str, rows: Any, values: Any) -> None:
        self._rows[field][rows] = values

    def at(self, rows: Any) -> Any:
        """What to put in fields of type `kind`, for one row or an array of rows."""
        return self.array + rows * self._rows.itemsize


class _Objects:
    """A list of structs with the interface of `_Packed`, for when the compiler is off."""

    def __init__(self, kind: StructClass, count: int) -> None:
        self._dtype = _dtype(kind)
        self._rows = np.empty(count, object)
        self._rows[:] = self.array = [kind() for _ in range(count)]
        self._kinds = kind.fields

    def __getitem__(self, field: str) -> np.ndarray:
        plain = self._kinds[field] in ("int", "float", "bool")
        return np.array(
            [vars(row)[field] for row in self.array], self._dtype[field] if plain else object
        )

    def __setitem__(self, field: str, values: Any) -> None:
        self.put(field, np.arange(len(self.array)), values)

    def put(self, field: str, rows: Any, values: Any) -> None:
        chosen, kind = np.atleast_1d(self._rows[rows]), self._kinds[field]
        if kind in ("int", "float", "bool"):
            values = np.broadcast_to(np.asarray(values, self._dtype[field]), len(chosen)).tolist()
        elif kind.startswith("Array") or not isinstance(values, np.ndarray):
            values = [values] * len(chosen)
        for row, value in zip(chosen, values, strict=True):
            setattr(row, field, value)

    def at(self, rows: Any) -> Any:
        return self._rows[rows]


Table: Any = _Packed if COMPILING else _Objects


def numbers(array: np.ndarray) -> Any:
    """What to put in an `Array[float]` or `Array[int]` field. The caller keeps `array`."""
    return array.ctypes.data if COMPILING else array.data


@cache
def _dtype(kind: StructClass) -> np.dtype:
    return np.dtype(
        {
            "names": list(kind.fields),
            "formats": [_FORMATS.get(name, "i8") for name in kind.fields.values()],
            "offsets": list(kind.offsets.values()),
            "itemsize": kind.byte_size,
        }
    )
