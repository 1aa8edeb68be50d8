"""The master's lasso on 1-bit data: its λ, its descent, and where its predictions change sign."""

from ..solvers.response import decision_threshold
from ..tuning.penalty import lam_for_signs
from .lasso_descent import LassoDescent
from .master_workers import Master


async def descend(descent: LassoDescent, lam: float | None, tol: float) -> None:
    """Move the master to the pooled lasso. On columns that it scaled it also searches for λ."""
    master = descent.master
    if not (penalty := first_lam(master, lam)):
        return
    if master.worker.units.scaled:
        penalty = (await descent.search(penalty, tol)).lam
    master.node.note(lam=penalty)
    residual = 2 * (await descent.solve(penalty, tol)).loss
    if lam is None:
        move_to_threshold(master, residual, penalty)


def move_to_threshold(master: Master, residual: float, lam: float = 0.0) -> None:
    """Change the intercept so that the sign of a prediction is the likelier label."""
    penalty = lam * float(abs(master.point).sum())
    cut = decision_threshold(master.census.y_mean, residual, penalty)
    master.move_shift(master.worker.shift - cut)


def first_lam(master: Master, lam: float | None) -> float:
    """The user's λ, or else the poster's."""
    worker = master.worker
    return lam or lam_for_signs(
        master.census.rows, worker.features, worker.units.variance, master.power
    )
