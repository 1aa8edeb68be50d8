"""How fast a frame is spoilt while others overlap it, each as strong as itself.

The others count as Gaussian noise, so n of them leave a signal-to-noise ratio of 1/n.
"""

import math
from collections.abc import Callable

import numpy as np

MOST_INTERFERERS = 16
"""More do no more harm than so many."""
_CODE_PATHS = {10: 11, 12: 38, 14: 193, 16: 1331, 18: 7275, 20: 40406, 22: 234969, 24: 1337714}
"""802.11a's convolutional code (133, 171): how many wrong paths lie at each Hamming distance."""

ErrorCurve = Callable[[float], float]
"""The chance of an error at each bit, by the signal-to-noise ratio."""


def oqpsk(snr: float) -> float:
    """802.15.4 at 2.4 GHz, by annex E of the standard."""
    terms = ((-1) ** k * math.comb(16, k) * math.exp(20 * snr * (1 / k - 1)) for k in range(2, 17))
    return 8 / 15 / 16 * sum(terms)


def coded_bpsk(snr: float) -> float:
    """802.11a at 6 Mbit/s: the union bound on a soft Viterbi decoder's taking a wrong path."""
    bound = sum(paths * math.erfc(math.sqrt(d * snr)) / 2 for d, paths in _CODE_PATHS.items())
    return min(bound, 1.0)


def fragile(snr: float) -> float:
    """A modulation that needs a signal stronger than the noise."""
    return 1.0


def errors_a_second(curve: ErrorCurve, bits_a_second: float) -> np.ndarray:
    """By the number of interferers. A frame outlasts t seconds of them with chance exp(-rate t)."""
    chances = [0.0, *(curve(1 / n) for n in range(1, MOST_INTERFERERS + 1))]
    return bits_a_second * np.array([-math.log1p(-p) if p < 1 else math.inf for p in chances])
