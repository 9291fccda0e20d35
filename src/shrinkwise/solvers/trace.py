"""Traces of functions of a matrix that is known only by its products: stochastic Lanczos quadrature."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal

from shrinkwise.arrays import Floats

ESTIMATE_NOTE = "The problem is too large for an exact trace, so dof is a randomized estimate."
LARGEST_EXACT, LARGEST_FOR_ONE_SOLVE = 5000, 1500  # the side of a matrix that is factored
PROBES = 8
STEPS = 60
STANDARD_ERROR, BIAS = 0.01, 0.003  # as shares of a hat matrix's trace

Product = Callable[[Floats], Floats]  # from (probes, size) to the products with a semidefinite matrix A


def gauss_quadrature(times: Product, size: int, probes: range = range(PROBES), shift: float = 0) -> tuple[Floats, ...]:
    """Positive nodes and their masses: trace f(A) ≈ Σ mass·f(node), where f(0) = 0.

    With a `shift`, it stops once that holds for f(x) = x/(x + shift).
    """
    vectors = np.array([np.random.default_rng(probe).integers(2, size=size, dtype=np.int8) for probe in probes])
    vectors = (2 * vectors - 1) / np.sqrt(size)
    before, norms, diagonals, besides = np.zeros_like(vectors), np.zeros(len(probes)), [], []
    # As conjugate gradients on A + shift would have them: the estimate, and the squared residual that bounds its error.
    pivots, shares, residuals = np.ones((3, len(probes)))
    for _ in range(min(STEPS, size)):
        image = times(vectors) - norms[:, None] * before
        diagonals.append(np.vecdot(image, vectors))
        image -= diagonals[-1][:, None] * vectors
        pivots, norms = diagonals[-1] + shift - norms**2 / pivots, np.sqrt(np.vecdot(image, image))
        besides.append(norms)
        if not shift:
            pivots[:] = 1
        else:
            shares, residuals = shares - residuals * shift / pivots, residuals * (norms / pivots) ** 2
            if residuals.sum() <= BIAS * shares.sum():
                break
        before, vectors = vectors, image / np.where(norms > 0, norms, 1)[:, None]
    pairs = [eigh_tridiagonal(d, e[:-1]) for d, e in zip(np.array(diagonals).T, np.array(besides).T, strict=True)]
    nodes = np.concatenate([values for values, _ in pairs])
    masses = np.concatenate([vectors[0] ** 2 for _, vectors in pairs]) * size / len(probes)
    kept = nodes > 1e-10 * nodes.max()
    return nodes[kept], masses[kept]


def hat_trace(times: Product, size: int, shift: float) -> float:
    """The trace of H = A(A + shift)⁻¹, from as few probes as its standard error allows."""

    def moments(probes: range) -> tuple[float, float]:
        nodes, masses = gauss_quadrature(times, size, probes, shift)
        kept = nodes / (nodes + shift)
        return float(masses @ kept), float(masses @ kept**2)

    trace, squares = moments(range(1))
    variance = 2 * (squares - trace**2 / size)  # of one probe: twice the squares off H's diagonal, which are no more
    count = round(min(variance / (STANDARD_ERROR * trace) ** 2, PROBES)) if trace else 0
    return (trace + (count - 1) * moments(range(1, count))[0]) / count if count > 1 else trace
