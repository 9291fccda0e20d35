"""One lane's solutions along a path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.solvers.solver import Coefs


@dataclass(frozen=True)
class LanePath:
    columns: Indices  # ascending, with 0 for the intercept first
    weights: Floats  # (λ, outputs, columns), about the origin
    losses: Floats  # (λ,), on the kernels' scale
    gaps: Floats  # (λ,), over the null loss

    def __getitem__(self, rows: Indices | slice) -> "LanePath":
        return LanePath(self.columns, self.weights[rows], self.losses[rows], self.gaps[rows])

    def nonzero(self) -> "LanePath":
        coefs = Coefs(self.columns[1:], self.weights).nonzero()
        return LanePath(np.append(0, coefs.columns), coefs.values, self.losses, self.gaps)

    @staticmethod
    def join(parts: Sequence["LanePath"]) -> "LanePath":
        coefs = Coefs.join([Coefs(part.columns[1:], part.weights) for part in parts], 0)
        losses, gaps = np.concatenate([part.losses for part in parts]), np.concatenate([part.gaps for part in parts])
        return LanePath(np.append(0, coefs.columns), coefs.values, losses, gaps)
