"""Average consensus that ends at the true mean on any network it accepts."""

from typing import Literal

import numpy as np

import netemu

from ..coordination.edges import Edges, Springs, warn_of_limits
from ..coordination.neighbours import Peers, rounds_unless_tol
from ..tuning.choices import Options, Positive

_STIFFNESS_PER_WEIGHT = 2.5
_RELAXATION = 0.8


def _check(setting: netemu.Setting, options: Options) -> None:
    if setting.directed and (setting.crashes or not setting.exact_codec):
        raise netemu.InputError(
            "consensus on a directed network passes on running totals, which a crash or a lossy "
            "codec would bias for good"
        )
    if setting.directed and options["method"] == "admm":
        raise netemu.InputError("consensus with method=admm needs every link to work both ways")
    if setting.directed and setting.weights == "explicit":
        raise netemu.InputError("consensus on a directed network cannot use explicit weights")


@netemu.protocol(problem="average", kinds=("average",), rounds=rounds_unless_tol(30), check=_check)
async def consensus(
    node: netemu.Node, tol: Positive = None, method: Literal["admm"] | None = None
) -> None:
    """Every node finds the mean of all nodes' vectors."""
    peers = Peers(node, tol)
    peers.report(node.data.x)
    if node.setting.directed:
        await _push_sum(node, peers)
    elif method is None and peers.in_step and node.setting.exact_codec:
        await _mix(node, peers)
    else:
        if method is None:
            node.warn(
                "mixing would miss the mean where messages are lost or rounded, so consensus ran"
                " ADMM, which converges at another rate: to compare settings, give method=admm"
            )
        await _admm(node, peers)


async def _mix(node: netemu.Node, peers: Peers) -> None:
    """Mixing keeps the network's sum, once each edge has the same weight at both ends."""
    edges, x, shares = Edges(peers), node.data.x, None
    for _ in peers.rounds():
        heard = await edges.exchange(x)
        if len(heard) < len(node.neighbors):
            node.degraded("a link went down for good, so the estimates miss the network's mean")
            heard = dict.fromkeys(node.neighbors, x) | heard
        if shares is None:
            shares = np.array([1 - sum(edges.weights.values()), *edges.weights.values()])
        x = shares.dot(np.array([x, *heard.values()]))
        peers.report(x)


async def _admm(node: netemu.Node, peers: Peers) -> None:
    """Minimises Σ‖x − x_i‖², which needs no message to arrive in any one round."""
    offers = {name: _STIFFNESS_PER_WEIGHT * weight for name, weight in node.weights.items()}
    edges, x = Edges(peers, offers), node.data.x
    springs = Springs(node, x, _RELAXATION)
    for _ in peers.rounds():
        heard = await edges.exchange_each({n: springs.reflection(n, x) for n in node.neighbors})
        unrest = max((springs.move(name, value) for name, value in heard.items()), default=0.0)
        stiffness, pull = springs.pull(edges.weights)
        x = (node.data.x + pull) / (1 + stiffness)
        peers.report(x, unrest)
    warn_of_limits(node, "the mean")


async def _push_sum(node: netemu.Node, peers: Peers) -> None:
    """Nodes share out a sum and a count. Running totals let a message make up for lost ones."""
    held = np.append(node.data.x, 1.0)
    given = np.zeros(len(held))
    received = dict.fromkeys(node.neighbors, given)
    for _ in peers.rounds():
        held = held / (len(node.out_neighbors) + 1)
        given = given + held
        for name, total in (await peers.exchange(given)).items():
            held = held + (total - received[name])
            received[name] = total
        # A node that has been cut off for long has given nearly everything away.
        if held[-1] > 1e-6:
            x = held[:-1] / held[-1]
        peers.report(x)
