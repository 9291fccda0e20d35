"""Weight decay for a sparse design whose two sides are both dear to factor.

The systems (Z̃ᵀZ̃ + λI)u = Z̃ᵀy share one Krylov space, so conjugate gradients on the smallest λ carry all the others
along for two products with Z in each step.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.linalg.blas import daxpy

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Design, spans
from shrinkwise.solvers.ridge.spectral import Spectral, span_of
from shrinkwise.solvers.ridge.spectrum import Spectrum
from shrinkwise.solvers.ridge.wide import RowSpace
from shrinkwise.solvers.solver import Coefs, Solved, Solver, Span
from shrinkwise.solvers.trace import ESTIMATE_NOTE, LARGEST_EXACT, hat_traces, ritz_values

MOST_STEPS = 20_000
ONE_SOLVE_GAP = 1e-18  # the weights are then good to nine digits


class _StalledError(Exception):
    """A factorization would be sooner."""


class Conjugate(Solver):
    _has_stalled = False

    def _space(self, lane: int) -> tuple[RowSpace, Floats]:
        assert isinstance(self.problem.source, Rows)
        rows = self.problem.source.lane(lane)
        spread = rows.spread(self.workers)
        return RowSpace.of(
            self.problem, rows, self.problem.scales(spread)[0], self.problem.usable(spread)[0]
        ), spread.sd[0]

    @cached_property
    def _whole(self) -> tuple[RowSpace, Floats]:
        return self._space(0)

    def _dof(self, lambdas: Floats) -> Floats:
        space = self._whole[0]
        product, side = space.smaller_gram

        def times(vectors: Floats) -> Floats:
            self.workers.tick()
            return product(vectors)

        held = hat_traces(times, side, lambdas)
        return np.minimum(space.free_left.shape[1] + held, len(space.root_weights))

    @property
    def weight(self) -> float:
        return float(np.square(self._whole[0].root_weights).sum())

    @property
    def sds(self) -> Floats:
        return self._whole[1]

    def span(self) -> Span:
        nodes = ritz_values(*self._whole[0].smaller_gram)
        return span_of(np.clip(nodes, 1e-2 * np.median(nodes), None))

    def solve(self, lambdas: Floats) -> Solved:
        space = self._whole[0]
        jobs: list[Callable[[], Any]] = [lambda: self._coordinates(space, lambdas), lambda: self._dof(lambdas)]
        try:
            (coordinates, gaps), dof = self.workers.map(lambda job: job(), jobs)
        except _StalledError:
            self._has_stalled = True
            return Solved(self._whole_spectrum.fits(lambdas), self._folds(lambdas))
        self.notes.append(ESTIMATE_NOTE)
        return Solved(space.fits(lambdas, coordinates, space.misfits(coordinates), dof, gaps), self._folds(lambdas))

    def _spectrum(self, lane: int) -> Spectrum:
        assert isinstance(self.problem.source, Rows)
        return Spectral(self.problem.on(self.problem.source.lane(lane)), self.workers).spectrum

    @cached_property
    def _whole_spectrum(self) -> Spectrum:
        return self._spectrum(0)

    def _folds(self, lambdas: Floats) -> Iterator[Coefs]:
        def fit(lane: int) -> Coefs:
            space = self._space(lane)[0]
            try:
                return space.coefs(self._coordinates(space, lambdas)[0])
            except _StalledError:
                return self._spectrum(lane).coefs(lambdas)

        for span in spans(self.problem.source.fold_count, self.workers.threads):
            yield from self.workers.map(fit, range(span.start + 1, span.stop + 1))

    def _patience(self, design: Design, count: int) -> float:
        """The steps for this many λ that cost as much as an eigendecomposition, where one fits."""
        side, step = min(design.shape), 30 * design.stored + 15 * count * design.shape[1] + 1e6
        return 0 if self._has_stalled else max(side**3 / step, 300) if side <= LARGEST_EXACT else np.inf

    def _coordinates(self, space: RowSpace, lambdas: Floats) -> tuple[Floats, Floats]:
        """u (λ, terms) and its gaps."""
        null = float(space.null[0]) or 1.0
        misfit = space.project(space.target)
        residual = space.held_coordinates(misfit)
        solutions, directions = np.zeros((len(lambdas), residual.shape[1])), np.repeat(residual, len(lambdas), axis=0)
        direction, size = residual.copy(), float(np.vdot(residual, residual))
        shifts, gaps = lambdas - lambdas[-1], np.zeros(len(lambdas))
        # System i's residual is zeta[i] times the seed's.
        zeta, zeta_before = np.ones(len(lambdas)), np.ones(len(lambdas))
        step_before, growth = 1.0, 0.0
        enough = min(1e-3 * self.problem.tol, ONE_SOLVE_GAP if self.problem.is_one_solve else 1)
        diagonal, beside, least = [], [], 0.0
        live, patience = np.arange(len(lambdas) if size else 0), self._patience(space.design, len(lambdas))
        self.workers.progress.stage("Conjugate gradients")
        for count in range(MOST_STEPS):
            if not len(live):
                break
            if count >= patience:
                raise _StalledError
            fitted = space.fitted(direction)
            step = size / (np.vdot(fitted, fitted) + lambdas[-1] * np.vdot(direction, direction))
            residual -= step * (space.held_coordinates(fitted) + lambdas[-1] * direction)
            now, before = zeta[live], zeta_before[live]
            ratio = (
                before
                * step_before
                / (step * growth * (before - now) + before * step_before * (1 + shifts[live] * step))
            )
            zeta_before[live], zeta[live] = now, now * ratio
            diagonal.append(1 / step + growth / step_before)
            new_size = float(np.vdot(residual, residual))
            step_before, growth, size = step, new_size / size, new_size
            beside.append(np.sqrt(growth) / step)
            direction = residual + growth * direction
            for system, change in zip(live, ratio, strict=True):
                daxpy(directions[system], solutions[system], a=step * change)
                directions[system] *= growth * change**2
                daxpy(residual[0], directions[system], a=zeta[system])
            # The gap is at most ‖gradient‖²/λ. At λ = 0 the least Ritz value stands in for the least curvature.
            if lambdas[-1] == 0 and count % 10 == 0:
                least = eigh_tridiagonal(diagonal, beside[:-1], eigvals_only=True, select="i", select_range=(0, 0))[0]
            gaps[live] = zeta[live] ** 2 * size / np.where(lambdas > 0, lambdas, max(least / 100, 1e-300))[live] / null
            live = live[gaps[live] > enough]
            self.workers.tick()
        return solutions, gaps
