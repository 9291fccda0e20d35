"""Traces of functions of a matrix that is known only by its products: stochastic Lanczos quadrature."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal

from shrinkwise.arrays import Floats

ESTIMATE_NOTE = "The problem is too large for an exact trace, so dof is a randomized estimate."
LARGEST_EXACT = 5000  # moving weights
PROBES = 8
STEPS = 60


def gauss_quadrature(times: Callable[[Floats], Floats], size: int) -> tuple[Floats, Floats]:
    """Positive nodes and their masses for a semidefinite A: trace f(A) ≈ Σ mass·f(node), where f(0) = 0.

    `times` maps (probes, size) to the products with A.
    """
    vectors = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, size)) / np.sqrt(size)
    before, norms = np.zeros_like(vectors), np.zeros(PROBES)
    diagonals, besides = [], []
    for _ in range(min(STEPS, size)):
        image = times(vectors) - norms[:, None] * before
        diagonals.append(np.vecdot(image, vectors))
        image -= diagonals[-1][:, None] * vectors
        norms = np.linalg.norm(image, axis=1)
        besides.append(norms)
        before, vectors = vectors, image / np.where(norms > 0, norms, 1)[:, None]
    pairs = [eigh_tridiagonal(d, e[:-1]) for d, e in zip(np.array(diagonals).T, np.array(besides).T, strict=True)]
    nodes = np.concatenate([values for values, _ in pairs])
    masses = np.concatenate([vectors[0] ** 2 for _, vectors in pairs]) * size / PROBES
    kept = nodes > 1e-10 * nodes.max()
    return nodes[kept], masses[kept]
