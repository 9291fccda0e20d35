"""Checking the columns that a solver was not given."""

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.compiling import kernel
from shrinkwise.kernels.vectors import WIDTH, fused, load, splat, store


@kernel
def sparse_correlations(
    starts: Indices, rows: Indices, values: Floats, residuals: Floats, packed: Floats, sums: Floats, out: Floats
) -> None:
    """out (k, columns) = residuals (k, n)·Z for k ≤ 8, without Z's column 0. An entry of Z is read once for all k.

    `packed` (n, 8) holds zeros, and `sums` (8,) is scratch.
    """
    for i in range(len(packed)):
        for k in range(len(residuals)):
            packed[i, k] = residuals[k, i]
    for column in range(out.shape[1]):
        products = splat(0.0)
        for entry in range(starts[column + 1], starts[column + 2]):
            products = fused(splat(values[entry]), load(packed, rows[entry] * WIDTH, WIDTH), products)
        store(sums, 0, WIDTH, products)
        for k in range(len(residuals)):
            out[k, column] = sums[k]


@kernel
def add_group_squares(gradients: Floats, up: Floats, groups: Indices, squares: Floats) -> None:
    """`squares` (λ, groups) gains Σ (g·up)² over each group's columns and outputs."""
    for k in range(len(gradients)):
        sums = squares[k]
        for c in range(gradients.shape[1]):
            g = gradients[k, c]
            for j in range(len(up)):
                sums[np.uint64(groups[j])] += (g[j] * up[j]) ** 2


@kernel
def screen(
    gradients: Floats, up: Floats, down: Floats, outside: Floats, strengths: Floats, ahead: float, scores: Floats
) -> int:
    """How many of these solutions hold for the columns `outside` too, from gradients (λ, outputs, columns).

    A column stays at zero while its pressure, max(g·up, −g·down) over the strength, is at most 1. `scores` gets the
    largest pressure that each column had, or will have if its trend goes on for `ahead` times these λ.
    """
    count, held = len(strengths), len(strengths)
    for j in range(len(scores)):
        scores[j] = 0
    for k in range(count - 1, -1, -1):
        inverse, violators = 1 / strengths[k], 0
        for c in range(gradients.shape[1]):
            g = gradients[k, c]
            for j in range(len(scores)):
                pressure = max(g[j] * up[j], -g[j] * down[j]) * inverse
                scores[j] = max(scores[j], pressure)
                violators += pressure * outside[j] > 1 + 1e-11
        held = k if violators else held
    late, early = (1 + ahead) / strengths[count - 1], ahead / strengths[0]
    for c in range(gradients.shape[1]):
        first, last = gradients[0, c], gradients[count - 1, c]
        for j in range(len(scores)):
            trend = last[j] * late - first[j] * early
            scores[j] = max(scores[j], trend * up[j], -trend * down[j])
    return held
