"""Each module's `measure` yields rows: what, the figure, its target, and whether that is met."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Row = tuple[str, str, str, bool | None]

PUBLIC_DATA = Path(os.environ.get("NETEMU_DATA", Path(__file__).parents[3] / "shared" / "data"))


def at_most(what: str, measured: float, limit: float, unit: str, detail: str = "") -> Row:
    return what, _figure(measured, unit, detail), "≤ " + _figure(limit, unit), measured <= limit


def at_least(what: str, measured: float, limit: float, unit: str, detail: str = "") -> Row:
    return what, _figure(measured, unit, detail), "≥ " + _figure(limit, unit), measured >= limit


def noted(what: str, measured: float, unit: str, detail: str = "") -> Row:
    return what, _figure(measured, unit, detail), "", None


def _figure(value: float, unit: str, detail: str = "") -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return number + (unit if unit in "×%" else f" {unit}") + (f" ({detail})" if detail else "")


def seconds(call: Callable[[], Any]) -> float:
    """By the wall."""
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def interpreters() -> list[str]:
    """This one, and the baseline's if there is one."""
    return [sys.executable, *filter(None, [os.environ.get("NETEMU_BASELINE")])]


def spread(values: Sequence[float]) -> tuple[float, str]:
    """The median, and the range in words."""
    low, high = (_figure(each, "") for each in (min(values), max(values)))
    return statistics.median(values), f"{low} to {high}"
