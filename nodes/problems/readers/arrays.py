"""Checking users' arrays, and finding the matrix and the targets among them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array, issparse

from netemu import InputError

from .files import check_shape

Matrix: TypeAlias = np.ndarray | csr_array


def find_array(
    place: str, arrays: Mapping[str, Any], names: Sequence[str], role: str, fitting: Sequence[str]
) -> str:
    """The first of `names` that `arrays` holds, or else the only one of `fitting`."""
    for name in names:
        if name in arrays:
            return name
    if len(fitting) == 1:
        return fitting[0]
    held = ", ".join(map(str, list(arrays)[:20])) or "nothing"
    raise InputError(f"{place} has no array {' or '.join(names[:2])} for {role}; it holds {held}")


def shapes(arrays: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    """Each array's shape without its axes of length 1. What is no array is passed over."""
    found = {}
    for name in arrays:
        try:
            found[name] = tuple(length for length in np.shape(arrays[name]) if length != 1)
        except ValueError:
            continue
    return found


def as_matrix(place: str, name: str, value: Any) -> Matrix:
    """Rows by features. A sparse matrix stays sparse unless most of it is not zero."""
    matrix = _as_sparse(f"{place}: {name}", value) if issparse(value) else None
    if matrix is not None and 2 * matrix.nnz <= math.prod(matrix.shape):
        return matrix
    array = as_numbers(place, name, value if matrix is None else matrix)
    if array.ndim != 2:
        raise InputError(f"{place}: {name} must be rows by features, but is {array.shape}")
    check_shape(f"{place}: {name}", len(array), array.shape[1])
    return array


def _as_sparse(what: str, value: Any) -> csr_array:
    if value.ndim != 2 or value.dtype.kind not in "biuf" or 0 in value.shape:
        raise InputError(f"{what} must be rows of real numbers, but is {value.shape} {value.dtype}")
    check_shape(what, value.shape[0], value.shape[1], value.nnz)
    try:
        if hasattr(value, "check_format"):
            value.check_format()
            if (value.indptr[1:] < value.indptr[:-1]).any():  # scipy skips this if they end at 0
                raise ValueError("its index pointers go backwards")
        matrix = csr_array(value.astype(np.float64))  # a copy, which is ours to tidy
    except ValueError as error:
        raise InputError(f"{what} is a damaged sparse matrix: {error}") from None
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not (finite := np.isfinite(matrix.data)).all():
        entry = np.argmin(finite)
        row = np.searchsorted(matrix.indptr, entry, "right") - 1
        raise _not_finite(what, matrix.data[entry], (row, matrix.indices[entry]))
    return matrix


def as_numbers(place: str, name: str, value: Any) -> np.ndarray:
    """`value` as a dense array of finite float64 numbers."""
    try:
        if issparse(value):
            check_shape(f"{place}: {name}", math.prod(value.shape), 1)
            value = _as_sparse(f"{place}: {name}", value).toarray()
        array = (
            np.ma.filled(value.astype(float), np.nan) if np.ma.isMA(value) else np.asarray(value)
        )
        if array.dtype == object:
            array = array.astype(np.float64)
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{place}: {name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{place}: {name} must hold real numbers, but holds {array.dtype}")
    if array.size == 0:
        raise InputError(f"{place}: {name} is empty")
    check_shape(f"{place}: {name}", array.size, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.ascontiguousarray(array, np.float64)
    if not (finite := np.isfinite(array)).all():
        at = np.unravel_index(np.argmin(finite), array.shape)
        raise _not_finite(f"{place}: {name}", array[at], at)
    return array


def _not_finite(what: str, value: Any, at: Sequence[Any]) -> InputError:
    where = ", ".join(f"{axis} {k + 1}" for axis, k in zip(("row", "column"), at, strict=False))
    problem = "a missing value" if np.isnan(value) else "an infinite value"
    return InputError(f"{what} has {problem} at {where} (counting from 1)")


def as_vector(place: str, name: str, value: Any) -> np.ndarray:
    """MATLAB has no vectors, so one row or one column will do."""
    return _flat(place, name, as_numbers(place, name, value))


def as_labels(place: str, name: str, value: Any) -> np.ndarray:
    """A vector of numbers, or of text if that is what it holds."""
    try:
        array = np.asarray(value)
    except ValueError:
        return as_vector(place, name, value)
    worded = array.dtype == object and any(isinstance(each, str) for each in array.flat)
    if not (worded or array.dtype.kind in "SUT") or not array.size:
        return as_vector(place, name, value)
    labels = _flat(place, name, np.atleast_1d(array)).tolist()
    for row, label in enumerate(labels, 1):
        if not isinstance(label, str | bytes) or not label.strip():
            raise InputError(f"{place}: {name} has a missing label at row {row} (counting from 1)")
    texts = (each.decode(errors="replace") if isinstance(each, bytes) else each for each in labels)
    return np.array([text.strip() for text in texts], object)


def _flat(place: str, name: str, array: np.ndarray) -> np.ndarray:
    if array.size != max(array.shape):
        raise InputError(f"{place}: {name} must be one row or one column, but is {array.shape}")
    return array.ravel()
