"""Rules that give the lasso's λ from the size of the noise."""

import math


def lam_for_signs(rows: int, features: int, x_variance: float, y_variance: float) -> float:
    """For the 1-bit lasso, which divides its loss by `rows`: just below the noise's gradient."""
    return 0.9 * math.sqrt(x_variance * y_variance * 2 * math.log(max(features, 2)) / rows)


def lam_for_known_noise(sigma: float, power: float, features: int) -> float:
    """The universal threshold: σ·√(2L ln N) for L nodes with columns of length one."""
    return sigma * math.sqrt(2 * power * math.log(max(features, 2)))
