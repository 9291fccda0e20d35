"""Squared error on a working set."""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.kernels.certificate import L1, L2, squared_error_gaps
from shrinkwise.kernels.hessians import Hessian
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.choice import fits_a_gram
from shrinkwise.solvers.lanes.columns import GatheredColumns
from shrinkwise.solvers.lanes.descent import Goal
from shrinkwise.solvers.lanes.lane import Lane
from shrinkwise.solvers.lanes.working_set import Attempt, WorkingSet


class WideSquares(WorkingSet):
    def __init__(self, problem: Problem, workers: Workers) -> None:
        super().__init__(problem, workers)
        mean, sd = self.y_spread.mean[:, 0], self.y_spread.sd[:, 0]
        self.y_origin = float(mean[0] if sd[0] else self.rows.response[0, 0]) * problem.intercept
        self._y = self.rows.response.T - self.y_origin
        self._nulls = self.weights * (sd**2 + (not problem.intercept) * mean**2) / 2

    def _hessian(self, lane: Lane) -> Hessian:
        """Where a Gram matrix of every column would fit, one of the working set does."""
        if isinstance(self.columns, GatheredColumns) and self.problem.least_lambda and fits_a_gram(self.problem):
            return self.columns.gram(self.rows.weights, self.workers)
        return lane.hessian

    def has_rough_folds(self) -> bool:
        return self.tables.groups is not None

    def attempt(self, lane: Lane, strengths: Floats) -> Attempt:
        null, misfit = self._nulls[lane.at], self._y - lane.predictors(lane.w[None])
        residual = misfit * lane.row_weights
        # No solution of the batch has a loss above the present objective at its first strength, or above the null loss.
        table, sizes = lane.layout.table, np.abs(lane.w)
        objective = np.vdot(misfit, residual) / 2 + strengths[0] * sizes.dot(table[L1] + table[L2] * sizes)
        goal, g = Goal(null, max(self.tol, lane.least_tol), min(float(objective), null)), lane.gradients(residual)[0]
        weights, decrements = lane.quadratic.minimize(
            self._hessian(lane), lane.terms, lane.layout, strengths, lane.w, g, goal
        )
        misfits = self._y - lane.predictors(weights)
        residuals = misfits * lane.row_weights
        return Attempt(weights, residuals, np.vecdot(misfits, residuals)[:, 0] / 2, decrements / (null or 1))

    def complete_gaps(self, lane: Lane, attempt: Attempt, gradients: Floats | None, strengths: Floats) -> Floats:
        if lane.quadratic.descent.is_rough:
            return attempt.gaps
        layout, null = lane.layout, self._nulls[lane.at]
        g = lane.gradients(attempt.residuals) if gradients is None else gradients[:, 0].take(layout.columns - 1, axis=1)
        g[:, 0] = attempt.residuals[:, 0].sum(axis=1)
        gaps = np.zeros(len(strengths))
        squared_error_gaps(
            layout.table, layout.starts, strengths, attempt.weights, g, attempt.losses, np.sqrt(2 * null), gaps
        )
        return attempt.gaps + gaps / (null or 1)
