"""Basis pursuit denoising, and the set-up that every protocol built on it shares."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import netemu

from ...solvers import local
from ...solvers.design import filled_if_small
from ...solvers.primal_dual import PrimalDualSolver
from ...tuning import choices, first_guess
from ...tuning.choices import KINDS, Options
from ...tuning.guesses import Guesses
from ...tuning.moments import Moments
from ...tuning.rows import OwnRows

Eps = Annotated[float, Field(ge=0)] | None
Solver = Literal["numba", "cvxpy"]
AnySolver = local.LocalSolver | PrimalDualSolver


def warm_up(options: Options, norm: int = 1) -> None:
    local.warm_up("cvxpy" if options.get("penalty") else options["solver"], norm)
    first_guess.warm_up()


def prepare(data: netemu.Data, options: Options) -> Options:
    """Chooses ε, and s if the protocol prunes, and refuses an ε that no x can meet."""
    A = filled_if_small(data.A)
    if not isinstance(A, np.ndarray) and (options["solver"] == "cvxpy" or options.get("penalty")):
        raise netemu.InputError(
            "solver=cvxpy and penalty= need A as a dense matrix, and this problem gives "
            "an operator or a large sparse one"
        )
    if (eps := choices.given(data, options, "eps")) is not None:
        local.require_feasible(A, data.y, eps)
    return choices.choose(data, options, *(name for name in ("eps", "s") if name in options))


def eps_is_guessed(node: netemu.Node) -> bool:
    return "eps" in node.chosen and node.data.get("eps") is None


def solver_for(
    rows: OwnRows, eps: float, solver: str, penalty: Callable[[Any, Any], Any] | None = None
) -> AnySolver:
    if isinstance(rows.A, np.ndarray):
        return local.LocalSolver(rows.A, rows.y, eps, "cvxpy" if penalty else solver, penalty)
    return PrimalDualSolver(rows.A, rows.y, eps)


def note_outcome(node: netemu.Node, solver: AnySolver, guesses: Guesses) -> None:
    if solver.fallbacks:
        node.note(cvxpy_fallbacks=solver.fallbacks)
    if solver.misses:
        node.degraded("some local solves did not reach their duality gap: try a larger eps")
    guesses.warn_if_unsure()


@netemu.protocol(
    problem="sparse", kinds=KINDS, rounds=None, connected=False, prepare=prepare, warm_up=warm_up
)
async def bpdn(node: netemu.Node, eps: Eps = None, solver: Solver = "numba") -> None:
    """Each node alone minimises ‖x‖₁ subject to ‖y − Ax‖ ≤ ε: the baseline with no messages."""
    assert eps is not None
    standardise = node.data.get("raw") and eps_is_guessed(node)
    rows = OwnRows(node, Moments.of(node.data.A, node.data.y) if standardise else None)
    guesses = Guesses(node, rows, eps)
    own = solver_for(rows, guesses.eps, solver)
    rows.report(own.bpdn())
    note_outcome(node, own, guesses)
