"""Sparse regression on all the rows, from rounded gradients summed up a tree.

It first takes the problem to be easy: few features, in columns that are nearly orthogonal, with
even noise. Two or three gradients then settle it. Where they show otherwise, it escalates to
stepwise regression, and from there to `robust_regression`.
"""

import math
from functools import partial

import numpy as np

import netemu

from ...coordination import rice
from ...coordination.master_checks import require_two_way_delivery
from ...coordination.master_workers import ROUNDS, Worker, question
from ...coordination.quantised_sums import QuantisedMaster, QuantisedWorker, level_for
from ...coordination.regression import FEW_FEATURES, coarse_level, measure, robust_regression
from ...coordination.spanning_tree import build_tree
from ...coordination.stepwise import stepwise, unexplained
from ...solvers import lasso, subset
from ...solvers.curvature import Sample
from ...solvers.design import gram
from ...solvers.subset import strongest
from ...tuning import selection
from ...tuning.choices import KINDS, Options, Sparsity, Tolerance, stated_s

# A step that leaves more than this share of the gradient shows that the columns are alike.
_LEFT_OVER = 0.4
# Even then, cheap steps go on while each cuts the loss to this share.
_GOOD_STEP = 0.7
_CHEAP_ROUNDS = 20
# The kurtosis of normal residuals is 3.
_HEAVY_TAILS = 4.5
# The share of y's variance that may be signal too weak to be seen in the gradient.
_UNSEEN = 0.02
# Stepwise regression is trusted with this many features, if they leave this share of most columns.
_MOST_STEPWISE, _DISTINCT = 60, 0.4


def _warm_up(_: Options) -> None:
    lasso.warm_up()
    rice.warm_up()
    selection.warm_up()


@netemu.protocol(
    problem="sparse",
    kinds=KINDS,
    rounds=ROUNDS,
    check=require_two_way_delivery,
    prepare=partial(stated_s, "sparse-tree"),
    warm_up=_warm_up,
)
async def sparse_tree(node: netemu.Node, s: Sparsity = None, tol: Tolerance = 0.05) -> None:
    """Regression on the features that all the rows together need; s is only an upper limit."""

    async def algorithm(master: _Master) -> None:
        if not (master.power and master.worker.units.variance):
            return
        # Scaled columns magnify some coefficients' errors, so they get another pass or two.
        settled, sample = await _threshold(
            master, s, tol / 10 if master.worker.units.scaled else tol
        )
        if settled:
            easy = np.count_nonzero(master.point) == s or _is_noise(master, sample)
        else:
            easy = await _select(master, sample, s, tol)
        if not easy:
            fit = await robust_regression(master, s)
            node.note(fit="lasso" if fit.lam else "least squares")
        node.note(escalated=not (easy and settled), support=int(np.count_nonzero(master.point)))

    if tree := await build_tree(node):
        await _Master.run(_Worker(node, tree, centre=s is None, scale=True), algorithm)


class _Worker(QuantisedWorker):
    """A node's answers to the master of sparse-tree."""

    kurtosis: float
    """Of the residuals at the last probe. Only the master's worker has it."""

    async def open(self) -> None:
        """Nothing, because the master's first question asks for the census."""

    @question
    async def start(self, level: int) -> Sample | None:
        """The census and the first gradient in one trip."""
        await self.take_census(False)
        return await self.probe(level)

    @question
    async def probe(self, level: int) -> Sample | None:
        """The gradient, and with it the residuals' kurtosis."""
        sample = await self.coarse(level)
        sums = await self.total([float(np.sum(self.residuals() ** 4))])
        if sample is not None and sums is not None:
            self.kurtosis = sums[0] / self.census.rows / max(2 * sample.loss, 1e-150) ** 2
        return sample


