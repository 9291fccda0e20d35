"""Squared error where the Gram matrices fit: one pass over the rows serves every fold and every λ."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from shrinkwise.arrays import Floats, Mask
from shrinkwise.designs.sums import Scatter
from shrinkwise.kernels.certificate import HIGH, LOW, squared_error_gaps
from shrinkwise.kernels.hessians import Gram
from shrinkwise.problem.problem import Omega, Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.lanes.descent import Goal
from shrinkwise.solvers.lanes.lane_path import LanePath
from shrinkwise.solvers.lanes.lane_solver import LaneSolver
from shrinkwise.solvers.lanes.leverage import Moving
from shrinkwise.solvers.lanes.quadratic import Quadratic
from shrinkwise.solvers.lanes.refits import Refit
from shrinkwise.solvers.lanes.tables import Layout, Tables
from shrinkwise.solvers.solver import Coefs, Fits, Solved

SOON_FACTORED = 100  # terms, which the active set takes in sooner than LAPACK is called
INDEPENDENT = 1e-6  # the least share of a column outside the span of those before it


@dataclass
class _Lane:
    layout: Layout
    quadratic: Quadratic
    w: Floats


class GramPath(LaneSolver):
    def __init__(self, problem: Problem, workers: Workers) -> None:
        super().__init__(problem, workers)
        sums, self._tests = problem.source.scatters(workers)
        y_spread = sums.y_spread()
        self.tables = Tables(problem, sums.spread(), y_spread.sd[:, 0])
        self._sums = sums if problem.intercept else sums.about_zero()
        self.weights, self.y_origin = sums.weight, float(self._sums.y_origin[0])
        self._nulls = (sums.weight * y_spread.sd[:, 0] ** 2 if problem.intercept else self._sums.squares[:, 0]) / 2
        self._cross = np.ascontiguousarray(self._sums.cross[..., 0])
        layouts = [self.tables.layout(lane) for lane in range(len(self.weights))]
        self._lanes = [_Lane(layout, Quadratic(workers), layout.resting()) for layout in layouts]

    def test_sums(self) -> Scatter:
        return self._tests

    @property
    def hessian_rows(self) -> int:
        return 0

    def hessian(self, moving: Moving) -> Floats:
        return self._sums.gram[0].take(moving.layout.columns, axis=0).take(moving.layout.columns, axis=1)

    def _minimize(self, at: int, lane: _Lane, strengths: Floats) -> tuple[Floats, Floats]:
        """The solutions over all terms, and their decrements."""
        gram, layout = self._sums.gram[at], lane.layout
        g = (self._cross[at] - gram @ lane.w[layout.order])[layout.terms]
        goal = Goal(self._nulls[at], self.tol, self._nulls[at])
        return lane.quadratic.minimize(Gram(gram), layout.terms, layout, strengths, lane.w, g, goal)

    def null_gradient(self) -> Floats:
        layout = self._lanes[0].layout
        if self.problem.bounds is None and self.problem.omega.weights.all():
            gram, cross = self._sums.gram[0, 0], self._cross[0]
            self._lanes[0].w = w = layout.resting()
            w[0] = cross[0] / gram[0] * self.problem.intercept
            return (cross - w[0] * gram)[None, 1:]
        lane = _Lane(layout.restricted(layout.is_free), Quadratic(self.workers), layout.resting())
        self._minimize(0, lane, np.ones(1))
        self._lanes[0].w = lane.w  # from here no weight strays off zero at λ_max
        return (self._cross[0] - self._sums.gram[0] @ lane.w[layout.order])[None, 1:]

    def refit(self, wanted: list[Refit]) -> list[LanePath | None]:
        def one(at: int, movable: Mask, start: Floats) -> LanePath | None:
            lane = self._lanes[at]
            layout = lane.layout.restricted(lane.layout.by_slot(movable))
            return self._follow_lane(at, _Lane(layout, lane.quadratic, layout.by_slot(start).copy()), np.zeros(1))

        return self.workers.map(lambda refit: one(*refit), wanted, 4 * self._sums.gram.size)

    def resume(self, strength: Floats, start: Floats) -> LanePath:
        lane = self._lanes[0]
        lane.w = lane.layout.by_slot(start)
        return self._follow_lane(0, lane, strength)

    def needs_polish(self, fit: Fits) -> bool:
        return fit.lambdas[0] > 0 and super().needs_polish(fit)

    def follow(self, strengths: Floats) -> list[LanePath]:
        size = len(self._cross[0])
        flops = len(self._lanes) * size**2 * (20 * len(strengths) + size)
        return self.workers.map(
            lambda at: self._follow_lane(at, self._lanes[at], strengths), range(len(self._lanes)), flops
        )

    def paths(self, lambdas: Floats) -> list[LanePath]:
        """At λ = 0 independent columns have one answer, which needs no path to it."""
        size, lanes = len(self._cross[0]), range(len(self._lanes))
        if lambdas[-1] or self.problem.bounds is not None or (size < SOON_FACTORED and self.tables.groups is None):
            return super().paths(lambdas)
        ends = list(filter(None, self.workers.map(self._least_squares, lanes, len(lanes) * size**3)))
        if len(ends) < len(lanes):
            return super().paths(lambdas)
        return list(map(LanePath.join, zip(super().paths(lambdas[:-1]), ends, strict=True))) if lambdas[0] else ends

    def _least_squares(self, at: int) -> LanePath | None:
        layout = self._lanes[at].layout
        terms, w = layout.terms[layout.movable], np.zeros((1, len(layout.terms)))
        gram, cross = self._sums.gram[at].take(terms, axis=0).take(terms, axis=1), self._cross[at, terms]
        factor, failed = lapack.dpotrf(gram.T)
        if failed or not len(terms) or (factor.diagonal() ** 2 < INDEPENDENT * gram.diagonal()).any():
            return None
        solution = lapack.dpotrs(factor, cross)[0]
        step = lapack.dpotrs(factor, lack := cross - gram @ solution)[0]
        w[0, layout.movable] = solution
        return self._certified(at, layout, np.zeros(1), w, np.abs([step @ lack / 2]))

    def _follow_lane(self, at: int, lane: _Lane, strengths: Floats) -> LanePath:
        return self._certified(at, lane.layout, strengths, *self._minimize(at, lane, strengths))

    def _certified(self, at: int, layout: Layout, strengths: Floats, by_slot: Floats, gaps: Floats) -> LanePath:
        """`gaps` come as the decrements."""
        null, cross = self._nulls[at], self._cross[at]
        w = np.ascontiguousarray(by_slot[:, layout.order])
        # The certificate starts afresh from the Gram matrix, and not from the gradient that the solver carried.
        g = cross - w @ self._sums.gram[at]
        losses = np.maximum(self._sums.squares[at, 0] - np.vecdot(w, g + cross), 0) / 2
        g = g if isinstance(layout.order, slice) else g.take(layout.terms, axis=1)
        squared_error_gaps(layout.table, layout.starts, strengths, by_slot, g, losses, np.sqrt(2 * null), gaps)
        self.workers.tick(len(strengths))
        return LanePath(np.arange(len(cross)), w[:, None], losses, gaps / (null or 1))

    def solve(self, lambdas: Floats) -> Solved:
        solved = super().solve(lambdas)
        if lambdas[-1] == 0 and self.problem.bounds is None and self._sums[:1].root() is None:
            solved = self._with_exact_least_squares(solved)
        return solved

    def _with_exact_least_squares(self, solved: Solved) -> Solved:
        """At λ = 0 nothing tames an ill-conditioned Gram matrix, so the rows themselves are factored."""
        from shrinkwise.solvers.ridge.spectral import Spectral

        omega, fits = self.problem.omega, solved.fits
        plain = Omega("separable", np.where(np.isinf(omega.weights), np.inf, 1.0))
        spectral = Spectral(replace(self.problem, omega=plain), self.workers)
        whole = spectral.spectrum.fits(np.zeros(1))
        dependent = whole.dof[0, 0] < (self.tables.all[0, LOW] < self.tables.all[0, HIGH]).sum()
        if dependent and whole.e_in[0, 0] > fits.e_in[-1, 0] - 1e-9 * self._nulls[0] / self.weight:
            return solved  # the path's end is as good, and of least Ω
        exact = spectral.solve(np.zeros(1))
        last = replace(exact.fits, omega=self.omega_of(exact.fits.coefs)[:, None])
        folds = [Coefs.join([ours[:-1], theirs], 0) for ours, theirs in zip(solved.folds, exact.folds, strict=True)]
        return Solved(Fits.join([fits[:-1], last], 0), folds, solved.fold_gap, exact.test_sums)
