"""The residuals of neighbouring λ nearly lie in a space of few dimensions, so few products with Z give all gradients.

What is left over moves no column's pressure by more than a known margin. Only the columns within that margin of
leaving zero need their exact gradients.
"""

from dataclasses import dataclass

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.sums import Spread
from shrinkwise.solvers.lanes.tables import Tables

MARGIN = 0.15  # of a pressure. A wider one saves few products, and leaves many more columns in doubt


@dataclass(frozen=True)
class Sketch:
    basis: Floats  # (few, rows)
    mixture: Floats | None = None  # (λ·outputs, few). None where the basis is the residuals themselves
    margin: float = 0.0


class Sketcher:
    """For one lane. With row weights w, |z·e| ≤ sd(z)·√N·‖e/√w‖ + |mean(z)·Σe|."""

    def __init__(self, at: int, tables: Tables, spread: Spread, origin: Floats, row_weights: Floats) -> None:
        def largest_pressure(sizes: Floats) -> float:
            by_output = np.tile(sizes, (tables.outputs, 1))
            return max(tables.pressures(at, by_output).max(), tables.pressures(at, -by_output).max())

        self._per_norm = largest_pressure(spread.sd[at] * np.sqrt(spread.weight[at]))
        self._per_sum = largest_pressure(spread.mean[at] - origin)
        self._inverse_roots = np.divide(1, np.sqrt(row_weights), out=np.zeros(len(row_weights)), where=row_weights > 0)

    def of(self, residuals: Floats, strengths: Floats) -> Sketch:
        """`residuals` are (λ·outputs, rows)."""
        strengths = strengths.repeat(len(residuals) // len(strengths))[:, None]
        with np.errstate(all="ignore"):
            scaled = residuals * (self._per_norm / strengths) * self._inverse_roots
            products = scaled @ scaled.T
        if not np.isfinite(products).all():
            return Sketch(residuals)
        values, vectors = np.linalg.eigh(products)
        is_spare = np.cumsum(np.square(vectors) * values, axis=1).max(axis=0) < MARGIN**2
        kept = vectors[:, min(np.count_nonzero(is_spare), len(values) - 1) :]
        basis, mixture = kept.T @ (residuals / strengths), kept * strengths
        rest = (residuals - mixture @ basis) / strengths
        margins = self._per_norm * np.linalg.norm(rest * self._inverse_roots, axis=1) + self._per_sum * np.abs(
            rest.sum(axis=1)
        )
        if len(basis) > 0.7 * len(residuals) or not margins.max() < 2 * MARGIN:
            return Sketch(residuals)
        return Sketch(basis, mixture, float(margins.max()) + 1e-6)
