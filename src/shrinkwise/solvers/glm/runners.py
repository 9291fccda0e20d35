"""The two ways in which the lanes of a tall problem take their Newton steps: in step, or compiled and apart."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import shares
from shrinkwise.kernels.hessians import Gram
from shrinkwise.kernels.newton_path import Solutions
from shrinkwise.kernels.newton_rules import FINAL_DECREMENT, Search
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers, keep_freed_memory
from shrinkwise.solvers import passes
from shrinkwise.solvers.choice import LARGEST_HESSIAN, has_cheap_hessians, is_tall
from shrinkwise.solvers.glm.newton import InMemory, Newton, Point, Run, Stepper, Task, run_in_step
from shrinkwise.solvers.glm.steppers import Curvatures, MatrixStepper
from shrinkwise.solvers.lanes.columns import columns_of
from shrinkwise.solvers.lanes.quadratic import Quadratic
from shrinkwise.solvers.lanes.tables import Layout, Tables

DEAR_PASS = 1e6  # entries, from which one pass for several weights costs far less than one for each
DEAR_POLISH = 15  # a Hessian gives more digits than secants do, so it polishes unless it costs this many steps
FEW_SMOOTH_WEIGHTS = 100  # weight decay takes a new factor at each strength, at which LAPACK soon wins


class Walker:
    """One lane on its way along the path."""

    def __init__(self, runner: "Runner", at: int, null: float) -> None:
        self._runner, self.at, self._null = runner, at, null
        self.newton, self._crawls = self._new_newton(), False
        self._layout: Layout | None = None

    def _new_newton(self) -> Newton:
        return Newton(Search(self._null, is_fold=self.at > 0), self._runner.slots)

    @cached_property
    def _by_hessian(self) -> MatrixStepper:
        runner = self._runner
        return MatrixStepper(self.at, runner.problem, runner.tables, runner.curvatures, runner.workers)

    def secant_stepper(self, fallback: Stepper | None) -> Stepper:
        from shrinkwise.solvers.glm.quasi_newton import QuasiNewtonStepper

        runner = self._runner
        return QuasiNewtonStepper(self.at, runner.problem, runner.workers, fallback, runner.secant_steps)

    @cached_property
    def _by_secants(self) -> Stepper:
        return self.secant_stepper(None if self._runner.is_matrix_free else self._by_hessian)

    def in_step(self, task: Task) -> Run:
        runner, (n, p) = self._runner, self._runner.problem.source.shape
        is_unpenalized = not task.strengths[0] and np.count_nonzero(task.layout.movable) <= LARGEST_HESSIAN
        is_cheap_polish = task.decrement_tol <= FINAL_DECREMENT and runner.dearness < DEAR_POLISH
        if runner.secant_steps and not is_unpenalized and (runner.is_matrix_free or not is_cheap_polish):
            return self.newton.path(task, self._by_secants)
        stepper, task = self._by_hessian, task._replace(may_defer=self.at == 0 and n * p > DEAR_PASS)
        return self.newton.path(task, stepper, stepper.step_from if stepper.learns else None)

    @cached_property
    def _in_memory(self) -> InMemory:
        runner, rows = self._runner, self._runner.problem.source
        assert isinstance(rows, Rows)
        self.newton.search.patience = min(0.03 + runner.slots / 500, 0.2)  # a Hessian costs about slots/4 steps
        return InMemory(
            passes.observed(runner.problem, rows),
            rows.offset_by_output.ravel(),
            rows.weights_in(self.at),
            runner.columns.hessian(*np.empty((2, *rows.y_by_output.shape))),
            Gram(np.empty((runner.slots, runner.slots))),
            np.arange(runner.slots),
            Quadratic(runner.workers),
        )

    def apart(self, task: Task) -> Solutions | None:
        """None from the first time on that the lane needs Python's loop."""
        if self._crawls:
            return None
        if not task.strengths[0] or task.layout is not self._layout:
            self._in_memory.quadratic.forget()  # its factors may hold a ridge, or another layout's units
        self._layout = task.layout
        solutions = self.newton.compiled(task, self._in_memory, keeps_residuals=False)
        # Under weight decay, Python's loop has a factorization that copes with a worse condition.
        if solutions is None or (self._runner.problem.is_smooth and not solutions.gaps.max() <= task.tol):
            self._crawls, self.newton = True, self._new_newton()
            return None
        return solutions


