"""A library that starts threads as it loads, as JAX does, works on the real clock."""

import netemu

SOURCE = """
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(1)
pool.submit(int).result()

async def pooled(node):
    node.report(pool.submit(int, node.data.x).result(timeout=5))
"""


def test_each_node_has_the_threads_that_loading_starts(tmp_path):
    class Numbered(netemu.Problem):
        def node_data(self, index):
            return netemu.Data(x=index)

        def errors(self, estimates):
            return {}

    (tmp_path / "threads.py").write_text(SOURCE)
    for problem in (Numbered, Numbered(2, 0)):
        result = netemu.run("line:nodes=2", f"{tmp_path}/threads.py::pooled", problem=problem)
        assert result.estimates.tolist() == [[0], [1]]
