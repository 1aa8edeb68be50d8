"""Who is best in one setting, and how sure that is."""

import math
from dataclasses import dataclass

from . import statistics
from .columns import TO_TARGET
from .judging import Judge, Row

COLUMNS = (
    *("measure", "winner", "value", "runner_up", "runner_up_value"),
    *("tied", "tied_with", "wins", "losses", "clear"),
)
_SAME = 1e-3
"""Two values this close, as a share, are a tie."""


@dataclass(frozen=True)
class Entrant:
    """A protocol's results in one setting."""

    label: str
    lead: str | None
    summary: Row
    trials: list[Row]


def winners_among(entrants: list[Entrant], judge: Judge) -> list[Row]:
    if len(entrants) < 2:
        return []
    lead = next(filter(None, (entrant.lead for entrant in entrants)), None)
    shared = [name for name in judge.curves if sum(name in e.summary for e in entrants) > 1]
    scores = [lead, *(name for name in shared if _is_contested(name, judge))]
    ranked_on = [name for name in dict.fromkeys(scores) if name and judge.direction(name)]
    measures = [*(TO_TARGET if judge.target else ()), *ranked_on]
    return [_winner(measure, entrants, judge) for measure in measures]


def _is_contested(name: str, judge: Judge) -> bool:
    """Not the scores that only go with another, nor those that reward fitting the training rows."""
    if name in judge.reported or (judge.target and name == judge.target.metric):
        return True
    accompanies = name.startswith(("worst_", "pooled_")) or name in ("msenr_db", "l2_error", "f1")
    on_training_rows = not name.startswith("holdout_") and str(judge.lead).startswith("holdout_")
    return not accompanies and not on_training_rows and name != "senr_db"


def _winner(measure: str, entrants: list[Entrant], judge: Judge) -> Row:
    def rank(entrant: Entrant) -> tuple[bool, bool, float]:
        """A mean over only some trials or nodes must not beat one over all of them."""
        cost = judge.cost(entrant.summary, measure)
        partial = entrant.summary["failed"] > 0 or entrant.summary.get("unanswered", 0) > 0
        return cost == math.inf, measure not in TO_TARGET and partial, cost

    def ties(one: Entrant, other: Entrant) -> bool:
        (*first, a), (*second, b) = rank(one), rank(other)
        return a < math.inf and first == second and math.isclose(a, b, rel_tol=_SAME)

    best, second, *rest = sorted(entrants, key=rank)
    paired = zip(best.trials, second.trials, strict=True)
    pairs = [(judge.cost(a, measure), judge.cost(b, measure)) for a, b in paired]
    pairs = [(a, b) for a, b in pairs if not math.isclose(a, b, rel_tol=_SAME)]
    wins, losses = sum(a < b for a, b in pairs), sum(a > b for a, b in pairs)
    has_winner, has_second, tied = not rank(best)[0], not rank(second)[0], ties(best, second)
    significant = wins > losses and statistics.sign_test(wins, losses) < 0.05
    return {
        "measure": measure,
        "winner": best.label if has_winner else "",
        "value": best.summary[measure] if has_winner else math.nan,
        "runner_up": second.label if has_second else "",
        "runner_up_value": second.summary[measure] if has_second else math.nan,
        "tied": tied,
        "tied_with": "; ".join(other.label for other in (second, *rest) if ties(best, other)),
        "wins": wins,
        "losses": losses,
        "clear": has_winner and significant and not tied,
    }