class _Master(QuantisedMaster[_Worker]):
    """The root of sparse-tree, which asks for sums and fits them."""

    first: Sample | None = None
    """The first gradient, if it came with the census."""

    async def open(self) -> None:
        """If the master's own rows need no scaling, the others' may well need none."""
        worker, nodes = self.worker, len(self.node.nodes)
        noise = self.start_from_own_rows(nodes * len(worker.y)) if worker.standard else 0.0
        if noise:
            self.first = await self.ask(
                _Worker.start, level_for(noise, nodes * len(worker.y), nodes)
            )
        else:
            await self.ask(Worker.count, False)

    def start_from_own_rows(self, all_rows: int) -> float:
        """Move to a sparse fit of the master's rows. Returns a fitting noise for the gradient."""
        worker = self.worker
        X, rows = worker.X, len(worker.y)
        y = worker.y - worker.y.mean() * worker.centre
        x, largest = np.zeros(worker.features), float(np.abs(y @ X).max()) / rows
        if not largest or rows < 4:
            return 0.0
        if worker.centre and isinstance(X, np.ndarray):
            X = X - X.mean(axis=0)
        for share in (0.3, 0.1, 0.03, 0.01):
            if np.count_nonzero(x) < min(0.7 * rows, 100):
                x = lasso.lasso(X, y, share * largest, start=x, tol=0.1)
        places = strongest(np.abs(x), 0, min(rows // 2, 100))
        products = gram(X, places) / rows
        own = selection.LeastSquares(
            products, (y @ X)[places] / rows, y @ y / rows, rows - 1, len(x)
        )
        fit, x = own.refit(x[places]), np.zeros(len(x))
        x[places] = fit.coefficients
        scale, variance = math.sqrt(products.diagonal().mean()), min(fit.risk, own.power)
        self.move_near(x, 0.5 * math.sqrt(variance / rows) / scale)
        if worker.centre:
            self.move_shift(float(np.mean(worker.y - worker.fitted())))
        return 0.3 * math.sqrt(variance / all_rows) * scale


async def _threshold(master: _Master, most: int | None, tol: float) -> tuple[bool, Sample]:
    """Step as if the columns were orthogonal, and keep what stands out from the residual.

    Returns whether that settled, and the last measurement.
    """
    rows, features, scale = master.census.rows, master.worker.features, master.scale
    deviations, share = np.sqrt(master.variances), math.sqrt(tol / 3)
    significant = math.sqrt(subset.significance(max(master.freedom, 1), features))
    sample, master.first = master.first, None
    if (
        sample is None
        or not master.census.standard
        or not np.array_equal(sample.point, master.point)
    ):
        noise = share * master.standard_error(master.power / 2) * scale
        sample = await master.ask(_Worker.probe, master.level_for(noise))
    left_over, noise = math.inf, math.inf
    for _ in range(_CHEAP_ROUNDS):
        error, old = master.standard_error(sample.loss), sample.point * deviations
        stepped = old - sample.gradient / deviations
        # The bar is a little higher for entering than for staying, so that nothing dithers on it.
        sizes = np.abs(stepped) + 0.15 * error * np.where(old == 0, -1, 1)
        bar = max(significant, _even_odds(old / error))
        kept, new = strongest(sizes, bar * error, most or features), np.zeros(features)
        if not 0 < len(kept) < rows / 4:
            break
        new[kept] = stepped[kept]
        change, allowed = float(np.linalg.norm(new - old)), error * math.sqrt(len(kept))
        # This step will leave about the same share of its error as the last one did.
        left = max(left_over, math.sqrt(len(kept) / rows)) * change if change else 0.0
        settled = left <= math.sqrt(tol) * allowed and noise <= 1.25 * share * error
        if settled and left_over > _LEFT_OVER:
            break
        master.move_near(new / deviations, share * error / scale)
        if settled:
            return True, sample
        # The error may well halve by the time that this gradient is used.
        noise, before = share * error / 2, sample
        sample = await master.ask(_Worker.probe, master.level_for(noise * scale))
        remainder = float(np.linalg.norm((sample.gradient / deviations)[kept]))
        left_over = remainder / max(change, allowed)
        if left_over > _LEFT_OVER and sample.loss > _GOOD_STEP * before.loss:
            break
    return False, sample


def _even_odds(scores: np.ndarray) -> float:
    """The z-score at which a feature is as likely noise as one more like those that are in use."""
    size = int(np.count_nonzero(scores))
    if not 0 < 2 * size < len(scores):
        return 0.0
    return math.sqrt(2 * math.log(len(scores) / size - 1) + math.log1p(scores @ scores / size))


async def _select(master: _Master, sample: Sample, most: int | None, tol: float) -> bool:
    """Stepwise regression, for columns that are somewhat alike. Returns whether that sufficed."""
    worker = master.worker
    largest = min(_MOST_STEPWISE, (len(worker.y) - 10) / 2)
    if worker.features <= FEW_FEATURES or largest < 1 or _has_heavy_tails(worker):
        return False
    if np.count_nonzero(master.point) > largest or 2 * sample.loss > master.power:
        master.move_near(np.zeros(worker.features), master.scale)
        sample = await measure(master, master.power / 2)
    last = await stepwise(
        master, sample, tol, precision=2e-5, damping=1, lenience=0, largest=largest
    )
    support = np.flatnonzero(master.point)
    if last is None or not 0 < len(support) <= min(most or largest, largest):
        return False
    shares = unexplained(worker.X, support)
    if np.ndim(shares) == 0 or np.median(shares) < _DISTINCT:
        return False
    last = await master.ask(_Worker.probe, coarse_level(master, last.loss))
    # Alike columns have alike scores, whose mean is then less sure.
    return _is_noise(master, last, shares, doubt=3)


def _has_heavy_tails(worker: _Worker) -> bool:
    return worker.centre and worker.kurtosis > _HEAVY_TAILS


def _is_noise(
    master: _Master, sample: Sample, shares: np.ndarray | float = 1.0, doubt: float = 1.0
) -> bool:
    """Whether the residual is even noise. `shares` is how much of each column the fit leaves."""
    left, outside = 2 * sample.loss / master.power, master.point == 0
    if left < 1e-10:
        return True
    if _has_heavy_tails(master.worker):
        return False
    if not outside.any():
        return True
    # Signal that is spread over many features raises their mean squared z-score.
    squares = sample.gradient**2 / (
        master.variances * shares * master.standard_error(sample.loss) ** 2
    )
    count = int(outside.sum())
    margin = 3.5 * doubt * math.sqrt(2 / count)
    unseen = left * min(margin * count / master.census.rows, 1)
    return squares[outside].mean() < 1.02 + margin and unseen < _UNSEEN
