"""Newton's method on the dual of the anchored lasso.

The dual has one unknown a row, the residual r, which gives x = shrink(anchor + Aᵀr/stiffness).
With few rows and many correlated features that takes a few steps, where coordinate descent takes
thousands of passes.
"""

import numpy as np

from .basis import columns_of
from .compiled import add_multiple, dot, kernel, shrunk
from .gram import solve_shifted
from .shifted_factor import ShiftedFactor, solve_on_support

# Near ADMM's limit many entries hover at zero, and their signs never settle. So a solve also ends
# once the dual's gradient is this small beside y, and this much reduced, so the limit is exact.
_SMALL, _REDUCED = 1e-5, 0.3


@kernel
def minimise_dual(
    A: np.ndarray,
    y: np.ndarray,
    lam: float,
    stiffness: float,
    anchor: np.ndarray,
    factor: ShiftedFactor,
    r: np.ndarray,
    u: np.ndarray,
) -> np.ndarray:
    """Moves r and u = Aᵀr to the optimum, and returns x."""
    x, step, give = np.empty(len(u)), np.empty(len(r)), 1 / stiffness
    support, exact, first = np.empty(len(u), np.int64), False, 0.0
    for _ in range(100):
        size = 0
        for j in range(len(u)):
            x[j] = shrunk(anchor[j] + give * u[j], give * lam)
            support[size] = j
            size += x[j] != 0
        if exact:
            break
        wide = 2 * size >= len(r)
        columns = columns_of(A, support[: 0 if wide else size])
        for i in range(len(r)):
            step[i] = y[i] - r[i] - (dot(A[i], x) if wide else 0.0)
        for place in range(len(columns)):
            add_multiple(step, -x[support[place]], columns[place])
        slope = dot(step, step)
        first = max(first, slope)
        if slope <= min(_SMALL**2 * dot(y, y), _REDUCED**2 * first):
            break
        if wide:
            solve_on_support(factor, A, x, give, step)
        elif size:  # Woodbury's identity gives the smaller system
            weights = np.empty(size)
            for place in range(size):
                weights[place] = give * dot(columns[place], step)
            solve_shifted(columns @ columns.T, give, weights)
            for place in range(size):
                add_multiple(step, -weights[place], columns[place])
        step_u = step @ A
        share, exact = _line_search(y, lam, give, anchor, x, r, u, step, step_u)
        add_multiple(r, share, step)
        add_multiple(u, share, step_u)
    return x


@kernel
def _line_search(
    y: np.ndarray,
    lam: float,
    give: float,
    anchor: np.ndarray,
    x: np.ndarray,
    r: np.ndarray,
    u: np.ndarray,
    step: np.ndarray,
    step_u: np.ndarray,
) -> tuple[float, bool]:
    """A share of the step that lowers the dual, and whether it lands on the minimum."""
    fixed, length, share = dot(r, step) - dot(y, step), dot(step, step), 1.0
    first = fixed + dot(x, step_u)
    for count in range(50):
        slope, changes = fixed + share * length, 0
        for j in range(len(u)):
            moved = shrunk(anchor[j] + give * (u[j] + share * step_u[j]), give * lam)
            slope += moved * step_u[j]
            changes += ((moved > 0) != (x[j] > 0)) | ((moved < 0) != (x[j] < 0))
        if count == 0 and changes == 0:  # the dual is quadratic along the whole step
            return 1.0, True
        if slope <= 0:
            break
        share *= min(max(first / (first - slope), 0.25), 0.95)
    return share, False
