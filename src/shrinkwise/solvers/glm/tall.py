"""Classes and counts where each pass may read every column: all lanes move in step, and share their Hessians."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers, keep_freed_memory
from shrinkwise.solvers import passes
from shrinkwise.solvers.choice import LARGEST_HESSIAN
from shrinkwise.solvers.glm import separation
from shrinkwise.solvers.glm.newton import (
    FINAL_DECREMENT,
    PATH_DECREMENT,
    SEPARATION_DECREMENT,
    Newton,
    Point,
    Run,
    Solution,
    run_in_step,
)
from shrinkwise.solvers.glm.null_model import NullModel
from shrinkwise.solvers.glm.steppers import Curvatures, MatrixStepper
from shrinkwise.solvers.lanes.lane_solver import LanePath, LaneSolver
from shrinkwise.solvers.lanes.tables import NO_GROUPS, Layout, Tables


class TallNewton(LaneSolver):
    stride = 0.3
    is_fold = False  # a fold may be separable where the whole is not, and is then fitted as far as `tol` asks

    def __init__(self, problem: Problem, workers: Workers) -> None:
        super().__init__(problem, workers)
        keep_freed_memory()
        spread = problem.source.spread(workers)
        self.null = null = NullModel.of(problem, workers)
        self.tables, self.weights = Tables(problem, spread, np.ones(1), null.variance), spread.weight
        self._is_matrix_free = problem.is_smooth and problem.source.shape[1] * self.tables.outputs > LARGEST_HESSIAN
        self._curvatures = Curvatures(problem, workers)
        self._layouts = [self.tables.layout(at) for at in range(len(self.weights))]
        self._newtons = [self._newton(at) for at in range(len(self.weights))]
        self._w = [self._start(at) for at in range(len(self.weights))]

    def _newton(self, at: int) -> Newton:
        null = self.null.loss_per_weight * float(self.weights[at])
        if self._is_matrix_free:
            from shrinkwise.solvers.glm.matrix_free import MatrixFreeStepper

            return Newton(MatrixFreeStepper(at, self.problem, self.workers), null, is_fold=at > 0)
        stepper = MatrixStepper(at, null, self.problem, self.tables, self._curvatures, self.workers)
        return Newton(stepper, null, is_fold=at > 0, foresee=stepper.foresee if stepper.learns else None)

    def _start(self, at: int) -> Floats:
        w = self._layouts[at].resting()
        w[: self.tables.outputs] = self.null.intercepts[at]
        return w

    def _run(self, lanes: list[int], runs: list[Run]) -> list[list[Solution]]:
        places, size = np.array(lanes), len(self._layouts[0].terms)
        step_flops = 20 * size**2 if size > 250 else 0
        return run_in_step(runs, lambda going, weights: self._points(places[going], weights), self.workers, step_flops)

    def _points(self, lanes: Indices, weights: list[Floats]) -> list[Point]:
        layout = self._layouts[0]
        totals, g = passes.gradients(self.problem, layout.by_column(np.array(weights)), lanes, self.workers)
        return list(map(Point, *totals.T.tolist(), layout.by_slot(g)))

    def _unpenalized(self, layout: Layout) -> Solution | None:
        """Lane 0's fit with no penalty on these slots, or None if it has no finite optimum."""
        run = self._newton(0).path(layout, np.zeros(1), self._start(0), np.inf, SEPARATION_DECREMENT, exact=True)
        [[fit]] = self._run([0], [run])
        return fit if self.is_fold or (fit.gap <= 1e3 * SEPARATION_DECREMENT and not self._separates(0, fit)) else None

    def _separates(self, at: int, fit: Solution) -> bool:
        weights, step = self._layouts[0].by_column(np.array([fit.w, fit.stepped - fit.w]))
        return separation.separates(self.problem, weights, step, at, self.workers)

    @cached_property
    def _free_fit(self) -> Solution:
        layout = self._layouts[0]
        if (
            not (self.problem.omega.weights == 0).any()
            and self.problem.bounds is None
            and not self.problem.source.has_offset
        ):
            [point] = self._points(np.zeros(1, int), [self._start(0)])
            return Solution(self._start(0), point, 0.0, self._start(0), point.loss)
        layout = layout.restricted(layout.is_free)
        if (fit := self._unpenalized(layout)) is None:
            raise separation.refuse_free_terms(self.problem)
        [[fit]] = self._run([0], [self._newton(0).path(layout, np.zeros(1), fit.w, np.inf, FINAL_DECREMENT)])
        self._w[0] = fit.w
        return fit

    def null_gradient(self) -> Floats:
        return self._layouts[0].by_column(self._free_fit.point.g)[:, 1:]

    @cached_property
    def _plain_fit(self) -> Solution | None:
        layout = self._layouts[0]
        return None if self._is_matrix_free else self._unpenalized(replace(layout, starts=NO_GROUPS))

    def why_not_zero(self) -> str | None:
        if self._is_matrix_free:
            return separation.doubt(self.problem)
        return separation.reason(self.problem) if self._plain_fit is None else super().why_not_zero()

    def has_optimum_at_zero(self) -> bool:
        return self._plain_fit is not None

    def follow(self, strengths: Floats) -> list[LanePath]:
        _ = self._free_fit
        tol, lanes = self.problem.tol, list(range(len(self.weights)))

        def run(at: int) -> Run:
            solutions: list[Solution] = []
            for part, exact in ((strengths[strengths > 0], False), (strengths[strengths == 0], at == 0)):
                start = solutions[-1].w if solutions else self._w[at]
                solutions += yield from self._newtons[at].path(
                    self._layouts[at], part, start, tol, PATH_DECREMENT * tol, exact
                )
            self._w[at] = solutions[-1].w
            return solutions

        return list(map(self._lane_path, self._run(lanes, [run(at) for at in lanes])))

    def _lane_path(self, solutions: list[Solution]) -> LanePath:
        weights = self._layouts[0].by_column(np.array([solution.answer for solution in solutions]))
        losses, gaps = np.array([(solution.point.loss, solution.gap) for solution in solutions]).T
        return LanePath(np.arange(weights.shape[-1]), np.ascontiguousarray(weights), losses, gaps)

    def resume(self, strength: Floats, start: Floats) -> LanePath:
        layout, newton = self._layouts[0], self._newton(0)
        run = newton.path(layout, strength, layout.by_slot(start), self.problem.tol, FINAL_DECREMENT)
        return self._lane_path(self._run([0], [run])[0])

    def refit(self, at: int, movable: Mask, start: Floats) -> LanePath | None:
        layout = self._layouts[at]
        run = self._newtons[at].path(
            layout.restricted(layout.by_slot(movable)), np.zeros(1), layout.by_slot(start), np.inf, SEPARATION_DECREMENT
        )
        [[fit]] = self._run([at], [run])
        if self._separates(at, fit):
            return None
        return self._lane_path([fit])
