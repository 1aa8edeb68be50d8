"""A breadth-first spanning tree, built by messages between neighbours.

It runs in lock step, so that the tree and its bytes do not depend on which message comes first.
In each step a node names its parent, if it has one yet. Two neighbours stop talking once both
have done so, and a node goes on to its protocol as soon as all its neighbours have.
"""

import numpy as np

import netemu

from .master_checks import report_cut_off


async def build_tree(node: netemu.Node) -> netemu.Tree | None:
    """The tree rooted at the first node, or None for a node that is cut off from it."""
    node.report(np.zeros(node.data.A.shape[1]))
    root, children = node.nodes[0], []
    parent = root if node.name == root else None
    talking = list(node.neighbors)
    for _ in range(0 if node.restarted else len(node.nodes) + 1):
        if not talking:
            break
        told = parent
        heard = await node.exchange(told, peers=talking)
        children += [name for name, theirs in heard.items() if theirs == node.name]
        parent = parent or next((name for name, theirs in heard.items() if theirs), None)
        talking = [name for name, theirs in heard.items() if not (told and theirs)]
    if parent is None or node.restarted:
        report_cut_off(node)
        return None
    return netemu.Tree(root, None if node.name == root else parent, tuple(children))
