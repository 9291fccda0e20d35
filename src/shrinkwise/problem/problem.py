"""The problem that every solver is given: minimize Σ weight·loss + λ·Ω(w), which is N·E_aug."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.designs.source import Source
from shrinkwise.designs.sums import Spread
from shrinkwise.problem.families.family import Family

SMALLEST_SIZE = 1e-155  # the square of a smaller column underflows, so it counts as zero


@dataclass(frozen=True)
class Omega:
    """A penalty, laid out over the terms.

    With u the standardized weights, the separable kind is Σ v(r·|u| + (1 − r)·u²/s); the others are uᵀMu,
    Σ over groups of v·‖u_g‖, and the count of nonzero u with v > 0.
    """

    kind: Literal["separable", "matrix", "groups", "count"]
    weights: Floats  # v for each term: 0 frees it, inf removes it
    l1_ratio: float = 0.0  # r
    matrix: Floats | None = None
    groups: Indices | None = None  # each term's group, numbered from 0
    per_y_scale: bool = False  # s = sd(y), else 1
    time_limit: float = np.inf

    @property
    def is_smooth(self) -> bool:
        return self.kind in ("separable", "matrix") and self.l1_ratio == 0

    def value(self, standardized: Floats, columns: Indices, y_scale: float = 1.0) -> Floats:
        """Ω for the weights (λ, outputs, columns) of these terms in one target, as (λ,)."""
        weights = np.where(np.isinf(self.weights), 0, self.weights)[columns]
        if self.matrix is not None:
            return np.maximum(
                np.vecdot(standardized @ self.matrix[np.ix_(columns, columns)], standardized).sum(axis=1), 0
            )
        if self.groups is not None and len(columns):
            order = np.argsort(self.groups[columns], kind="stable")
            starts = np.unique(self.groups[columns][order], return_index=True)[1]
            return (
                np.sqrt(np.add.reduceat(np.square(standardized).sum(axis=1)[:, order], starts, axis=1))
                @ weights[order][starts]
            )
        if self.kind == "count":
            return (standardized != 0).sum(axis=1) @ (weights > 0).astype(float)
        absolute = np.abs(standardized).sum(axis=1) @ weights if self.l1_ratio > 0 else 0
        square = np.square(standardized).sum(axis=1) @ weights if self.l1_ratio < 1 else 0
        return np.asarray(self.l1_ratio * absolute + (1 - self.l1_ratio) * square / y_scale)


@dataclass(frozen=True)
class Problem:
    source: Source
    family: Family
    omega: Omega
    intercept: bool
    standardized: Mask  # the terms whose weight Ω sees multiplied by the column's deviation
    bounds: tuple[Floats, Floats] | None = None
    tol: float = 1e-6
    deadline: float = np.inf  # by `runtime.clock`, for a subset search
    is_one_solve: bool = False  # at one positive λ, where a factorization that serves every λ is wasted
    least_lambda: float = 0.0  # where that is known, and there are no folds
    is_relaxed: bool = False  # the terms of each solution will be fitted again, with no penalty

    @property
    def targets(self) -> int:
        """How many λ are to be chosen."""
        return 1 if self.family.is_coupled else self.source.outputs

    @property
    def is_smooth(self) -> bool:
        """Whether no weight has a corner, from its penalty or from a bound."""
        return self.omega.is_smooth and self.bounds is None

    @property
    def origin(self) -> Floats:
        """What solvers subtract from the columns. Only an intercept can make up for that."""
        return self.source.origin if self.intercept else np.zeros(self.source.shape[1])

    def on(self, source: Source) -> "Problem":
        return self if source is self.source else replace(self, source=source)

    def without_folds(self) -> "Problem":
        return self.on(self.source.only_folds(slice(0, 0)))

    def scales(self, spread: Spread) -> Floats:
        """(lanes, terms): what turns a weight into a standardized one. A constant column has its own size as scale."""
        size = np.where(spread.constant, np.abs(spread.mean), spread.sd)
        return np.where(self.standardized & (size > SMALLEST_SIZE), size, 1.0)

    def usable(self, spread: Spread) -> Mask:
        """(lanes, terms): False for a term that is removed, or that says nothing in this lane."""
        silent = spread.constant if self.intercept else spread.constant & (np.abs(spread.mean) <= SMALLEST_SIZE)
        return ~silent & np.isfinite(self.omega.weights)
