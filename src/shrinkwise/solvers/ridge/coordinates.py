"""Coordinates in which a quadratic penalty is plain weight decay: w = F·a + P·u with Ω = ‖u‖², and a free."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.problem.problem import Omega


@dataclass(frozen=True)
class Directions:
    """A (terms × directions) matrix T: its rows `columns` hold diag(scales)·rotation, and the others are zero."""

    terms: int
    columns: Indices
    scales: Floats
    rotation: Floats | None = None

    @property
    def count(self) -> int:
        return len(self.columns) if self.rotation is None else self.rotation.shape[1]

    def of(self, matrix: Floats) -> Floats:
        """matrix·T."""
        scaled = (matrix if len(self.columns) == self.terms else matrix[..., self.columns]) * self.scales
        return scaled if self.rotation is None else scaled @ self.rotation

    def lift(self, coordinates: Floats) -> Floats:
        """coordinates·Tᵀ: from (k, directions) to weights (k, terms)."""
        scaled = (coordinates if self.rotation is None else coordinates @ self.rotation.T) * self.scales
        if len(self.columns) == self.terms:
            return scaled
        weights = np.zeros((len(coordinates), self.terms))
        weights[:, self.columns] = scaled
        return weights


def split_directions(omega: Omega, scales: Floats, usable: Mask) -> tuple[Directions, Directions]:
    """F and P."""
    terms = len(scales)
    if omega.matrix is None:
        free, held = np.flatnonzero(usable & (omega.weights == 0)), np.flatnonzero(usable & (omega.weights > 0))
        return Directions(terms, free, 1 / scales[free]), Directions(
            terms, held, 1 / (scales[held] * np.sqrt(omega.weights[held]))
        )
    columns = np.flatnonzero(usable)
    matrix = omega.matrix[np.ix_(columns, columns)]
    # With a unit diagonal, a tiny eigenvalue is a true null direction and not a matter of units.
    size = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    values, vectors = np.linalg.eigh(matrix / np.outer(size, size))
    null = values <= 4e-16 * len(values) * values.max(initial=1)
    scale = 1 / (scales[columns] * size)
    return Directions(terms, columns, scale, vectors[:, null]), Directions(
        terms, columns, scale, vectors[:, ~null] / np.sqrt(values[~null])
    )
