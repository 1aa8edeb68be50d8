"""NIDS with the ℓ1 prox: Li, Shi and Yan's decentralised proximal gradient method."""

from typing import Annotated

import numpy as np
from pydantic import Field

import netemu

from ...coordination.edges import Edges, refuse_directed
from ...coordination.neighbours import UNTIL_CONVERGED, Peers, loses_nothing
from ...coordination.own_rows import own_rows
from ...coordination.shared_lam import SharedLam
from ...solvers.design import squared_norm
from ...solvers.prune import shrink
from ...tuning.choices import KINDS, Options, Positive

# At the optimum the gradient balances the penalty. This share of λ may be left over.
_BALANCE = 0.1


def _check(setting: netemu.Setting, options: Options) -> None:
    refuse_directed("nids", setting)
    if not (loses_nothing(setting) and setting.exact_codec):
        raise netemu.InputError(
            "nids adds up what it hears, so one lost or rounded message would bias it for good: "
            "use reliable delivery and an exact codec with no deadline or crashes, or use dlasso"
        )


@netemu.protocol(problem="sparse", kinds=KINDS, rounds=UNTIL_CONVERGED, check=_check)
async def nids(
    node: netemu.Node,
    lam: Positive = None,
    step: Annotated[float, Field(gt=0, lt=2)] = 1.9,
    tol: Positive = None,
) -> None:
    """The pooled lasso by NIDS: one gradient step a round, of `step`/‖A‖² on each node."""
    rows = await own_rows(node, standardise=lam is None)
    A, y = rows.A, rows.y
    alpha = step / (squared_norm(A) or 1.0)
    peers = Peers(node, tol, rows=rows, goal="the pooled lasso")
    # Steps may differ between nodes, as long as alpha times a node's edge weights is at most ½.
    total = sum(node.weights[name] for name in node.neighbors) or 1.0
    edges = Edges(peers, {n: node.weights[n] / (2 * alpha * total) for n in node.neighbors})
    shared = SharedLam(node, rows, edges, lam)

    def descend(x: np.ndarray) -> np.ndarray:
        return x + alpha * ((y - A @ x) @ A)

    z = stepped = descend(np.zeros(A.shape[1]))
    x = shrink(z, alpha * shared.share)
    peers.report(x)
    for _ in peers.rounds():
        before, stepped = stepped, descend(x)
        v = x + stepped - before
        heard = await shared.exchange(v, x)
        change = v - x + alpha * sum(edges.weights[n] * (value - v) for n, value in heard.items())
        z = z + change
        x = shrink(z, alpha * shared.share)
        # Beside one very long column, all the others take tiny steps however wrong they are.
        unbalanced = tol is None and np.abs(change).max() > _BALANCE * alpha * shared.share
        peers.report(x, float(np.linalg.norm(change)), settled=False if unbalanced else None)
    shared.note()
