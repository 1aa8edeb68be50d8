"""Choosing ε and s from a node's own rows, where neither the user nor the problem gives them."""

import math
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

import netemu

from ..problems.sparse import noise_bound
from ..solvers import lasso, subset
from ..solvers.design import (
    Design,
    column_squares,
    filled_if_small,
    is_operator,
    mean_column_square,
)
from ..solvers.local import smallest_eps
from ..solvers.prune import largest, refit
from .moments import Moments
from .units import Units

Options = dict[str, Any]
Sparsity = Annotated[int, Field(ge=1)] | None
Positive = Annotated[float, Field(gt=0)] | None
KINDS = ("linear", "onebit")
"""Least squares on signs finds the direction of x, so a linear protocol takes both."""

# What one node cannot fit may be signal that the network can, and too large an ε gives that away.
LARGEST_FIRST_EPS = 0.2
"""As a share of ‖y‖."""
_NOISY_FIRST_EPS = 0.85
_PATH = np.geomspace(0.5, 1e-6, 30)
_STAGES = 15


@cache
def warm_up() -> None:
    """Once is enough: a forked node that repeated it would only copy more pages."""
    lasso.warm_up(np.float64)
    subset.warm_up()


def refuse_operator(protocol: str, data: netemu.Data) -> None:
    if is_operator(data.A):
        raise netemu.InputError(
            f"{protocol} needs the entries of A, and this problem gives it as an operator: "
            "use bpdn, the NBPDN family, nids or dhtp"
        )


def given(data: netemu.Data, options: Options, name: str) -> Any:
    """The user's value of an option, or else the problem's, or else None."""
    value = data.get(name) if options[name] is None else options[name]
    if name == "s" and value is not None and value > data.A.shape[1]:
        raise netemu.InputError(f"s={value} is more than the {data.A.shape[1]} unknowns")
    return value


def choose(data: netemu.Data, options: Options, *names: str) -> Options:
    """Values for those of `names`, "eps" or "s", that the user left out."""
    values = {name: given(data, options, name) for name in names}
    if None in values.values():
        A, y = data.A, data.y
        if data.get("raw") and values.get("eps") is None:
            units = Units.of(Moments.of(A, y), centre=True, scale=True)
            A, y = units.apply(A), y - y.mean()
        estimates = estimate(filled_if_small(A), y, bool(data.get("signs")))
        values = {name: estimates[name] if v is None else v for name, v in values.items()}
    return {name: values[name] for name in names if options[name] is None}


def estimate(A: Design, y: np.ndarray, signs: bool = False) -> Options:
    """`eps` and `s` for one node's rows."""
    rows = len(y)
    x = local_fit(A, y)
    needed = int(np.count_nonzero(x))
    misfit, size = float(np.linalg.norm(y - A @ x)), float(np.linalg.norm(y))
    if is_noise_certain(A, signs):
        eps = min(misfit, _NOISY_FIRST_EPS * size)
    else:
        bound = noise_bound(misfit / math.sqrt(max(rows - needed, 1)), rows)
        # Pursuit in stages misses more of the signal than the lasso and t-tests do.
        eps = min(bound * (1.0 if isinstance(A, np.ndarray) else 0.3), LARGEST_FIRST_EPS * size)
    # One node's rows miss the weakest entries, hence the wide margin.
    return {"eps": feasible_eps(A, y, eps), "s": guess_of_s(A, needed, margin=1.25)}


def is_noise_certain(A: Design, signs: bool) -> bool:
    """Whether a large residual is surely noise: signs are noisy, and ample rows hide no signal."""
    return signs or A.shape[0] >= 2 * A.shape[1]


def guess_of_s(A: Design, needed: int, margin: float) -> int:
    """More than the `needed` features, because too small an s does the greater harm."""
    rows, features = A.shape
    return min(math.ceil(margin * needed) + 1, max(needed, rows // 2, 1), features)


def feasible_eps(A: Design, y: np.ndarray, eps: float) -> float:
    """`eps`, or a little more than the least that some x can meet."""
    return max(eps, 1.01 * smallest_eps(A, y, eps / 1.01))


def local_fit(A: Design, y: np.ndarray, most: int | None = None) -> np.ndarray:
    """A sparse fit that needs no ε or s: the lasso proposes features, and t-tests keep some."""
    if not isinstance(A, np.ndarray):
        return _stagewise_fit(A, y, most)
    rows, features = A.shape
    A = A.astype(float, copy=False)
    candidates = _lasso_support(A, y)[: rows // 2]
    columns, x = A[:, candidates], np.zeros(features)
    x[candidates], _ = subset.significant_fit(
        columns.T @ columns, y @ columns, y @ y, rows, features, range(len(candidates)), most
    )
    return x


def _stagewise_fit(A: Design, y: np.ndarray, most: int | None) -> np.ndarray:
    """Stagewise matching pursuit, which only multiplies by A: all that stand out enter at once."""
    rows, features = A.shape
    x, room = np.zeros(features), min(most or rows, rows // 2)
    bar = subset.significance(rows, features)
    squares = mean_column_square(A) if is_operator(A) else column_squares(A)
    for _ in range(_STAGES):
        r = y - A @ x
        scores = (r @ A) ** 2 / np.maximum(squares, 1e-300)
        scores[x != 0] = np.inf
        size = min(int(np.count_nonzero(scores > bar * (r @ r) / rows)), room)
        if size <= np.count_nonzero(x):
            break
        x = refit(A, y, x, largest(scores, size))
    return x


def _lasso_support(A: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The features of a lasso that nearly fits the rows exactly, strongest first."""
    lengths = np.sqrt(column_squares(A))
    unit = np.divide(A, np.where(lengths > 0, lengths, 1.0), order="F")
    first = lasso.largest_lam(unit, y)
    x, path = np.zeros(A.shape[1]), lasso.LassoPath(unit, y)
    for share in _PATH if first > 0 else ():
        x = path.solve(share * first, tol=1e-2)
        if np.count_nonzero(x) >= min(0.85 * len(y), len(x)):
            break
    return np.argsort(-np.abs(x), kind="stable")[: np.count_nonzero(x)]
