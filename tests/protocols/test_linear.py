import cvxpy
import numpy as np
import pytest
from sklearn.linear_model import Lasso

import netemu
from netemu_nodes.problems.sparse import Sparse

SMALL = {"M": 30, "N": 80, "s": 4}


def run(topology, protocol, **options):
    return netemu.run(topology, protocol, clock="virtual", compute="none", **options)


def spec(**options):
    return "sparse:" + ",".join(f"{key}={value}" for key, value in options.items())


def pooled_rows(problem):
    shares = [problem.node_data(node) for node in range(problem.nodes)]
    return np.vstack([share.A for share in shares]), np.concatenate([share.y for share in shares])


def oracle_db(problem):
    (A, y), support = pooled_rows(problem), problem.truth != 0
    miss = np.linalg.lstsq(A[:, support], y)[0] - problem.truth[support]
    return 10 * np.log10(problem.truth @ problem.truth / (miss @ miss))


@pytest.mark.parametrize("norm", [1, 2])
def test_nbpdn_is_algorithm_1_solved_by_cvxpy(norm):
    shares = [Sparse(3, 0, **SMALL).node_data(node) for node in range(3)]

    def solve(share, lam, c):
        x = cvxpy.Variable(80)
        cost = lam * cvxpy.norm1(x) + (1 - lam) * cvxpy.norm(x - c, norm)
        fits = cvxpy.norm(share.y - share.A @ x) <= share.eps
        cvxpy.Problem(cvxpy.Minimize(cost), [fits]).solve("CLARABEL")
        return x.value

    estimates = np.array([solve(share, 1, np.zeros(80)) for share in shares])
    for _ in range(2):
        estimates = np.array([solve(share, 0.1, estimates.mean(axis=0)) for share in shares])
    for solver in ("numba", "cvxpy"):
        result = run(
            "complete:nodes=3", f"nbpdn{norm}:solver={solver}", problem=spec(**SMALL), rounds=2
        )
        np.testing.assert_allclose(result.estimates, estimates, atol=2e-4)


def test_a_users_penalty(tmp_path):
    (tmp_path / "g.py").write_text("import cvxpy\ndef g(x, c): return cvxpy.norm(x - c, 2)\n")
    own, shipped = (
        run("ring:nodes=3", protocol, problem=spec(**SMALL), rounds=2).estimates
        for protocol in (f"nbpdn1:penalty={tmp_path}/g.py::g", "nbpdn2")
    )
    np.testing.assert_allclose(own, shipped, atol=2e-4)


@pytest.mark.parametrize("protocol", ["pooled:refit=false,", "dlasso:tol=1e-7,", "nids:tol=1e-7,"])
def test_the_pooled_lasso_is_scikit_learns(protocol):
    A, y = pooled_rows(Sparse(4, 0, **SMALL))
    expected = Lasso(0.1 / len(y), fit_intercept=False, tol=1e-10).fit(A, y).coef_
    result = run("line:nodes=4", protocol + "lam=0.1", problem=spec(**SMALL))
    np.testing.assert_allclose(result.estimates, np.tile(expected, (4, 1)), atol=1e-4)
    assert result.rounds < 2000


@pytest.mark.parametrize("protocol", ["pnbpdn2", "consensus", "dhtp"])
def test_stopping_ends_everybody_together_and_is_paid_for(protocol):
    stopped = run("paper20", f"{protocol}:tol=1e-3")
    fixed = run("paper20", protocol, rounds=stopped.rounds)
    assert stopped.notes["converged"] is True
    assert stopped.table("nodes")["rounds"].nunique() == 1
    assert stopped.payload_bytes > fixed.payload_bytes
    np.testing.assert_array_equal(stopped.estimates, fixed.estimates)


@pytest.mark.parametrize("protocol", ["pnbpdn1", "pnbpdn2"])
def test_pruning_stops_though_its_weakest_entries_go_on_swapping(protocol):
    stopped = run("paper20", f"{protocol}:s=25,tol=1e-3")
    longer = run("paper20", f"{protocol}:s=25", rounds=100)
    assert stopped.notes["converged"] is True and stopped.rounds < 100
    assert stopped.metrics["msenr_db"] == pytest.approx(longer.metrics["msenr_db"], abs=0.5)


@pytest.mark.parametrize("protocol", ["sparse-tree", "sparse-gossip"])
@pytest.mark.parametrize(
    ("option", "problem"),
    [("", {}), ("", {"known": False}), (":s=40", {}), ("", {"correlation": 0.8})],
)
def test_the_new_protocols_come_near_the_oracle(protocol, option, problem):
    seeds = (3, 6, 21) if problem or option else (3, 6, 21, 22, 23)
    results = [
        run("paper20", protocol + option, problem=spec(M=100, **problem), seed=k) for k in seeds
    ]
    behind = [
        oracle_db(Sparse(20, seed, **problem)) - result.metrics["senr_db"]
        for seed, result in zip(seeds, results, strict=True)
    ]
    # One seed in ten has an entry that no test could tell from noise, and ends further behind.
    assert np.median(behind) < 1 and max(behind) < 1.5
    assert {result.status for result in results} == {"ok"}
    if protocol == "sparse-gossip" and "correlation" not in problem:
        assert max(result.payload_bytes for result in results) < 300_000


