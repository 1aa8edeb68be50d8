"""Compiled coordinate descent for the lasso. `columns` is X transposed: a row for each feature."""

import numpy as np

from .compiled import kernel


@kernel
def descend(
    columns: np.ndarray,
    working: np.ndarray,
    linear: np.ndarray,
    diagonal: np.ndarray,
    scale: float,
    lam: float,
    u: np.ndarray,
    misfit: np.ndarray,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Sweeps the working set, updating u and misfit. True once a sweep finds little to correct."""
    rows = len(misfit)
    curvature = np.empty(len(working))
    for place, j in enumerate(working):
        total = 0.0
        for i in range(rows):
            total += np.float64(columns[j, i]) ** 2
        curvature[place] = scale * total + diagonal[j]
    for _ in range(sweeps):
        worst = 0.0
        for place, j in enumerate(working):
            if curvature[place] == 0:
                continue
            total = 0.0
            for i in range(rows):
                total += columns[j, i] * misfit[i]
            pull = curvature[place] * u[j] - (linear[j] + scale * total + diagonal[j] * u[j])
            step = (pull - min(max(pull, -lam), lam)) / curvature[place] - u[j]
            if step != 0:
                u[j] += step
                for i in range(rows):
                    misfit[i] += step * columns[j, i]
                worst = max(worst, abs(step) * curvature[place])
        if worst <= tolerance:
            return True
    return False


@kernel
def descend_sparse(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    means: np.ndarray,
    linear: np.ndarray,
    diagonal: np.ndarray,
    scale: float,
    lam: float,
    u: np.ndarray,
    misfit: np.ndarray,
    tolerance: float,
    sweeps: int,
) -> bool:
    """`descend` over all the columns of a CSC matrix less `means`.

    What the means add to every row of the misfit is kept in one number, `shift`, until the end.
    """
    count, sums, curvature = len(misfit), np.empty(len(u)), np.empty(len(u))
    for j in range(len(u)):
        total, squares = 0.0, (count - starts[j + 1] + starts[j]) * means[j] ** 2
        for k in range(starts[j], starts[j + 1]):
            total += values[k]
            squares += (values[k] - means[j]) ** 2
        sums[j], curvature[j] = total, scale * squares + diagonal[j]
    shift, misfit_sum, worst = 0.0, 0.0, 0.0
    for i in range(count):
        misfit_sum += misfit[i]
    for _ in range(sweeps):
        worst = 0.0
        for j in range(len(u)):
            if curvature[j] == 0:
                continue
            total = shift * sums[j] - means[j] * misfit_sum
            for k in range(starts[j], starts[j + 1]):
                total += values[k] * misfit[rows[k]]
            pull = curvature[j] * u[j] - (linear[j] + scale * total + diagonal[j] * u[j])
            step = (pull - min(max(pull, -lam), lam)) / curvature[j] - u[j]
            if step != 0:
                u[j] += step
                for k in range(starts[j], starts[j + 1]):
                    misfit[rows[k]] += step * values[k]
                shift -= step * means[j]
                misfit_sum += step * (sums[j] - count * means[j])
                worst = max(worst, abs(step) * curvature[j])
        if worst <= tolerance:
            break
    for i in range(count):
        misfit[i] += shift
    return worst <= tolerance


@kernel
def descend_gram(
    gram: np.ndarray, gradient: np.ndarray, x: np.ndarray, lam: float, aim: float, sweeps: int
) -> bool:
    """`descend` on ½xᵀ·gram·x, updating x and the gradient."""
    for _ in range(sweeps):
        worst = 0.0
        for j in range(len(x)):
            if gram[j, j] <= 0:
                continue
            pull = gram[j, j] * x[j] - gradient[j]
            step = (pull - min(max(pull, -lam), lam)) / gram[j, j] - x[j]
            if step != 0:
                x[j] += step
                for k in range(len(x)):
                    gradient[k] += step * gram[j, k]
                worst = max(worst, abs(step) * gram[j, j])
        if worst <= aim:
            return True
    return False


@kernel
def correlate(columns: np.ndarray, misfit: np.ndarray) -> np.ndarray:
    """Xᵀ·misfit, summed in float64 whatever X holds."""
    products = np.empty(len(columns))
    for j in range(len(columns)):
        total = 0.0
        for i in range(len(misfit)):
            total += columns[j, i] * misfit[i]
        products[j] = total
    return products
