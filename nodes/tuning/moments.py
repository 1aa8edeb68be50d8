"""The means and variances of a node's columns, in a form that sums over nodes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..solvers.design import CentredSparse, Design, column_squares, is_sparse

ROUNDING = 1e-12
"""A column whose deviation is this share of its mean is constant."""
_BLOCK_CELLS = 2**15


def blocks(A: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """The rows and columns of parts of A that fit the cache, so that no temporary is as large."""
    by_columns = A.flags.f_contiguous
    count, length = A.shape[::-1] if by_columns else A.shape
    step = max(_BLOCK_CELLS // max(length, 1), 1)
    for first in range(0, count, step):
        some = slice(first, first + step)
        yield (slice(None), some) if by_columns else (some, slice(None))


class Moments(NamedTuple):
    """The means and variances of some rows. The last entry of each is the target's."""

    rows: float
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, A: Design, y: np.ndarray) -> "Moments":
        """`A` is dense or a scipy sparse matrix."""
        rows = len(y)
        if is_sparse(A):
            means = np.ones(rows) @ A / rows
            variances = column_squares(CentredSparse(A, means)) / rows
        else:
            means, variances = A.mean(axis=0, dtype=float), np.zeros(A.shape[1])
            for part in blocks(A):
                variances[part[1]] += column_squares(A[part] - means[part[1]]) / rows
        return cls(rows, np.append(means, np.mean(y)), np.append(variances, np.var(y)))

    @classmethod
    def merged(cls, parts: Sequence[Sequence]) -> "Moments":
        """Of all the parts' rows together. Large means cost no accuracy."""
        counts, means, variances = (np.array(each, float) for each in zip(*parts, strict=True))
        shares = counts / counts.sum()
        mean = shares @ means
        return cls(float(counts.sum()), mean, shares @ (variances + (means - mean) ** 2))

    def constant(self) -> np.ndarray:
        """Whether each column, and last the target, varies only by rounding."""
        return np.sqrt(self.variances) <= ROUNDING * np.abs(self.means)