@pytest.mark.parametrize("protocol", ["dlasso", "nids", "sparse-gossip"])
def test_a_promised_answer_is_reached_or_said_to_be_missed(protocol):
    whole, cut = (run("ring:nodes=4", protocol, problem=spec(**SMALL), rounds=r) for r in (None, 4))
    assert (whole.status, whole.notes["converged"], whole.warnings) == ("ok", True, [])
    assert cut.rounds == 4 and "not converged" in cut.warnings[0]
    missed = run("ring:nodes=4", protocol + ":tol=1e-9", problem=spec(**SMALL), rounds=4)
    assert missed.status == "degraded" and "not converged" in missed.error


@pytest.mark.parametrize("delivery", ["reliable", "ideal"])
def test_consensus_across_a_lasting_partition_is_degraded(delivery):
    network = {"generate": "ring:nodes=6", "events": [{"at": "25ms", "partition": ["n1", "n2"]}]}
    assert run(network, "consensus", delivery=delivery).status == "degraded"


@pytest.mark.parametrize("protocol", ["nbpdn1", "nbpdn2", "pnbpdn1", "pnbpdn2", "dhtp"])
@pytest.mark.parametrize(("network", "s"), [("paper20", 40), ("ring:nodes=3", 35)])
def test_guesses_improve_where_no_node_can_recover_the_signal_alone(network, s, protocol):
    told, guessed = (
        run(network, protocol, problem=spec(s=s, known=known)) for known in (True, False)
    )
    assert guessed.metrics["msenr_db"] > told.metrics["msenr_db"] - 3
    assert not guessed.warnings and "cvxpy_fallbacks" not in guessed.notes


def test_only_guesses_are_revised_and_they_settle():
    hidden = spec(s=35, known=False)
    assert run("paper20", "pnbpdn2").notes == {}
    assert run("paper20", "pnbpdn2:eps=0.2,s=35", problem=hidden).notes == {}
    notes = run("paper20", "pnbpdn2:s=35,tol=1e-3", problem=hidden).notes
    assert notes.keys() == {"last_eps", "converged"} and notes["converged"] is True
    true_eps = Sparse(20, 0, s=35).node_data(0).eps
    assert np.median(list(notes["last_eps"].values())) == pytest.approx(true_eps, rel=0.2)


@pytest.mark.parametrize("protocol", ["sparse-tree", "sparse-gossip"])
@pytest.mark.parametrize("seed", [0, 11, 18])
def test_barely_enough_rows_in_all(protocol, seed):
    result = run("ring:nodes=3", protocol, problem="sparse:M=30", seed=seed)
    assert result.metrics["senr_db"] > 20


def test_a_node_alone_says_when_its_noise_may_be_signal():
    assert "may be signal" in run("paper20", "bpdn", problem=spec(s=40, known=False)).warnings[0]


@pytest.mark.parametrize(
    ("protocol", "options"),
    [
        ("pnbpdn2", {"delivery": "datagram", "link": "loss=20%"}),
        ("pnbpdn2:period=4ms", {"link": "jitter=5ms", "rounds": 60}),
        ("pnbpdn2", {"codec": "quant:bits=12,delta=true"}),
    ],
)
def test_pnbpdn_under_stress_ends_within_a_decibel(protocol, options):
    clean = run("paper20", "pnbpdn2", seed=2).metrics["msenr_db"]
    assert run("paper20", protocol, seed=2, **options).metrics["msenr_db"] > clean - 1


@pytest.mark.parametrize("delivery", ["reliable", "datagram"])
def test_nbpdn_recovers_after_a_partition(delivery):
    network = {"generate": "regular:nodes=8,degree=3"}
    cut = network | {"events": [{"at": "0s", "partition": ["n0"], "for": "150ms"}]}
    clean, healed = (run(each, "nbpdn1", delivery=delivery, rounds=100) for each in (network, cut))
    assert healed.metrics["msenr_db"] > clean.metrics["msenr_db"] - 1
    assert healed.lost_messages or healed.time_s > clean.time_s + 0.1


def test_geant_on_real_sockets(public_data):
    result = netemu.run(public_data / "zoo/Geant2012.gml", rounds=10)
    assert (len(result.nodes), result.status) == (40, "ok")
    assert result.metrics["msenr_db"] > 30


@pytest.mark.parametrize("protocol", ["pnbpdn2", "sparse-tree", "sparse-gossip", "dlasso"])
def test_real_rows_are_predicted(public_data, protocol):
    data = f"{public_data}/datasets/eyedata.csv:holdout=20%"
    assert run("ring:nodes=3", protocol, data=data).metrics["holdout_r2"] > 0


def test_a_real_signal_is_reconstructed(public_data, tmp_path):
    problem = f"signal:file={public_data}/datasets/ecg.npz"
    result = run("ring:nodes=6", "sparse-tree", problem=problem, out=tmp_path)
    assert result.metrics["msenr_db"] > 20
    netemu.report(tmp_path)
    assert (tmp_path / "figures/reconstruction.png").exists()


def test_consensus_says_when_a_setting_changes_its_method():
    exact, rounded = (run("ring:nodes=6", "consensus", codec=c) for c in ("auto", "float32"))
    assert not exact.warnings
    assert any("method=admm" in warning for warning in rounded.warnings)
    same = run("ring:nodes=6", "consensus:method=admm")
    np.testing.assert_allclose(same.estimates, rounded.estimates, atol=1e-5)
