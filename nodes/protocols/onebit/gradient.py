"""Chen and Zhu's distributed decoding of 1-bit measurements: workers send only gradients.

Line numbers are those of the poster's Algorithm 1. Its line 5, the workers' part, is
`Worker.gradient`, which sends Σ̂ⱼβ − zⱼ as one vector and adds it up on the way.
"""

from collections.abc import Callable
from typing import Annotated, Any, NoReturn

from pydantic import Field

import netemu

from ...coordination import rice
from ...coordination.lasso_descent import LassoDescent
from ...coordination.master_workers import ROUNDS, Master, Unconverged, Worker, require_delivery
from ...solvers import lasso, quadratic
from ...solvers.response import decision_threshold
from ...solvers.safeguard import objective, violation
from ...tuning.choices import Options, Positive, refuse_operator
from ...tuning.cross_validation import centred_sign_lasso
from ...tuning.penalty import lam_for_signs

Tolerance = Annotated[float, Field(gt=0, lt=1)]


def traits(name: str, warm_up: Callable[[], None], **others: Any) -> dict[str, Any]:
    """What the 1-bit protocols declare."""

    def prepare(data: netemu.Data, _: Options) -> Options:
        refuse_operator(name, data)
        return {}

    def warm_up_all(_: Options) -> None:
        rice.warm_up()
        warm_up()

    shared = {
        "problem": "onebit",
        "kinds": ("onebit",),
        "check": require_delivery,
        "rounds": ROUNDS,
    }
    return shared | {"prepare": prepare, "warm_up": warm_up_all} | others


def _warm_up() -> None:
    lasso.warm_up()
    quadratic.warm_up()


@netemu.protocol(**traits("onebit", _warm_up))
async def onebit(
    node: netemu.Node, lam: Positive = None, tol: Tolerance = 1e-4, safeguard: bool = True
) -> None:
    """The pooled lasso on 1-bit data, by a master that collects gradients."""

    async def algorithm(master: Master) -> None:
        if not node.setting.exact_codec:
            node.warn("--codec rounds the gradients, so the estimate is not quite the pooled lasso")
        if safeguard:
            await descend(LassoDescent(master), lam, tol)
        elif penalty := _penalty(master, lam):
            node.note(lam=penalty)
            await algorithm_1(master, penalty, tol)

    await Master.run(Worker(node, node.tree(), centre=True, scale=lam is None), algorithm)


async def algorithm_1(master: Master, lam: float, tol: float) -> None:
    """As printed: the master's own Σ̂₁ stands in for the pooled Σ̂, unchecked."""
    own = master.worker
    # Line 1: the lasso on the first node's rows.
    master.move(centred_sign_lasso(own.X, own.y - own.shift, None, own.units)[0])
    while True:
        # Lines 3 to 6: send β, and collect Σ̂β − z_N.
        sample = await master.ask(Worker.gradient)
        if violation(sample, lam) <= tol:
            return
        if objective(sample, lam) > 100 * master.power / 2:
            _diverge(master, "the objective has grown to 100 times its value at zero")
        # Line 7: minimise βᵀΣ̂₁β/2 − βᵀ(z_N + (Σ̂₁ − Σ̂)β_old) + λ‖β‖₁.
        try:
            beta = lasso.quadratic_lasso(
                own.X, sample.gradient, sample.point, lam, weight=1, diagonal=0, tol=tol / 10
            )
        except lasso.Unbounded:
            _diverge(master, "the master's surrogate loss has no minimum")
        master.move(beta)


async def descend(descent: LassoDescent, lam: float | None, tol: float) -> None:
    """The same messages, with a line search. On columns that it scaled it also searches for λ."""
    master = descent.master
    if not (penalty := _penalty(master, lam)):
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


def _penalty(master: Master, lam: float | None) -> float:
    worker = master.worker
    return lam or lam_for_signs(
        master.census.rows, worker.features, worker.units.variance, master.power
    )


def _diverge(master: Master, reason: str) -> NoReturn:
    master.node.diverged(f"{reason}; leave out safeguard=false")
    raise Unconverged(reason)
