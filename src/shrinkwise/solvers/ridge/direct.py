"""Weight decay at one λ, by a Cholesky factor of the smaller Gram matrix. That is a tenth of an eigendecomposition."""

import numpy as np
from scipy.linalg import lapack

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.sums import GRAM_CONDITION
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.ridge.spectral import Spectral
from shrinkwise.solvers.ridge.wide import RowSpace
from shrinkwise.solvers.solver import Fits, Solved

NEARLY_SQUARE = 0.8  # columns per row, from which intervals need each row's leverage


def inverse_root(
    gram: Floats, largest: float, shift: float, workers: Workers, condition: float = GRAM_CONDITION
) -> Floats | None:
    """The upper triangular B with BBᵀ = (gram + shift·I)⁻¹, in place.

    None where that has lost digits to the rounding in entries of up to the `largest` size.
    """
    gram.flat[:: len(gram) + 1] += shift
    norm = max(lapack.dlange("1", gram.T), largest)
    with workers.blas(len(gram) ** 3):
        factor, failed = lapack.dpotrf(gram.T, overwrite_a=True)
        if failed or (norm > condition * shift and lapack.dpocon(factor, norm)[0] < 1 / condition):
            return None
        return lapack.dtrtri(factor, overwrite_c=True)[0]


class Direct(Spectral):
    """Leaves what is ill-conditioned to the spectrum."""

    _left_out: Floats | None = None

    @property
    def _rows(self) -> Rows:
        assert isinstance(self.problem.source, Rows)
        return self.problem.source

    @property
    def weight(self) -> float:
        return float(self._rows.row_weights.sum())

    def solve(self, lambdas: Floats) -> Solved:
        problem, (n, p) = self.problem, self._rows.shape
        is_by_rows = p > NEARLY_SQUARE * n
        self._spread = spread = self._rows.spread(self.workers) if is_by_rows else self._sums[0].spread()
        space = RowSpace.of(problem, self._rows, problem.scales(spread)[0], problem.usable(spread)[0])
        fits = (self._by_rows if is_by_rows else self._by_columns)(space, lambdas)
        return super().solve(lambdas) if fits is None else Solved(fits)

    def _by_rows(self, space: RowSpace, lam: Floats) -> Fits | None:
        """α = (Z̃Z̃ᵀ + λI)⁻¹y gives u = Z̃ᵀα. Primal less dual is ‖y − Z̃u − λα‖²."""
        if (root := inverse_root(*space.kernel(self.workers), lam[0], self.workers)) is None:
            return None
        duals = space.project(space.project(space.target) @ root @ root.T)
        coordinates = space.held_coordinates(duals)
        misfits = space.misfits(coordinates)
        free = np.vecdot(space.free_left, space.free_left)
        slack = lam * np.einsum("ij,ij->i", root, root) - free  # 1 − leverage
        self._left_out = (lam * duals / (np.where(slack > 1e-8 * free, slack, np.nan) * space.root_weights)).T
        gap = np.square(misfits - lam * duals).sum() / (space.null[0] or 1)
        return space.fits(lam, coordinates, misfits, len(slack) - slack.sum(), gap)

    def _by_columns(self, space: RowSpace, lam: Floats) -> Fits | None:
        """For a quadratic, gᵀH⁻¹g is the gap at the best dual point."""
        raw = (self._sums[0] if self.problem.intercept else self._sums[0].about_zero()).gram[0]
        gram = raw[1:, 1:] * space.held_scales
        gram *= space.held_scales[:, None]
        largest, overlap = gram.diagonal().max(), space.free_basis @ raw[:, 1:] * space.held_scales
        gram -= overlap.T @ overlap
        if (root := inverse_root(gram, largest, lam[0], self.workers)) is None:
            return None
        coordinates = space.held_coordinates(space.project(space.target)) @ root @ root.T
        misfits = space.misfits(coordinates)
        gap = np.square((space.held_coordinates(misfits) - lam * coordinates) @ root).sum() / (space.null[0] or 1)
        return space.fits(lam, coordinates, misfits, len(overlap) + len(root) - lam * np.vdot(root.T, root.T), gap)

    def left_out_residuals(self, lambdas: Floats) -> Floats:
        return super().left_out_residuals(lambdas) if self._left_out is None else self._left_out
