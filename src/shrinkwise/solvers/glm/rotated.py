"""A quadratic penalty on classes or counts, in the coordinates of the weight decay spectrum.

There the penalty is plain weight decay, whatever its matrix, and there are no more columns than rows.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Dense, spans
from shrinkwise.problem.families.gaussian import Gaussian
from shrinkwise.problem.problem import Omega, Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.glm.tall import TallNewton
from shrinkwise.solvers.ridge.spectral import Spectral, span_of
from shrinkwise.solvers.solver import Coefs, Fits, Scorer, Solved, Solver, Span


class _Lane:
    def __init__(self, problem: Problem, lane: int, workers: Workers) -> None:
        assert isinstance(problem.source, Rows)
        rows, skip = problem.source.lane(lane), int(problem.intercept)
        # Only the design's factors are wanted. A target that the design cannot fit keeps them on the quick route.
        probe = replace(rows, y=np.cos(np.arange(len(rows.y)) ** 2.0)[:, None], offset=None)
        spectral = Spectral(replace(problem, source=probe, family=Gaussian()), workers)
        self.spectrum = spectrum = spectral.spectrum
        self.sds = spectral.sds
        free, left = spectrum.row_bases(probe)
        self._free_count = len(free) - skip
        self._stretch = np.append(np.ones(self._free_count), np.sqrt(spectrum.squares))
        columns = np.vstack([free[skip:], left]).T * self._stretch / np.sqrt(rows.row_weights)[:, None]
        omega = Omega("separable", 1.0 * (np.arange(columns.shape[1]) >= self._free_count))
        source = Rows(Dense(columns), rows.y, rows.weights, rows.offset)
        self.solver = TallNewton(
            replace(problem, source=source, omega=omega, standardized=np.zeros(columns.shape[1], bool)), workers
        )
        self.solver.is_fold = lane > 0

    def lift(self, coefs: Coefs) -> Coefs:
        spectrum, values = self.spectrum, coefs.over(np.arange(len(self._stretch)))
        flat = values.reshape(-1, values.shape[-1])
        parts = flat[:, 1:] * self._stretch
        free = np.pad(parts[:, : self._free_count], ((0, 0), (spectrum.free_rank - self._free_count, 0)))
        weights = spectrum.weights(free, parts[:, self._free_count :])
        weights[:, 0] += flat[:, 0]
        return Coefs.about(
            spectrum.origin, 0.0, np.arange(len(spectrum.origin)), weights.reshape(*values.shape[:2], -1)
        )


class Rotated(Solver):
    def __init__(self, problem: Problem, workers: Workers) -> None:
        super().__init__(problem, workers)
        self._solutions: dict[float, Fits] = {}

    @cached_property
    def _whole(self) -> _Lane:
        return _Lane(self.problem, 0, self.workers)

    @property
    def weight(self) -> float:
        return self._whole.spectrum.weight

    @property
    def sds(self) -> Floats:
        return self._whole.sds

    def span(self) -> Span:
        span = span_of(self._whole.spectrum.squares * self._whole.solver.null.variance / 2)
        return replace(span, low=span.low / 10)

    def why_not_zero(self) -> str | None:
        return self._whole.solver.why_not_zero()

    def has_optimum_at_zero(self) -> bool:
        return self._whole.solver.has_optimum_at_zero()

    def _lifted(self, fits: Fits) -> Fits:
        self._solutions |= {lam: fits[[row]] for row, lam in enumerate(fits.lambdas.tolist())}
        return replace(fits, coefs=self._whole.lift(fits.coefs))

    def _rotated(self, fits: Fits) -> Fits:
        return Fits.join([self._solutions[lam] for lam in fits.lambdas.tolist()], 0)

    def solve(self, lambdas: Floats) -> Solved:
        def fit(at: int) -> Coefs:
            lane = _Lane(self.problem, at, self.workers)
            return lane.lift(lane.solver.solve(lambdas).fits.coefs)

        source = self.problem.source
        turns = spans(source.fold_count, self.workers.threads)
        folds = (
            coefs
            for turn in turns
            for coefs in self.workers.map(fit, range(turn.start + 1, turn.stop + 1), min(source.shape) ** 3)
        )
        return Solved(self._lifted(self._whole.solver.solve(lambdas).fits), folds)

    def polished(self, fit: Fits) -> Fits:
        return self._lifted(self._whole.solver.polished(self._rotated(fit)))

    def dof(self, fits: Fits) -> Floats:
        return self._whole.solver.dof(self._rotated(fits))

    def dof_flops(self, fits: Fits) -> float:
        return self._whole.solver.dof_flops(self._rotated(fits))

    def leave_one_out(self, fits: Fits, score: Scorer) -> Any:
        return self._whole.solver.leave_one_out(self._rotated(fits), score)
