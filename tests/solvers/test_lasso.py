import cvxpy
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler

from netemu_nodes.problems.sparse import sensing_matrix
from netemu_nodes.solvers.anchored_lasso import AnchoredLasso
from netemu_nodes.solvers.design import gram
from netemu_nodes.solvers.lasso import LassoPath, lasso, violations
from netemu_nodes.solvers.prune import prune
from netemu_nodes.tuning.moments import Moments
from netemu_nodes.tuning.units import Units

SHAPES = [(40, 200, 0.0), (40, 200, 0.95), (200, 30, 0.5)]


def problem(rows, features, correlation):
    rng = np.random.default_rng(rows)
    A = sensing_matrix(rng, rows, features, correlation)
    return A, A[:, :5].sum(axis=1) + 0.05 * rng.standard_normal(rows)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [1.1, 0.3, 0.003])
def test_the_lasso_is_scikit_learns(shape, share):
    A, y = problem(*shape)
    lam = share * np.abs(y @ A).max() / len(y)
    expected = Lasso(lam, fit_intercept=False, tol=1e-12, max_iter=10**6).fit(A, y).coef_
    np.testing.assert_allclose(lasso(np.asfortranarray(A), y, lam), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [*SHAPES, (300, 150, 0.9)])
def test_a_path_of_lassos_is_scikit_learns(shape):
    A, y = problem(*shape)
    path = LassoPath(A, y)
    for lam in np.array([1.1, 0.3, 0.03, 0.003]) * np.abs(y @ A).max() / len(y):
        expected = Lasso(lam, fit_intercept=False, tol=1e-12, max_iter=10**6).fit(A, y).coef_
        np.testing.assert_allclose(path.solve(lam), expected, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_anchored_lasso_is_cvxpys(shape):
    A, y = problem(*shape)
    own, x = AnchoredLasso(A, y), cvxpy.Variable(A.shape[1])
    for lam, anchor in zip((0.01, 0.3, 0.001), A[:3], strict=True):
        cost = cvxpy.sum_squares(y - A @ x) + 0.2 * cvxpy.sum_squares(x - anchor)
        cvxpy.Problem(cvxpy.Minimize(cost / 2 + lam * cvxpy.norm1(x))).solve("CLARABEL")
        np.testing.assert_allclose(own.solve(lam, 0.2, anchor), x.value, atol=2e-4)


@pytest.mark.parametrize("stiffness", [1e-4, 0.2])
def test_the_anchored_lasso_stays_exact_as_columns_come_and_go(stiffness):
    A, y = problem(60, 200, 0.5)
    own, rng = AnchoredLasso(A, y), np.random.default_rng(0)
    anchor = 0.3 * rng.standard_normal(200)
    for _ in range(300):
        anchor += 0.005 * rng.standard_normal(200)
        x = own.solve(0.1 * stiffness, stiffness, anchor)
        slope = (A @ x - y) @ A + stiffness * (x - anchor)
        assert violations(x, slope, 0.1 * stiffness).max() < 1e-4


@pytest.mark.parametrize("correlation", [0.0, 0.999999])
def test_pruning_is_least_squares(correlation):
    A, y = problem(40, 200, correlation)
    expected = np.linalg.lstsq(A[:, :6], y)[0]
    np.testing.assert_allclose(prune(A, y, -np.arange(200.0)[::-1], 6)[:6], expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("share", [0.3, 0.01])
def test_sparse_rows_are_centred_and_scaled_without_being_filled_in(seed, share):
    rng = np.random.default_rng(seed)
    A = sparse.random_array((90, 150), density=0.1, format="csr", rng=rng)
    dense = A.toarray()
    y = 7 + dense[:, :5].sum(axis=1) + 0.05 * rng.standard_normal(90)
    parts = [Moments.of(A[:20], y[:20]), Moments.of(dense[20:], y[20:])]
    units = Units.of(Moments.merged(parts), centre=True, scale=True)
    X, centred = units.apply(A), y - y.mean()
    standard = StandardScaler().fit_transform(dense)
    assert X.matrix.nnz == A.nnz
    np.testing.assert_allclose(units.apply(dense), standard, atol=1e-10)
    np.testing.assert_allclose(gram(X, np.arange(9)), gram(standard, np.arange(9)), atol=1e-9)
    lam = share * np.abs(centred @ X).max() / 90
    expected = Lasso(lam, tol=1e-12, max_iter=10**6).fit(standard, y)
    x, intercept = units.restore(lasso(X, centred, lam), y.mean())
    np.testing.assert_allclose(A @ x + intercept, expected.predict(standard), atol=1e-5)
