"""The pooled 1-bit lasso from coarse looks at every feature and fine looks at a few."""

import netemu

from ...coordination.lasso_descent import RoundedDescent
from ...coordination.master_checks import require_two_way_delivery
from ...coordination.quantised_sums import QuantisedMaster, QuantisedWorker
from ...coordination.sign_descent import descend
from ...coordination.spanning_tree import build_tree
from ...solvers import quadratic
from ...tuning.choices import Positive, Tolerance
from . import traits


@netemu.protocol(**traits("onebit-lean", quadratic.warm_up, check=require_two_way_delivery))
async def onebit_lean(node: netemu.Node, lam: Positive = None, tol: Tolerance = 0.03) -> None:
    """The pooled lasso on 1-bit data, for a few bits a feature."""
    if tree := await build_tree(node):
        worker = QuantisedWorker(node, tree, centre=True, scale=lam is None)
        await QuantisedMaster.run(worker, lambda master: descend(RoundedDescent(master), lam, tol))
