"""The lasso on a Gram matrix or a model of one, by methods that never look at the rows."""

import numpy as np

# Multiplications before the search gives up, which is about a second.
_BUDGET = 2e9
_PROXIMAL_STEPS = 50


def warm_up() -> None:
    gram_lasso(np.eye(2), np.ones(2), 0.1, np.zeros(2))


def gram_lasso(
    gram: np.ndarray, moment: np.ndarray, lam: float, start: np.ndarray, tol: float = 1e-3
) -> np.ndarray:
    """Minimises ½xᵀ·gram·x − momentᵀx + λ‖x‖₁, until the conditions hold to about tol·λ."""
    from .descent import descend_gram

    gram, x = np.require(gram, float, ["C", "W"]), np.array(start, float)
    sweeps = int(min(_BUDGET / max(gram.size, 1), 20_000)) + 20
    descend_gram(gram, gram @ x - moment, x, float(lam), float(tol * lam), sweeps)
    return x


def low_rank_lasso(
    diagonal: np.ndarray,
    added: np.ndarray,
    taken: np.ndarray,
    slope: np.ndarray,
    lam: float,
    start: np.ndarray,
) -> np.ndarray:
    """Roughly minimises slopeᵀd + ½dᵀHd + λ‖start + d‖₁, by accelerated proximal gradient steps.

    H is diag(`diagonal`) + UᵀU − VᵀV, for U = `added` and V = `taken`.
    """
    whitened = added / np.sqrt(diagonal)
    steps = 1 / (diagonal * (1 + np.linalg.eigvalsh(whitened @ whitened.T).max(initial=0)))
    x = ahead = start
    for k in range(_PROXIMAL_STEPS):
        d = ahead - start
        pull = ahead - steps * (slope + diagonal * d + (added @ d) @ added - (taken @ d) @ taken)
        before, x = x, pull - np.clip(pull, -lam * steps, lam * steps)
        ahead = x + k / (k + 3) * (x - before)
    return x
