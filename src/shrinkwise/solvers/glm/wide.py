"""Classes and counts on a working set. A Hessian here is only a weight for each row."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.newton_path import Solutions
from shrinkwise.kernels.newton_rules import (
    FINAL_DECREMENT,
    LEAST_VARIANCE,
    PATH_DECREMENT,
    SEPARATION_DECREMENT,
    Search,
    hessian_scale,
)
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers import passes
from shrinkwise.solvers.choice import FEW_WEIGHTS, fits_a_hessian
from shrinkwise.solvers.glm import separation
from shrinkwise.solvers.glm.newton import InMemory, Newton, Point, Step, Task, empty_history, run_in_step, step_goal
from shrinkwise.solvers.glm.null_model import NullModel
from shrinkwise.solvers.lanes.lane import Lane
from shrinkwise.solvers.lanes.lane_path import LanePath
from shrinkwise.solvers.lanes.refits import Refit
from shrinkwise.solvers.lanes.tables import Layout
from shrinkwise.solvers.lanes.working_set import Attempt, WorkingSet

if TYPE_CHECKING:
    from shrinkwise.solvers.glm.tall import TallNewton

CROWDED = 0.3  # of all weights, from which one matrix product gives their Hessian sooner


class ColumnStepper:
    def __init__(self, lane: Lane, problem: Problem) -> None:
        self._lane, self._problem = lane, problem

    def step(self, layout: Layout, search: Search, w: Floats, point: Point) -> Step:
        lane = self._lane
        search.is_fresh = search.refresh or not lane.quadratic.has_factor
        if search.is_fresh:
            lane.curve((self._problem.family.variance(point.mean) + LEAST_VARIANCE) * lane.row_weights, point.mean)
            search.trace = point.curvature
        scale = hessian_scale(search, point.curvature)
        strength, goal = search.strength / scale, step_goal(search, scale)
        w, decrement = lane.quadratic.step(lane.hessian, lane.terms, layout, strength, w, point.g / scale, goal)
        return w, decrement * scale


class WideNewton(WorkingSet):
    few_sparse_rows = 500  # each new Hessian costs a new factor
    passes_per_solution = 10
    _successor: "TallNewton | None" = None

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self._null = NullModel.of(problem, workers)
        super().__init__(problem, workers, self._null.variance)
        self._observed, self._offset = passes.observed(problem, self.rows), self.rows.offset_by_output
        self._newtons: dict[Lane, Newton] = {}

    def new_lane(self, at: int) -> Lane:
        lane, null = super().new_lane(at), self._null.loss_per_weight * float(self.weights[at])
        self._newtons[lane] = Newton(Search(null, is_fold=at > 0), len(lane.w))
        lane.w[: self.tables.outputs] = self._null.intercepts[at]
        lane.curve(*np.ones((2, *self._offset.shape)))
        return lane

    def moved(self, lane: Lane, slots: Indices) -> None:
        self._newtons[lane].renumber(slots, lane.layout.resting())

    def rewind(self, lane: Lane, weights: Floats) -> None:
        super().rewind(lane, weights)
        self._newtons[lane].history = empty_history(len(weights))

    def _run(self, lane: Lane, strengths: Floats, decrement_tol: float, exact: bool = False) -> Solutions:
        always, maybe = (lane.quadratic.descends(lane.hessian, lane.layout, active) for active in (0, len(lane.w)))
        exact |= always and not len(lane.layout.starts)  # a descent by single weights has no factor to keep
        task = Task(lane.layout, strengths, lane.w, max(self.path_tol, lane.least_tol), decrement_tol, exact)
        newton = self._newtons[lane]
        if always or not (maybe or self.tables.groups is not None):
            parts = lane.row_weights, lane.hessian, lane.hessian, lane.terms, lane.quadratic
            if fits := newton.compiled(task, InMemory(self._observed, self._offset.ravel(), *parts), True):
                return fits
        places = np.array([lane.at])

        def evaluate(_: list[int], weights: list[Floats]) -> list[Point]:
            residuals = lane.predictors(np.array(weights)) + self._offset
            means = np.empty_like(residuals)
            [(loss, pearson, trace)] = passes.row_totals(self.problem, self.rows, places, residuals, means).tolist()
            return [Point(loss, pearson, trace, lane.gradients(residuals)[0], residuals[0], means[0])]

        return run_in_step([newton.path(task, ColumnStepper(lane, self.problem))], evaluate, self.workers)[0]

    def attempt(self, lane: Lane, strengths: Floats) -> Attempt:
        is_final = not strengths.any() or (self.polishing and len(lane.w) < 2000)
        fits = self._run(
            lane, strengths, FINAL_DECREMENT if is_final else PATH_DECREMENT * max(self.path_tol, lane.least_tol)
        )
        lane.w = fits.w
        return Attempt(fits.weights, fits.residuals.reshape(-1, *self._offset.shape), fits.losses, fits.gaps)

    def has_finite_fit(self, lane: Lane) -> bool:
        fit = self._run(lane, np.zeros(1), SEPARATION_DECREMENT, exact=True)
        weights, step = lane.over_all_terms(np.array([fit.w, fit.stepped - fit.w]))
        lane.w = fit.w
        return not separation.separates(self.problem, weights, step, lane.at, self.workers)

    @cached_property
    def _on_every_column(self) -> "TallNewton | None":
        """For small λ, where no working set is much smaller than the design."""
        from shrinkwise.solvers.glm.tall import TallNewton

        return TallNewton(self.problem, self.workers) if fits_a_hessian(self.problem) else None

    def why_not_zero(self) -> str | None:
        return self._on_every_column.why_not_zero() if self._on_every_column else separation.doubt(self.problem)

    def has_optimum_at_zero(self) -> bool:
        return self._on_every_column is not None and self._on_every_column.has_optimum_at_zero()

    def follow(self, strengths: Floats) -> list[LanePath]:
        """Hessians of every column take over for good at λ = 0, or once many dense columns are active."""
        if not fits_a_hessian(self.problem):
            return super().follow(strengths)
        parts, slots = [], len(self.lanes[0].always) * self.tables.outputs
        crowd = slots + 1 if self.rows.design.is_sparse else max(CROWDED * slots, FEW_WEIGHTS)
        while len(strengths) and not self._successor:
            count = np.count_nonzero(strengths[: self.batch if crowd < slots else None])
            if count and np.count_nonzero(self.lanes[0].w) < crowd:
                parts.append(super().follow(strengths[:count]))
                strengths = strengths[count:]
            else:
                self._successor = self._on_every_column
                assert self._successor
                self._successor.start_from([lane.over_all_terms(lane.w) for lane in self.lanes])
        if len(strengths) and self._successor:
            self._successor.is_on_the_way = self.is_on_the_way
            parts.append(self._successor.follow(strengths))
        return list(map(LanePath.join, zip(*parts, strict=True)))

    def resume(self, strength: Floats, start: Floats) -> LanePath:
        return self._successor.resume(strength, start) if self._successor else super().resume(strength, start)

    def refit(self, wanted: list[Refit]) -> list[LanePath | None]:
        return self._on_every_column.refit(wanted) if self._on_every_column else super().refit(wanted)
