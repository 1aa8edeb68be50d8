"""Compiled stepwise regression for `subset`."""

from typing import NamedTuple

import numpy as np

from .compiled import add_multiple, kernel

# A feature that the others explain to this share of its power adds nothing of its own.
_COLLINEAR = 1e-6
# A residual this far below the targets' power is rounding.
_EXACT = 1e-13
_BLOCK = 32


class _Regression(NamedTuple):
    """A regression that features enter and leave by Goodnight's sweep operator.

    A sweep takes a rank-one term from the whole table. The terms wait in `waiting`, to be taken
    by one matrix product, and only the diagonal and the last row are always up to date.
    """

    table: np.ndarray
    diagonal: np.ndarray
    last: np.ndarray
    inside: np.ndarray
    waiting: np.ndarray
    pivots: np.ndarray
    """Of the sweeps that wait."""


@kernel
def search(
    table: np.ndarray, start: np.ndarray, rows: float, bars: np.ndarray, most: int
) -> tuple[np.ndarray, float]:
    """`table` holds the sums of `significant_fit`, and `bars` the significance for each size."""
    count, size, sweeps = len(table) - 1, 0, 0
    diagonal, last, inside = np.empty(count + 1), table[count].copy(), np.zeros(count, np.bool_)
    least_pivots, floor = np.empty(count + 1), _EXACT * max(last[count], 0.0)
    for k in range(count + 1):
        diagonal[k], least_pivots[k] = table[k, k], _COLLINEAR * abs(table[k, k])
    waiting, pivots = np.zeros((_BLOCK, count + 1)), np.zeros(_BLOCK)
    fit = _Regression(table, diagonal, last, inside, waiting, pivots)
    for k in start:
        if not inside[k] and diagonal[k] > least_pivots[k] and size + 2 <= rows:
            size, sweeps = size + _sweep(fit, k, sweeps), sweeps + 1
    for _ in range(4 * count):
        residual, freedom = max(last[count], floor), rows - size
        k, loss = _weakest(fit)
        if not (size and loss * freedom < residual * bars[size]):
            k, gain = _strongest(fit, least_pivots)
            left = max(residual - gain, floor)
            if not (freedom >= 2 and gain * (freedom - 1) > left * bars[size + 1]):
                break
        size, sweeps = size + _sweep(fit, k, sweeps), sweeps + 1
    while size > most:
        size, sweeps = size + _sweep(fit, _weakest(fit)[0], sweeps), sweeps + 1
    x = np.zeros(count)
    for k in range(count):
        x[k] = last[k] if inside[k] else 0.0
    return x, max(last[count], floor)


@kernel
def _weakest(fit: _Regression) -> tuple[int, float]:
    """The feature whose leaving adds least to the residual, and how much."""
    weakest, least = 0, np.inf
    for k in range(len(fit.inside)):
        if fit.inside[k]:
            loss = fit.last[k] ** 2 / abs(fit.diagonal[k])
            if loss < least or not fit.inside[weakest]:
                weakest, least = k, loss
    return weakest, least


@kernel
def _strongest(fit: _Regression, least_pivots: np.ndarray) -> tuple[int, float]:
    """The feature whose entering takes most from the residual, and how much."""
    strongest, most = 0, 0.0
    for k in range(len(fit.inside)):
        if not fit.inside[k] and fit.diagonal[k] > least_pivots[k]:
            gain = fit.last[k] ** 2 / fit.diagonal[k]
            if gain > most:
                strongest, most = k, gain
    return strongest, most


@kernel
def _sweep(fit: _Regression, k: int, sweeps: int) -> int:
    """Feature k enters or leaves, after `sweeps` others. Returns the change in the fit's size."""
    table, diagonal, last, inside, waiting, pivots = fit
    slot, pivot, end = sweeps % _BLOCK, diagonal[k], len(last) - 1
    if sweeps and not slot:
        scaled = np.zeros(waiting.shape)
        for each in range(_BLOCK):
            add_multiple(scaled[each], 1 / pivots[each], waiting[each])
        add_multiple(table.ravel(), -1.0, (waiting.T @ scaled).ravel())
    row, pivots[slot] = waiting[slot], pivot
    row.fill(0.0)
    add_multiple(row, 1.0, table[k])
    for each in range(slot):
        add_multiple(row, -waiting[each, k] / pivots[each], waiting[each])
        waiting[each, k] = 0.0
    row[k], row[end] = 0.0, last[k]
    for j in range(end + 1):
        diagonal[j] -= row[j] * (row[j] / pivot)
        last[j] -= row[j] * (row[end] / pivot)
        table[k, j] = table[j, k] = row[j] / abs(pivot)
    diagonal[k], last[k], inside[k] = -1 / pivot, row[end] / abs(pivot), not inside[k]
    return 1 if inside[k] else -1
