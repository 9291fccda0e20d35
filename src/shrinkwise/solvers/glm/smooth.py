"""Newton steps under weight decay, where no weight has a corner: one linear system for each."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from shrinkwise.arrays import Floats, Mask
from shrinkwise.kernels.certificate import HIGH, L2, LOW
from shrinkwise.runtime.workers import Workers

KEPT_FROM = 250  # weights. From here a factor serves the strengths within a factor of REACH, as a preconditioner.
REACH = 3.0


class Factored(NamedTuple):
    """The Cholesky factor of a Hessian plus diag(`ridge`), on the `movable` slots."""

    upper: Floats
    strength: float
    ridge: Floats
    movable: Mask


class SmoothQuadratic:
    def __init__(self, hessian: Floats, latest: list[Factored], table: Floats, workers: Workers) -> None:
        """`latest` holds the last factor that any lane has made of this Hessian."""
        self._hessian, self._latest, self._workers = hessian, latest, workers
        self._movable = table[LOW] < table[HIGH]
        self._l2 = table[L2] * self._movable
        self._factored: Factored | None = None

    def step(self, strength: float, w: Floats, g: Floats) -> tuple[Floats, float]:
        """The minimizer of the model with gradient `g` at `w`, and the Newton decrement."""
        self._factored = factored = self._factored_near(strength)
        ridge = strength * self._l2
        lack, shift = (g - ridge * w) * self._movable, ridge - factored.ridge
        step = self._solve(lack) if (np.abs(shift) <= 0.05 * ridge).all() else self._solve_shifted(lack, shift)
        return w + step, float(step @ lack) / 2

    def _factored_near(self, strength: float) -> Factored:
        is_kept, own = len(self._l2) >= KEPT_FROM, self._factored
        reach = REACH if is_kept else 1 + len(self._l2) / 5000
        if own and own.strength / reach <= strength <= own.strength * reach:
            return own
        for other in self._latest if is_kept and strength else []:
            ridge = strength * self._l2
            is_close = (other.ridge / reach <= ridge) & (ridge <= other.ridge * reach)
            if (is_close & (other.movable == self._movable)).all():
                return other._replace(strength=float(other.ridge.sum() / (self._l2.sum() or 1)))
        # A Hessian that has served one strength is likely to serve the next smaller ones.
        self._latest[:] = [self._factorize(strength / reach**0.7 if is_kept else strength)]
        return self._latest[0]

    def _factorize(self, strength: float) -> Factored:
        movable, l2, diagonal = self._movable, self._l2, self._hessian.diagonal()
        system = self._hessian.copy() if movable.all() else self._hessian * np.outer(movable, movable)
        # A trace of the penalty makes steps in a null space those of least Ω.
        held = (l2 > 0) & (diagonal > 0)
        trace = 1e-10 * (diagonal[held] / l2[held]).min() if held.any() else 0
        system.flat[:: len(l2) + 1] += max(strength, trace) * l2 + 1e-13 * diagonal + ~movable + 1e-300
        with self._workers.blas(len(l2) ** 3 / 3):
            return Factored(_cholesky(system), strength, strength * l2, movable)

    def _solve(self, side: Floats) -> Floats:
        assert self._factored is not None
        upper = self._factored.upper
        return blas.dtrsv(upper, blas.dtrsv(upper, side, trans=1), overwrite_x=True)

    def _solve_shifted(self, side: Floats, shift: Floats) -> Floats:
        """(A + diag(shift))⁻¹·side for the factored A, by conjugate gradients. A·direction is known with no product."""
        answer, residual = np.zeros(len(side)), side
        direction, image = self._solve(side), side
        first = size = residual @ direction
        for _ in range(10):
            if not size > 1e-3 * first:
                break
            product = image + shift * direction
            length = size / (direction @ product)
            answer, residual = answer + length * direction, residual - length * product
            solved, before = self._solve(residual), size
            size = residual @ solved
            direction, image = solved + size / before * direction, residual + size / before * image
        return answer


def _cholesky(system: Floats) -> Floats:
    """Upper and in Fortran order. Rounding can make a singular Hessian indefinite, which a larger diagonal mends."""
    for lift in (0, 1e-11, 1e-8, 1e-4):
        system.flat[:: len(system) + 1] *= 1 + lift
        try:
            return np.linalg.cholesky(system).T
        except np.linalg.LinAlgError:
            continue
    return np.diag(np.sqrt(np.abs(system).sum(axis=0)))
