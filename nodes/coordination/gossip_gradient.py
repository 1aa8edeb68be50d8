"""The cheap stage of sparse-gossip: tracking the network's mean gradient step in a few bits."""

import math
import struct
from typing import Any

import numpy as np

import netemu

from ..solvers.design import Design, mean_column_square
from ..solvers.prune import largest
from ..solvers.subset import significance
from ..tuning.robust import median_deviation
from ..tuning.rows import OwnRows
from .neighbours import loses_nothing
from .rice import pack_integers, unpack_integers

# Rounding steps, as shares of the noise in u. What is rounded off a difference is sent later.
_DIFFERENCE_STEP, _WHOLE_STEP = 0.7, 0.25
# A difference waits until it is this many steps, so that no entry flickers between two levels.
_DEAD_ZONE = 0.75
_RADIX = 16
_HEADER = struct.Struct("<fbI")

# In deviations of the noise: without it, an entry near the bar would come and go.
_ENTRY_MARGIN = 0.3
_SHORTEST_PERIOD = 3
_TRIAL_PERIODS = 4
# Mixing is done once the noise has fallen by less than this in the later half of the rounds.
_LEVELLED_OFF = 1.25
# The answer stands if it leaves at most this share of y's power, and has these rows a feature.
_LEFT_OVER, _ROWS_A_FEATURE = 0.005, 15
# Among fewer features than this, the size of the noise cannot be told.
_FEWEST_FEATURES = 100


