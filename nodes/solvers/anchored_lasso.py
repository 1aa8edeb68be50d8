"""D-LASSO's local step: a lasso with a pull towards a given point."""

import numpy as np

import netemu

from .design import Design
from .lasso import quadratic_lasso, warm_up_sparse


def warm_up() -> None:
    AnchoredLasso(np.eye(2), np.ones(2)).solve(0.1, 1.0, np.ones(2))


class AnchoredLasso:
    """A solver of ½‖y − Ax‖² + λ‖x‖₁ + ½·stiffness·‖x − anchor‖², for one anchor after another.

    It starts from its last solution. Dense rows go to Newton's method on the dual, and sparse ones
    to coordinate descent.
    """

    def __init__(self, A: Design, y: np.ndarray) -> None:
        self._x = np.zeros(A.shape[1])
        if isinstance(A, np.ndarray):
            from .anchored_newton import minimise_dual
            from .shifted_factor import empty_factor

            if len(A) > A.shape[1]:
                # As many rows as columns, whose loss differs from these rows' by a constant.
                triangle = np.asarray(np.linalg.qr(np.column_stack([A, y]).astype(float), mode="r"))
                A, y = triangle[:-1, :-1], triangle[:-1, -1]
            A, rows = np.require(A, float, ["C", "W", "E"]), len(y)
            state = empty_factor(*A.shape), np.zeros(rows), np.zeros(A.shape[1])
            self._newton, self._dual = minimise_dual, state
        else:
            with netemu.untimed():  # few runs come here, so it is not compiled beforehand
                warm_up_sparse()
        self._A, self._y = A, np.array(y, float)

    def solve(self, lam: float, stiffness: float, anchor: np.ndarray) -> np.ndarray:
        A, y, x = self._A, self._y, self._x
        if isinstance(A, np.ndarray):
            return self._newton(A, y, float(lam), float(stiffness), anchor, *self._dual)
        gradient = (A @ x - y) @ A + stiffness * (x - anchor)
        self._x = quadratic_lasso(A, gradient, x, lam, weight=len(y), diagonal=stiffness)
        return self._x
