"""The Cholesky factor of I + give·A·Aᵀ over the columns in use, as those come and go."""

import math
from typing import NamedTuple

import numpy as np

from .compiled import kernel, solve_transposed, solve_upper
from .gram import eliminate, follow_support

# An update costs about as much as factoring this many rows afresh.
_ROWS_AN_UPDATE = 12
# Rounding builds up over updates, and at once in one that takes most of a pivot's square.
_MOST_UPDATES, _LEAST_LEFT = 200, 1e-3


class ShiftedFactor(NamedTuple):
    """The factor `R` for the columns marked in `factored`, and what is needed to remake it."""

    R: np.ndarray
    factored: np.ndarray
    give: np.ndarray
    """This and `updates` are one number each, so that kernels can change them."""
    updates: np.ndarray
    gram: np.ndarray
    """A·Aᵀ over the columns marked in `summed`, as of the last time that R was made afresh."""
    summed: np.ndarray


def empty_factor(rows: int, features: int) -> ShiftedFactor:
    (R, gram), (factored, summed) = np.zeros((2, rows, rows)), np.zeros((2, features), bool)
    return ShiftedFactor(R, factored, np.zeros(1), np.zeros(1, np.int64), gram, summed)


@kernel
def solve_on_support(
    factor: ShiftedFactor, A: np.ndarray, x: np.ndarray, give: float, z: np.ndarray
) -> None:
    """z becomes (I + give·A·Aᵀ)⁻¹z, over the columns where x is not zero."""
    R, changes = factor.R, 0
    for j in range(len(x)):
        changes += factor.factored[j] != (x[j] != 0)
    factor.updates[0] += changes
    few = _ROWS_AN_UPDATE * changes <= len(z) and factor.updates[0] <= _MOST_UPDATES
    if not (few and give == factor.give[0] and (not changes or _update(factor, A, x))):
        follow_support(A, x, factor.gram, factor.summed)
        for i in range(len(z)):
            for k in range(len(z)):
                R[i, k] = give * factor.gram[i, k]
            R[i, i] += 1.0
            eliminate(R, i)
        factor.give[0], factor.updates[0] = give, 0
    for j in range(len(x)):
        factor.factored[j] = x[j] != 0
    solve_transposed(R, z)
    solve_upper(R, z)


@kernel
def _update(factor: ShiftedFactor, A: np.ndarray, x: np.ndarray) -> bool:
    """Adds and removes columns by rotations. False if that would lose accuracy."""
    R, column, scale = factor.R, np.empty(len(A)), math.sqrt(factor.give[0])
    for j in range(len(x)):
        if factor.factored[j] == (x[j] != 0):
            continue
        sign = 1.0 if x[j] != 0 else -1.0
        for i in range(len(A)):
            column[i] = scale * A[i, j]
        for i in range(len(A)):
            row, rest = R[i, i:], column[i:]
            slope = rest[0] / row[0]
            left = 1 + sign * slope**2
            if not left > _LEAST_LEFT:
                return False
            growth = math.sqrt(left)
            shrinkage = 1 / growth
            for k in range(len(row)):
                row[k] = (row[k] + sign * slope * rest[k]) * shrinkage
                rest[k] = growth * rest[k] - slope * row[k]
    return True
