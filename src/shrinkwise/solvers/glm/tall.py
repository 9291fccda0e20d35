"""Classes and counts where each pass may read every column."""

from functools import cached_property

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.kernels.newton_path import Solutions
from shrinkwise.kernels.newton_rules import FINAL_DECREMENT, PATH_DECREMENT, SEPARATION_DECREMENT
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.choice import is_tall
from shrinkwise.solvers.glm import separation
from shrinkwise.solvers.glm.newton import Task
from shrinkwise.solvers.glm.null_model import NullModel
from shrinkwise.solvers.glm.runners import Runner, Walker
from shrinkwise.solvers.glm.steppers import FEW_TERMS
from shrinkwise.solvers.lanes.lane_path import LanePath
from shrinkwise.solvers.lanes.lane_solver import LaneSolver
from shrinkwise.solvers.lanes.refits import Refit
from shrinkwise.solvers.lanes.tables import Layout, Tables

WELL_CONDITIONED = 20


class TallNewton(LaneSolver):
    stride = 0.3
    is_fold = False  # a fold may be separable where the whole is not, and is then fitted as far as `tol` asks

    def __init__(self, problem: Problem, workers: Workers) -> None:
        super().__init__(problem, workers)
        has_few_weights = problem.source.shape[1] * problem.source.outputs <= FEW_TERMS
        if problem.is_one_solve and (problem.is_smooth or has_few_weights):
            self.stride = 0.0  # no Hessian is made smaller by finding the active terms on the way
        spread = problem.source.spread(workers)
        self.null = null = NullModel.of(problem, workers)
        self.tables, self.weights = Tables(problem, spread, np.ones(1), null.variance), spread.weight
        self._runner = Runner(problem, self.tables, workers)
        self._layouts = [self.tables.layout(at) for at in range(len(self.weights))]
        self._walkers = [self._walker(at) for at in range(len(self.weights))]
        self._w = [self._start(at) for at in range(len(self.weights))]

    def _walker(self, at: int) -> Walker:
        return Walker(self._runner, at, self.null.loss_per_weight * float(self.weights[at]))

    def _start(self, at: int) -> Floats:
        w = self._layouts[at].resting()
        w[: self.tables.outputs] = self.null.intercepts[at]
        return w

    def expects_few_steps(self) -> bool:
        """At the problem's least λ. The loss's curvature over the penalty's is here its mean over the rows' span."""
        ratio = self._stiffness.sum() / self.problem.source.shape[0] / self.problem.least_lambda
        return bool(ratio < WELL_CONDITIONED and self.problem.omega.weights.all())

    def start_from(self, weights: list[Floats]) -> None:
        """Each lane's, as (outputs, 1 + terms)."""
        self.null_gradient()  # which may move lane 0
        self._w = [layout.by_slot(w) for layout, w in zip(self._layouts, weights, strict=True)]

    def _plain_task(self, layout: Layout, start: Floats, exact: bool) -> Task:
        return Task(layout, np.zeros(1), start, np.inf, SEPARATION_DECREMENT, exact, low_enough=self._separating_loss)

    @cached_property
    def _separating_loss(self) -> float:
        return -np.inf if self.is_fold else separation.separating_loss(self.problem)

    def _is_finite(self, at: int, fit: Solutions) -> bool:
        if fit.losses[0] < self._separating_loss or not fit.gaps[0] <= 1e3 * SEPARATION_DECREMENT:
            return False
        weights, step = self._layouts[at].by_column(np.array([fit.w, fit.stepped - fit.w]))
        is_settled = separation.cannot_move_a_row(self.problem, self.tables.all[at], step)
        return is_settled or not separation.separates(self.problem, weights, step, at, self.workers)

    def _unpenalized(self, layout: Layout) -> Solutions | None:
        """Lane 0's fit with no penalty on these slots, or None if it has no finite optimum."""
        if self._runner.soon_falls_below(self._separating_loss, self._walker(0), layout, self._start(0)):
            return None
        [fit] = self._runner.run([self._walker(0)], [self._plain_task(layout, self._start(0), exact=True)])
        return fit if self.is_fold or self._is_finite(0, fit) else None

    @property
    def _starts_at_null(self) -> bool:
        problem = self.problem
        return bool(problem.omega.weights.all()) and problem.bounds is None and not problem.source.has_offset

    @cached_property
    def _free_gradient(self) -> Floats:
        problem, layout = self.problem, self._layouts[0]
        if self._starts_at_null:
            return self.null.gradient(problem, self.workers)
        layout = layout.restricted(layout.is_free)
        if (fit := self._unpenalized(layout)) is None:
            raise separation.refuse_free_terms(problem)
        [fit] = self._runner.run([self._walker(0)], [Task(layout, np.zeros(1), fit.w, np.inf, FINAL_DECREMENT)])
        self._w[0] = fit.w
        return layout.by_column(fit.g)[:, 1:]

    def null_gradient(self) -> Floats:
        return self._free_gradient

    @property
    def _is_beyond_testing(self) -> bool:
        """Whether the Hessians that would show an optimum at λ = 0 are out of reach, or dwarf the fit."""
        return self._runner.is_matrix_free or not is_tall(self.problem)

    @cached_property
    def _plain_fit(self) -> Solutions | None:
        layout = self._layouts[0]
        layout = layout if self.problem.is_smooth else layout.restricted(layout.movable)
        return None if self._is_beyond_testing else self._unpenalized(layout)

    def why_not_zero(self) -> str | None:
        if self._is_beyond_testing:
            return separation.doubt(self.problem)
        return separation.reason(self.problem) if self._plain_fit is None else super().why_not_zero()

    def has_optimum_at_zero(self) -> bool:
        return self._plain_fit is not None

    def follow(self, strengths: Floats) -> list[LanePath]:
        if not self._starts_at_null:
            _ = self._free_gradient
        tol, parts = self.path_tol, []
        for part in filter(len, (strengths[strengths > 0], strengths[strengths == 0])):
            tasks = [
                Task(layout, part, w, tol, PATH_DECREMENT * tol, exact=at == 0 and not part[0])
                for at, (layout, w) in enumerate(zip(self._layouts, self._w, strict=True))
            ]
            parts.append(self._runner.run(self._walkers, tasks))
            self._w = [solutions.w for solutions in parts[-1]]
        return [self._lane_path(*lane) for lane in zip(*parts, strict=True)]

    def _lane_path(self, *parts: Solutions) -> LanePath:
        weights, losses, gaps = map(np.concatenate, zip(*(part[:3] for part in parts), strict=True))
        weights = np.ascontiguousarray(self._layouts[0].by_column(weights))
        return LanePath(np.arange(weights.shape[-1]), weights, losses, gaps)

    def resume(self, strength: Floats, start: Floats) -> LanePath:
        layout, walker = self._layouts[0], self._walkers[0] if self.problem.is_one_solve else self._walker(0)
        task = Task(layout, strength, layout.by_slot(start), self.problem.tol, FINAL_DECREMENT)
        return self._lane_path(*self._runner.run([walker], [task]))

    def refit(self, wanted: list[Refit]) -> list[LanePath | None]:
        tasks = []
        for at, movable, start in wanted:
            layout = self._layouts[at]
            tasks.append(self._plain_task(layout.restricted(layout.by_slot(movable)), layout.by_slot(start), False))
        fits = zip(wanted, self._runner.run([self._walkers[refit.at] for refit in wanted], tasks), strict=True)
        return [self._lane_path(fit) if self._is_finite(refit.at, fit) else None for refit, fit in fits]
