"""How kernels are compiled, and the small ones that several solvers use."""

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401 (or a kernel would import it in the timed region)

import netemu

kernel = netemu.compiled(numeric=True, fastmath={"reassoc", "contract"})


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Quicker than BLAS on short vectors."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add_multiple(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def shrunk(z: float, threshold: float) -> float:
    return z - min(max(z, -threshold), threshold)


@kernel
def solve_upper(R: np.ndarray, z: np.ndarray) -> None:
    """z becomes R⁻¹z, for the leading upper triangle of R."""
    size = len(z)
    for i in range(size - 1, -1, -1):
        z[i] = (z[i] - dot(R[i, i + 1 : size], z[i + 1 :])) / R[i, i]


@kernel
def solve_transposed(R: np.ndarray, z: np.ndarray) -> None:
    """z becomes R⁻ᵀz."""
    size = len(z)
    for i in range(size):
        z[i] /= R[i, i]
        add_multiple(z[i + 1 :], -z[i], R[i, i + 1 : size])
