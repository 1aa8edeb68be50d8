"""The ε that goes with a known level of noise."""

import math


def noise_bound(sigma: float, rows: int) -> float:
    """ε: the noise's squared length is below its mean plus two standard deviations."""
    return sigma * math.sqrt(rows + 2 * math.sqrt(2 * rows))
