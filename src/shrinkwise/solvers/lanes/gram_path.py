"""Squared error where the Gram matrices fit: one pass over the rows serves every fold and every λ."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.sums import Scatter
from shrinkwise.kernels.certificate import HIGH, LOW, squared_error_gaps
from shrinkwise.kernels.hessians import Gram
from shrinkwise.problem.problem import Omega, Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.lanes.lane_solver import LanePath, LaneSolver
from shrinkwise.solvers.lanes.leverage import Moving
from shrinkwise.solvers.lanes.quadratic import Quadratic
from shrinkwise.solvers.lanes.tables import Layout, Tables
from shrinkwise.solvers.solver import Coefs, Fits, Solved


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
        return self._sums.gram[0][np.ix_(moving.layout.columns, moving.layout.columns)]

    def _minimize(self, at: int, lane: _Lane, strengths: Floats) -> tuple[Floats, Floats]:
        """The solutions over all terms, and their decrements."""
        gram, terms = self._sums.gram[at], lane.layout.terms
        g = self._cross[at, terms] - (lane.w @ gram[terms] if len(lane.layout.starts) else gram @ lane.w)[terms]
        return lane.quadratic.minimize(
            Gram(gram), terms, lane.layout, strengths, lane.w, g, self._nulls[at], self.problem.tol
        )

    def null_gradient(self) -> Floats:
        layout = self._lanes[0].layout
        w = np.zeros(len(layout.terms))
        w[layout.terms] = self._minimize(
            0, _Lane(layout.restricted(layout.is_free), Quadratic(self.workers), layout.resting()), np.ones(1)
        )[0][0]
        return (self._cross[0] - self._sums.gram[0] @ w)[None, 1:]

    def follow(self, strengths: Floats) -> list[LanePath]:
        size = len(self._cross[0])
        flops = len(self._lanes) * size**2 * (20 * len(strengths) + size)
        return self.workers.map(
            lambda at: self._follow_lane(at, self._lanes[at], strengths), range(len(self._lanes)), flops
        )

    def _follow_lane(self, at: int, lane: _Lane, strengths: Floats) -> LanePath:
        layout, null, cross = lane.layout, self._nulls[at], self._cross[at]
        by_slot, decrements = self._minimize(at, lane, strengths)
        w = by_slot[:, np.argsort(layout.terms)] if len(layout.starts) else by_slot
        # The certificate starts afresh from the Gram matrix, and not from the gradient that the solver carried.
        g = cross - w @ self._sums.gram[at]
        losses = np.maximum(self._sums.squares[at, 0] - np.vecdot(w, g + cross), 0) / 2
        g = g.take(layout.terms, axis=1) if len(layout.starts) else g
        gaps = squared_error_gaps(layout.table, layout.starts, strengths, by_slot, g, losses, np.sqrt(2 * null))
        self.workers.tick(len(strengths))
        return LanePath(np.arange(len(cross)), w[:, None], losses, (gaps + decrements) / (null or 1))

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
        exact = Spectral(replace(self.problem, omega=plain), self.workers).solve(np.zeros(1))
        dependent = exact.fits.dof[0, 0] < (self.tables.all[0, LOW] < self.tables.all[0, HIGH]).sum()
        if dependent and exact.fits.e_in[0, 0] > fits.e_in[-1, 0] - 1e-9 * self._nulls[0] / self.weight:
            return solved  # the path's end is as good, and of least Ω
        coefs = exact.fits.coefs
        size = omega.value(coefs.values[..., 1:] * self.scales, coefs.columns, self.tables.y_scales[0])
        last = replace(exact.fits, omega=size[:, None])
        folds = [Coefs.join([ours[:-1], theirs], 0) for ours, theirs in zip(solved.folds, exact.folds, strict=True)]
        return Solved(Fits.join([fits[:-1], last], 0), folds, solved.fold_gap, exact.test_sums)