class Thresholding:
    """One node's hard thresholding of the tracked mean. It ends `settled`, or else `stuck`."""

    def __init__(self, node: netemu.Node, rows: OwnRows, x: np.ndarray, most: int) -> None:
        setting, y, sigma = node.setting, rows.y, node.data.get("sigma")
        self._neighbours = node.neighbors
        self._rows, self._most, self._nodes = rows, most, len(node.nodes)
        # Otherwise the mean is one with uneven weights, which only the epochs can use.
        self._keeps_sum = setting.exact_codec and loses_nothing(setting) and not setting.directed
        coding = "differences" if self._keeps_sum else "whole" if setting.exact_codec else "codec"
        self._tracker = GradientTracker(rows.A, y, x, coding)
        self._allowed = _LEFT_OVER * float(y @ y) if sigma is None else 2 * sigma**2 * len(y)
        self._misfits = [self._misfit(x)]
        self.x = self._refreshed = x
        self._move = math.inf
        self.settled = self.stuck = False

    def message(self) -> Any:
        return self._tracker.message()

    def promise(self) -> np.ndarray:
        return np.abs(self._tracker.u())

    def hear(self, heard: dict[str, Any], weights: dict[str, float]) -> None:
        tracker, misfits = self._tracker, self._misfits
        tracker.mix(heard, weights)
        x = tracker.estimate(self.x, self._most)
        misfits.append(self._misfit(x))
        # A node refreshes its term only once most of the last one has been mixed away.
        heaviest = max((weights[name] for name in self._neighbours), default=1.0)
        age, period = len(misfits), max(_SHORTEST_PERIOD, round(0.6 / (heaviest or 1.0)))
        works = x.any() and misfits[-1] <= max(2 * misfits[0], self._allowed)
        if works:
            self.x = x
        if works and age % period == 0:
            moves = (x - self._refreshed)[(x != 0) & (self._refreshed != 0)]
            self._move, self._refreshed = float(np.mean(moves**2)) if len(moves) else math.inf, x
            tracker.refresh(x)
        possible = self._keeps_sum and len(x) >= _FEWEST_FEATURES
        ample = _ROWS_A_FEATURE * np.count_nonzero(x) <= self._nodes * len(self._rows.y)
        enough = bool(possible and ample and works and misfits[-1] <= self._allowed)
        self.settled = enough and (self.settled or (age > 2 * period and self._is_still()))
        gaining = possible and misfits[-1] < 0.6 * misfits[max(age - 1 - 2 * period, 0)]
        trial = _TRIAL_PERIODS * period
        patience = 2 * trial + self._nodes**2 if enough or gaining else trial
        hopeless = not works and age > period * (1 + possible)
        self.stuck = not self.settled and (hopeless or age >= patience)

    def _is_still(self) -> bool:
        powers = self._tracker.noise_powers
        levelled = powers[(len(powers) - 1) // 2] <= _LEVELLED_OFF * powers[-1]
        exact = powers[-1] <= 1e-18 * float(self.x @ self.x)
        return exact or (levelled and self._move <= powers[-1])

    def _misfit(self, x: np.ndarray) -> float:
        residual = self._rows.y - self._rows.A @ x
        return float(residual @ residual)


class GradientTracker:
    """The network's mean of u = x + Aᵀ(y − Ax), which is the truth plus noise if x is close.

    Each node's term is weighted by its columns' power, which is the last entry of the sums.
    """

    def __init__(self, A: Design, y: np.ndarray, x: np.ndarray, coding: str) -> None:
        """`coding` is "differences" if every message arrives, else "whole", or else "codec"."""
        self._A, self._y, self._coding = A, y, coding
        self._power = mean_column_square(A)
        self._own = self._sums = self._term(x)
        self._told = np.zeros(len(self._sums))
        self._heard: dict[str, np.ndarray] = {}
        self._bar = math.sqrt(significance(len(x), len(x)))
        self.noise_powers: list[float] = []
        """The mean square of the entries that did not stand out, after each mix."""

    def _term(self, x: np.ndarray) -> np.ndarray:
        return np.append(self._power * x + (self._y - self._A @ x) @ self._A, self._power)

    def refresh(self, x: np.ndarray) -> None:
        """Moves this node's term to a new x."""
        before, self._own = self._own, self._term(x)
        self._sums = self._sums + (self._own - before)

    def u(self) -> np.ndarray:
        return self._sums[:-1] / (self._sums[-1] or 1.0)

    def estimate(self, last: np.ndarray, most: int) -> np.ndarray:
        """The entries that stand out from the noise. Those new to `last` pass a higher bar."""
        u = self.u()
        noise = median_deviation(u)
        kept = np.abs(u) > (self._bar + _ENTRY_MARGIN * (last == 0)) * noise
        self.noise_powers.append(float(np.mean(u[~kept] ** 2)) if not kept.all() else math.inf)
        places, x = largest(u * kept, min(most, int(kept.sum()))), np.zeros(len(u))
        x[places] = u[places]
        return x

    def message(self) -> Any:
        """Whole multiples of a step, Rice coded, with the few large ones' high digits apart."""
        values, power = self._sums[:-1], float(self._sums[-1])
        if self._coding == "codec":
            return [values, power]
        differences = self._coding == "differences"
        step = median_deviation(values) * (_DIFFERENCE_STEP if differences else _WHOLE_STEP)
        unit = float(np.float32(power)) or 1.0
        size = max(step, 1e-10 * float(np.abs(values).max())) / unit
        exponent = min(max(round(2 * math.log2(size or 1.0)), -128), 127)
        steps = (values - self._told[:-1] * differences) / (unit * 2 ** (exponent / 2))
        steps[np.abs(steps) < _DEAD_ZONE * differences] = 0.0
        high = np.rint(steps / _RADIX)
        digits = pack_integers(high)
        packed = _HEADER.pack(power, exponent, len(digits)) + digits
        packed += pack_integers(np.rint(steps - _RADIX * high))
        if differences:
            self._told = self._decode(packed, self._told)
        return packed

    def mix(self, heard: dict[str, Any], weights: dict[str, float]) -> None:
        """Both ends of a link mix the same rounded values, so rounding keeps the network's sum."""
        differences = self._coding == "differences"
        own, change = self._told if differences else self._sums, 0.0
        for name, packed in heard.items():
            theirs = self._decode(packed, self._heard.get(name))
            if differences:
                self._heard[name] = theirs
            change = change + weights[name] * (theirs - own)
        self._sums = self._sums + change

    def _decode(self, packed: Any, before: np.ndarray | None) -> np.ndarray:
        if self._coding == "codec":
            return np.append(*packed)
        count, (power, exponent, length) = len(self._sums) - 1, _HEADER.unpack_from(packed)
        digits = packed[_HEADER.size :]
        steps = _RADIX * unpack_integers(digits[:length], count)
        steps += unpack_integers(digits[length:], count)
        values = steps * ((power or 1.0) * 2 ** (exponent / 2))
        return np.append(values if before is None else before[:-1] + values, power)
