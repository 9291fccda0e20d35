"""Newton steps under weight decay, where no weight has a corner: one linear system for each."""

import numpy as np
from scipy.linalg import blas

from shrinkwise.arrays import Floats
from shrinkwise.kernels.certificate import HIGH, L2, LOW
from shrinkwise.runtime.workers import Workers

KEPT_FROM = 250  # weights. From here a factor serves the strengths within a factor of REACH, as a preconditioner.
REACH = 3.0


class SmoothQuadratic:
    def __init__(self, hessian: Floats, table: Floats, workers: Workers) -> None:
        self._hessian, self._workers = hessian, workers
        self._movable = table[LOW] < table[HIGH]
        self._l2 = table[L2] * self._movable
        self._made_for = -1.0

    def step(self, strength: float, w: Floats, g: Floats) -> tuple[Floats, float]:
        """The minimizer of the model with gradient `g` at `w`, and the Newton decrement."""
        reach = REACH if len(w) >= KEPT_FROM else 1 + len(w) / 5000
        if not self._made_for / reach <= strength <= self._made_for * reach:
            # A Hessian that has served one strength is likely to serve the next smaller ones.
            self._factorize(strength / reach**0.9 if self._made_for > strength and reach == REACH else strength)
        lack = (g - strength * self._l2 * w) * self._movable
        is_near = abs(strength - self._made_for) <= 0.05 * strength
        step = self._solve(lack) if is_near else self._solve_shifted(lack, (strength - self._made_for) * self._l2)
        return w + step, float(step @ lack) / 2

    def _factorize(self, strength: float) -> None:
        movable, l2, diagonal = self._movable, self._l2, self._hessian.diagonal()
        system = self._hessian.copy() if movable.all() else self._hessian * np.outer(movable, movable)
        # A trace of the penalty makes steps in a null space those of least Ω.
        held = (l2 > 0) & (diagonal > 0)
        trace = 1e-10 * (diagonal[held] / l2[held]).min() if held.any() else 0
        system.flat[:: len(l2) + 1] += max(strength, trace) * l2 + 1e-13 * diagonal + ~movable + 1e-300
        with self._workers.blas(len(l2) ** 3 / 3):
            self._factor, self._made_for = _cholesky(system), strength

    def _solve(self, side: Floats) -> Floats:
        return blas.dtrsv(self._factor, blas.dtrsv(self._factor, side, trans=1), overwrite_x=True)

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
