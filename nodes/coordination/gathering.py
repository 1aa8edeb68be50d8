"""The baselines' exchange: every row goes to the first node, and its answer comes back."""

from collections.abc import Callable
from typing import Any

import numpy as np

import netemu

from .master_checks import report_absent, report_cut_off, warn_if_zero
from .master_workers import exactly

PooledFit = Callable[[list[Any]], tuple[np.ndarray, float | None]]
"""From every node's `(A, y)` to the coefficients, and the intercept if there is one."""


async def solve_at_root(node: netemu.Node, solve: PooledFit) -> None:
    try:
        shares, answer = await node.gather([node.data.A, node.data.y]), None
        if shares is not None:
            x, intercept = solve(list(shares.values()))
            answer = [exactly(node, x), intercept]
            report_absent(node, len(shares))
            warn_if_zero(node, x)
            if not node.setting.exact_codec:
                node.warn("--codec rounds the rows, so this is not quite the pooled answer")
        x, intercept = await node.broadcast(answer)
        node.report(x, **({} if intercept is None else {"intercept": intercept}))
    except netemu.MessageLost:
        report_cut_off(node)
