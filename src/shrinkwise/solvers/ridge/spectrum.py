"""Weight decay once the design is factored.

Let Q be an orthonormal basis of the intercept and the free terms, and U·diag(s)·Vᵀ the SVD of the penalized
columns after Q is projected out. With c = Uᵀy and the shrinkage d = λ/(s² + λ):

    u = V·s·c/(s² + λ)     Ω = ‖u‖²     RSS = rest + ‖d·c‖²     dof = rank Q + Σ (1 − d)
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.solvers.solver import Coefs, Fits


@dataclass(frozen=True)
class Spectrum(ABC):
    weight: float  # N
    count: int  # rows
    scales: Floats  # (terms,)
    origin: Floats  # (terms,)
    y_origin: Floats  # (targets,)
    squares: Floats  # s², (r,), all positive
    projections: Floats  # c, (targets, r)
    free_projections: Floats  # Qᵀy, (targets, f)
    rest: Floats  # (targets,): the RSS at λ = 0
    null: Floats  # (targets,): the RSS of the null model
    noise: float  # how far from orthonormal the computed U may be

    @abstractmethod
    def row_bases(self, rows: Rows) -> tuple[Floats, Floats]:
        """These rows of Q and of U, transposed: (f, rows) and (r, rows)."""

    @abstractmethod
    def weights(self, free_part: Floats, part: Floats) -> Floats:
        """The weights (k, 1 + terms), about the origin, whose fitted values are Q·free_part + U·part."""

    @abstractmethod
    def suboptimality(self, lambdas: Floats, weights: Floats) -> Floats:
        """The duality gap (λ, targets) of these weights, from the problem's own matrix and not from its factors."""

    @property
    def free_rank(self) -> int:
        return self.free_projections.shape[1]

    def only_target(self, target: int) -> Self:
        names = ("y_origin", "projections", "free_projections", "rest", "null")
        return replace(self, **{name: getattr(self, name)[[target]] for name in names})

    def _shifted_weights(self, lambdas: Floats) -> Floats:
        shape = (len(lambdas), len(self.rest))
        kept = (self.squares / (self.squares + lambdas[:, None]))[:, None] * self.projections
        free = np.tile(self.free_projections, (len(lambdas), 1))
        return self.weights(free, kept.reshape(len(free), len(self.squares))).reshape(*shape, -1)

    def coefs(self, lambdas: Floats) -> Coefs:
        return Coefs.about(self.origin, self.y_origin, np.arange(len(self.origin)), self._shifted_weights(lambdas))

    def fits(self, lambdas: Floats) -> Fits:
        weights = self._shifted_weights(lambdas)
        gaps = self.suboptimality(lambdas, weights) / np.where(self.null > 0, self.null, 1)
        inverse, energy = 1 / (self.squares + lambdas[:, None]), np.square(self.projections).T
        kept = self.squares * inverse
        e_in = (self.rest + np.square(lambdas[:, None] * inverse) @ energy) / self.weight
        dof = np.broadcast_to(self.free_rank + kept.sum(axis=1, keepdims=True), e_in.shape)
        coefs = Coefs.about(self.origin, self.y_origin, np.arange(len(self.origin)), weights)
        return Fits(lambdas, coefs, e_in, (kept * inverse) @ energy, dof, gaps)
