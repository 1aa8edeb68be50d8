"""Seeing other libraries' arrays as numpy's, without importing those libraries."""

import sys
from typing import Any

import numpy as np

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


class Widened(np.ndarray):
    """bfloat16 values, which numpy lacks, as float32. What is computed from them is ordinary."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


def widened(array: np.ndarray) -> np.ndarray:
    """`array`, unless it has the bfloat16 type that JAX adds to numpy."""
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        return array.astype(np.float32).view(Widened)
    return array


def is_sparse(value: Any) -> bool:
    """Whether `value` is a scipy.sparse matrix, which it cannot be until scipy is imported."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def array_view(value: Any) -> np.ndarray | None:
    """`value` as an ndarray, sharing its memory if it can, or None if it is no array."""
    if isinstance(value, np.ndarray):
        if hasattr(value, "mask"):
            raise TypeError("cannot use a masked array: give its data and its mask")
        return value if type(value) is Widened else widened(np.asarray(value))
    if isinstance(value, str | bytes | bytearray | type):
        return None
    try:
        if getattr(value, "requires_grad", False) is True:  # torch shows no such tensor to numpy
            value = value.detach()
        if hasattr(value, "bfloat16") and str(value.dtype) == "torch.bfloat16":
            return np.asarray(value.float()).view(Widened)
        if any(hasattr(value, name) for name in _ARRAY_PROTOCOLS):
            return widened(np.asarray(value))
        if hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
    except (TypeError, RuntimeError, BufferError) as error:
        raise TypeError(f"numpy cannot view this {type(value).__name__}: {error}") from None
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        return None
