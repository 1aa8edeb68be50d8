"""Stepwise regression on all the rows, whose weights may change with every step."""

import math
from collections import Counter
from typing import Any

import numpy as np

from ..solvers import subset
from ..solvers.curvature import Sample
from ..solvers.design import Design, column_squares, columns
from ..solvers.subset import strongest
from ..tuning.selection import LeastSquares
from .quantised_sums import QuantisedMaster
from .regression import around, measure, widen_gram

_FEWEST_NEWCOMERS, _MOST_NEWCOMERS = 30, 100
_MOST_CELLS = 2e7
_MOST_STEPS = 40


async def stepwise(
    master: QuantisedMaster[Any],
    sample: Sample,
    tol: float,
    *,
    precision: float = 5e-4,
    damping: float = 0.7,
    lenience: float = 0.2,
    largest: float = math.inf,
) -> Sample | None:
    """Go on from `sample` until neither the features in use nor their coefficients change.

    Returns the last measurement, or None if that does not happen with at most `largest` features.
    `precision` is that of the correlations. Fisher scoring overshoots, so a step that changes no
    feature is cut by `damping`. Each feature found lowers the bar by `lenience`, which at the
    default holds false ones to about 1% of them.
    """
    features = master.worker.features
    freedom = max(master.census.rows - master.census.nodes, 2)
    visits: Counter[bytes] = Counter()
    for _ in range(_MOST_STEPS):
        error, support = master.standard_error(sample.loss), np.flatnonzero(master.point)
        visits[support.tobytes()] += 1
        # Features on the edge of significance could come and go for ever.
        frozen = len(support) > 0 and max(visits.values()) > 3
        if len(support) > largest:
            break
        rivals = math.ceil(features / max(lenience * len(support), 1))
        bar = subset.significance(max(freedom - len(support), 1), rivals) * error**2
        places = support if frozen else _candidates(master, sample, bar)
        noise = math.sqrt(precision * tol) / 4 * error
        gram, slope = await widen_gram(master, np.zeros((0, 0)), places, precision, noise)
        problem, old = around(master, gram, slope, sample.loss, precision), master.point[places]
        if frozen:
            new = np.linalg.solve(problem.gram, problem.moment)
        else:
            new = _best_subset(problem._replace(rows=freedom, features=rivals), slope, old)
        same = np.array_equal(new != 0, old != 0)
        settled = same and (new - old) @ gram @ (new - old) <= tol * error**2 * len(support)
        point = np.zeros(features)
        point[places] = old + damping * (new - old) if same else new
        master.move_near(
            point, math.sqrt(tol) / 4 * error / math.sqrt(problem.gram.diagonal().max())
        )
        if settled:
            return sample
        sample = await measure(master, sample.loss)
    return None


def _candidates(master: QuantisedMaster[Any], sample: Sample, bar: float) -> np.ndarray:
    support = np.flatnonzero(master.point)
    scores = sample.gradient**2 / (master.variances * unexplained(master.worker.X, support))
    scores[support] = -1
    promising = int(np.count_nonzero(scores > bar / 2))
    count = min(max(promising, _FEWEST_NEWCOMERS), max(_MOST_NEWCOMERS, len(support)))
    return np.union1d(support, strongest(scores, -1, count))


def unexplained(X: Design, support: np.ndarray) -> np.ndarray | float:
    """The share of each column that those in `support` leave, if these rows are enough to tell."""
    if not 0 < 2 * len(support) <= len(X) - 10 or len(support) * X.shape[1] > _MOST_CELLS:
        return 1.0
    basis = np.linalg.qr(columns(X, support))[0]
    squares = column_squares(X)
    left = 1 - column_squares(basis.T @ X) / np.where(squares > 0, squares, 1)
    return np.maximum(left / (1 - len(support) / len(X)), 1e-3)


def _best_subset(problem: LeastSquares, slope: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The better of growing the present subset and pruning the whole one."""
    strongest_first = np.argsort(np.where(old != 0, -np.inf, -np.abs(slope)), kind="stable")
    fits = [
        subset.significant_fit(*problem, start)
        for start in (np.flatnonzero(old), strongest_first[: int(problem.rows) // 2])
    ]
    price = math.log1p(subset.significance(problem.rows, problem.features) / problem.rows)
    return min(fits, key=lambda fit: fit[1] * math.exp(price * np.count_nonzero(fit[0])))[0]
