"""The weight decay solver: it takes the cheapest factorization that keeps the digits."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import spans
from shrinkwise.designs.sums import Scatter
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.ridge.leave_one_out import leave_one_out, left_out_residuals
from shrinkwise.solvers.ridge.spectrum import Spectrum
from shrinkwise.solvers.ridge.tall import from_gram, from_root
from shrinkwise.solvers.ridge.wide import from_kernel
from shrinkwise.solvers.solver import Coefs, Fits, Scorer, Solved, Solver, Span

# Below this many operations a QR costs no time that anyone sees, so it is taken for the last few digits too.
CHEAP_QR = 3e7
GRAM_BYTES = 2**30
FEW_TERMS = 100  # whose SVD costs too little to avoid


def span_of(squares: Floats) -> Span:
    """From where the strongest direction keeps 1% of its weight to where the weakest loses 1%."""
    high, low = (squares.max(), squares.min()) if len(squares) else (1.0, 1.0)
    return Span(1e2 * high, 1e-2 * low, 1e8 * high, 1e-8 * low)


class Spectral(Solver):
    takes_many_targets, pays_for_small_lambdas = True, False

    def __init__(self, problem: Problem, workers: Workers, fixed_scales: Floats | None = None) -> None:
        super().__init__(problem, workers)
        self._fixed_scales = fixed_scales
        n, p = problem.source.shape
        rows, self._wide_lanes = problem.source, np.zeros(1 + problem.source.fold_count, bool)
        if isinstance(rows, Rows) and problem.omega.matrix is None and (n < p or (rows.folds and p > FEW_TERMS)):
            self._wide_lanes = np.count_nonzero(rows.multiplicities, axis=1) < p
        self._is_wide = bool(self._wide_lanes[0])
        self._gram_is_accurate = not self._wide_lanes.any()

    @staticmethod
    def folds_at_once(problem: Problem) -> int:
        n, p = problem.source.shape
        return n if n < p else max(GRAM_BYTES // (16 * (p + 1) ** 2), 1)

    @cached_property
    def _sums(self) -> tuple[Scatter, Scatter]:
        return self.problem.source.scatters(self.workers)

    @cached_property
    def spectrum(self) -> Spectrum:
        return self.lane_spectrum(0)

    def lane_spectrum(self, lane: int) -> Spectrum:
        problem, source, workers = self.problem, self.problem.source, self.workers
        if is_wide := self._wide_lanes[lane]:
            assert isinstance(source, Rows)
            rows = source.lane(lane)
            spread = rows.spread(workers)
        else:
            sums = self._sums[0][lane : lane + 1]
            spread = sums.spread()
        if lane == 0:
            self._spread = spread
        scales = problem.scales(spread)[0] if self._fixed_scales is None else self._fixed_scales
        usable = problem.usable(spread)[0]
        if is_wide:
            return from_kernel(problem, rows, scales, usable, workers) or from_root(
                problem, rows.root(0, workers), scales, usable, workers
            )
        spectrum = from_gram(problem, sums, scales, lambda weights: self._image_norms(lane, weights), workers)
        cheap = source.shape[0] * source.shape[1] ** 2 < CHEAP_QR
        if spectrum and not (cheap and (spectrum.noise > 1e-13 or (spectrum.rest < 1e-3 * spectrum.null).any())):
            return spectrum
        self._gram_is_accurate = False
        root = (None if cheap else sums.root()) or source.root(lane, workers)
        return from_root(problem, root, scales, usable, workers)

    def _image_norms(self, lane: int, weights: Floats) -> Floats:
        return self.problem.source.image_norms(lane, weights, self.problem.intercept, self.workers)

    @property
    def weight(self) -> float:
        return self.spectrum.weight

    @property
    def sds(self) -> Floats:
        return self._spread.sd[0]

    def span(self) -> Span:
        return span_of(self.spectrum.squares)

    def target(self, target: int) -> Solver:
        if self.problem.targets == 1:
            return self
        solver = copy.copy(self)
        solver.spectrum = self.spectrum.only_target(target)
        return solver

    def solve(self, lambdas: Floats) -> Solved:
        spectrum, terms = self.spectrum, self.problem.source.shape[1]
        with self.workers.blas(2 * len(lambdas) * spectrum.projections.size * terms):
            fits = spectrum.fits(lambdas)
        if not self.problem.source.fold_count:
            return Solved(fits)
        if self._is_wide:
            return Solved(fits, self._folds(lambdas))
        folds = list(self._folds(lambdas))
        return Solved(fits, folds, test_sums=self._sums[1] if self._gram_is_accurate else None)

    def _folds(self, lambdas: Floats) -> Iterator[Coefs]:
        """A few folds at a time, since each holds a weight for every term and λ."""
        source, workers = self.problem.source, self.workers

        def fit(lane: int) -> Coefs:
            return self.lane_spectrum(lane).coefs(lambdas)

        for span in spans(source.fold_count, 1 if self._is_wide else workers.threads):
            yield from workers.map(fit, range(span.start + 1, span.stop + 1), 10 * min(source.shape) ** 3)
            workers.progress.stage("Fitting folds", source.fold_count)
            workers.tick(span.stop)

    def left_out_residuals(self, lambdas: Floats) -> Floats:
        assert isinstance(self.problem.source, Rows)
        return left_out_residuals(self.spectrum, self.problem.source, lambdas)

    def leave_one_out(self, fits: Fits, score: Scorer) -> Any:
        def refit(position: int) -> Coefs:
            others = self.problem.on(self.problem.source.without(position))
            return Spectral(others, self.workers, self.spectrum.scales).spectrum.coefs(fits.lambdas)

        return leave_one_out(self.spectrum, self.problem.source, fits.lambdas, score, refit, self.workers)
