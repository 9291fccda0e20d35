"""Classes and counts on a working set. A Hessian here is only a weight for each row."""

from collections.abc import Sequence

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.glm import separation
from shrinkwise.solvers.glm.newton import (
    FINAL_DECREMENT,
    PATH_DECREMENT,
    SEPARATION_DECREMENT,
    Newton,
    Point,
    Solution,
    Step,
    run_in_step,
    step_goal,
)
from shrinkwise.solvers.glm.null_model import NullModel
from shrinkwise.solvers.lanes.tables import Layout
from shrinkwise.solvers.lanes.working_set import Attempt, Lane, WorkingSet
from shrinkwise.solvers.passes import row_terms


class ColumnStepper:
    def __init__(self, lane: Lane, problem: Problem, null: float) -> None:
        self._lane, self._problem, self._null = lane, problem, null
        self.patience, self._curvature, self.is_fresh = 0.05, 1.0, False

    def step(self, layout: Layout, strength: float, w: Floats, point: Point, refresh: bool, tol: float) -> Step:
        lane = self._lane
        self.is_fresh = refresh or not lane.quadratic.has_factor
        if self.is_fresh:
            mean = point.rows[1]
            lane.curve((self._problem.family.variance(mean) + 1e-16) * lane.row_weights, mean)
            self._curvature = point.curvature
        scale = point.curvature_over(self._curvature)
        goal = step_goal(self._null / scale, tol, point.loss / scale)
        w, decrement = lane.quadratic.step(lane.hessian, lane.terms, layout, strength / scale, w, point.g / scale, goal)
        return w, decrement * scale


class WideNewton(WorkingSet):
    def __init__(self, problem: Problem, workers: Workers) -> None:
        self._null = NullModel.of(problem, workers)
        super().__init__(problem, workers, self._null.variance)
        self._newtons: dict[int, Newton] = {}

    def lane(self, at: int) -> Lane:
        lane = super().lane(at)
        if at not in self._newtons:
            null = self._null.loss_per_weight * float(self.weights[at])
            self._newtons[at] = Newton(ColumnStepper(lane, self.problem, null), null, is_fold=at > 0)
            lane.w[: self.tables.outputs] = self._null.intercepts[at]
            lane.curve(*np.ones((2, *self.rows.y_by_output.shape)))
        return lane

    def moved(self, lane: Lane, slots: Indices) -> None:
        self._newtons[lane.at].history.renumber(slots, lane.layout.resting())

    def rewind(self, lane: Lane, weights: Floats) -> None:
        super().rewind(lane, weights)
        self._newtons[lane.at].history.clear()

    def _run(
        self, lanes: Sequence[Lane], batches: Sequence[Floats], decrement_tol: float, exact: bool = False
    ) -> list[list[Solution]]:
        rows, family = self.rows, self.problem.family
        row_weights = rows.lane_weights[[lane.at for lane in lanes]]

        def evaluate(going: list[int], weights: list[Floats]) -> list[Point]:
            eta = np.concatenate([lanes[at].predictors(w[None]) for at, w in zip(going, weights, strict=True)])
            if rows.offset is not None:
                eta += rows.offset.T
            with np.errstate(over="ignore", invalid="ignore"):
                totals, residuals, means = row_terms(family, rows.y_by_output, eta, row_weights[going])
            gradients = [lanes[at].gradient(residual) for at, residual in zip(going, residuals, strict=True)]
            return list(map(Point, *totals.T.tolist(), gradients, zip(residuals, means, strict=True)))

        runs = [
            self._newtons[lane.at].path(lane.layout, batch, lane.w, self.problem.tol, decrement_tol, exact)
            for lane, batch in zip(lanes, batches, strict=True)
        ]
        return run_in_step(runs, evaluate, self.workers)

    def attempt(self, lanes: Sequence[Lane], batches: Sequence[Floats]) -> list[Attempt]:
        is_final = not batches[0].any() or (self.polishing and len(lanes[0].w) < 2000)
        decrement_tol, attempts = FINAL_DECREMENT if is_final else PATH_DECREMENT * self.problem.tol, []
        for lane, solutions in zip(lanes, self._run(lanes, batches, decrement_tol), strict=True):
            lane.w = solutions[-1].w
            columns = zip(*((s.answer, s.point.rows[0], s.point.loss, s.gap) for s in solutions), strict=True)
            attempts.append(Attempt(*map(np.array, columns)))
        return attempts

    def has_finite_fit(self, lane: Lane) -> bool:
        [[fit]] = self._run([lane], [np.zeros(1)], SEPARATION_DECREMENT, exact=True)
        weights, step = both = np.zeros((2, self.tables.outputs, len(lane.always)))
        both[..., np.sort(lane.layout.columns)] = lane.layout.by_column(np.array([fit.w, fit.stepped - fit.w]))
        lane.w = fit.w
        return not separation.separates(self.problem, weights, step, lane.at, self.workers)

    def why_not_zero(self) -> str:
        return separation.doubt(self.problem)

    def has_optimum_at_zero(self) -> bool:
        return False