class Runner:
    def __init__(self, problem: Problem, tables: Tables, workers: Workers) -> None:
        keep_freed_memory()
        self.problem, self.tables, self.workers = problem, tables, workers
        self.curvatures, source = Curvatures(problem, workers), problem.source
        self.slots = (1 + source.shape[1]) * tables.outputs
        self.is_matrix_free = problem.is_smooth and self.slots - tables.outputs > LARGEST_HESSIAN
        self._entries = source.design.stored + source.shape[0] if isinstance(source, Rows) else np.inf
        self._is_small = has_cheap_hessians(problem) and not (problem.is_smooth and self.slots > FEW_SMOOTH_WEIGHTS)
        if self._is_small:
            assert isinstance(source, Rows)
            design = passes.design_for(problem, source)
            self.columns = columns_of(
                design if tables.groups is None else design.columns(tables.layout(0).columns[1:] - 1)
            )
            self.columns.places(np.arange(1 + source.shape[1]))

    @property
    def dearness(self) -> float:
        """A Hessian and its factor, in steps without them. Matrix products run about eight times as fast as those."""
        n, entries = self.problem.source.shape[0], self._entries * self.tables.outputs
        return (entries**2 / n + self.slots**3 / 3) / (8 * (4 * entries + 20 * n + 40 * self.slots + 4e5))

    @cached_property
    def secant_steps(self) -> float:
        """How many steps with no Hessian a strength may take, before Hessians are the cheaper way."""
        problem = self.problem
        if self.is_matrix_free:
            return np.inf
        if not problem.is_smooth or self._is_small or self._entries == np.inf:
            return 0
        if is_tall(problem) and not problem.omega.weights.all():  # a Hessian certifies free terms far sooner
            return 0
        if problem.is_one_solve:
            return 12 + 2 * self.dearness
        return max(self.dearness / 4, 3) if self.dearness > 4 else 0

    def soon_falls_below(self, loss: float, walker: Walker, layout: Layout, start: Floats) -> bool:
        """Whether secant steps with no penalty get there for the price of a few Hessians."""
        if self.dearness < DEAR_POLISH or loss <= 0:
            return False
        run = walker.newton.path(Task(layout, np.zeros(1), start, 0.0, 0.0), walker.secant_stepper(None))
        wanted = next(run)
        with suppress(StopIteration), np.errstate(all="ignore"):
            for _ in range(int(4 * self.dearness)):
                self.workers.tick()
                [point] = self._points(layout, np.zeros(1, int), wanted)
                if point.loss < loss:
                    return True
                wanted = run.send([point])
        return False

    def run(self, walkers: Sequence[Walker], tasks: Sequence[Task]) -> list[Solutions]:
        pairs = list(zip(walkers, tasks, strict=True))
        found: list[Solutions | None] = [None] * len(pairs)
        # At λ = 0 weight decay must end at the least Ω, which the active set does not seek.
        if self._is_small and not (self.problem.is_smooth and not tasks[0].strengths[0]):
            flops = 8 * self._entries * len(tasks) * len(tasks[0].strengths)
            found = self.workers.map(lambda pair: pair[0].apart(pair[1]), pairs, flops)
        left = [pair for pair, solutions in zip(pairs, found, strict=True) if solutions is None]
        # Lanes that share no Hessian need not wait for each other.
        teams = shares(len(left), self.workers.threads if self.is_matrix_free and self._entries < np.inf else 1)
        in_step = chain.from_iterable(self.workers.map(self._in_step, [left[team] for team in teams]))
        return [solutions or next(in_step) for solutions in found]

    def _in_step(self, pairs: list[tuple[Walker, Task]]) -> list[Solutions]:
        lanes, runs = np.array([walker.at for walker, _ in pairs]), [walker.in_step(task) for walker, task in pairs]
        return run_in_step(runs, lambda asking, w: self._points(pairs[0][1].layout, lanes[asking], w), self.workers)

    def _points(self, layout: Layout, lanes: Indices, weights: list[Floats]) -> list[Point]:
        totals, g = passes.gradients(self.problem, layout.by_column(np.array(weights)), lanes, self.workers)
        return list(map(Point, *totals.T.tolist(), layout.by_slot(g)))
