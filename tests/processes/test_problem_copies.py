"""Every process's copy of a problem is the same, though it draws on the global generators."""

import numpy as np

import netemu


class Careless(netemu.Problem):
    def __init__(self, nodes, seed):
        super().__init__(nodes, seed)
        self.truth = np.random.randn()

    def node_data(self, index):
        return netemu.Data(x=np.array([self.truth, np.random.randn()]))

    def errors(self, estimates):
        return {"loss": np.abs(estimates[:, 0] - self.truth)}


async def tell(node):
    node.report(node.data.x)


def test_nodes_and_scorer_agree_and_follow_the_seed():
    real, virtual, other = (
        netemu.run("line:nodes=2", tell, problem=Careless, clock=clock, seed=seed)
        for clock, seed in (("real", 1), ("virtual", 1), ("virtual", 2))
    )
    assert real.metrics["loss"] == 0 and np.array_equal(real.estimates, virtual.estimates)
    assert len(np.unique([real.estimates, other.estimates])) == 6
