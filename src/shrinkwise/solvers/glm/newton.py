"""The Newton loop of one lane, along the path.

It is a generator: it yields the weights at which it wants the loss and the gradient, and is sent them. Whoever drives
several lanes can so serve them all from one pass over the data.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.certificate import HIGH, L1, LOW, certify
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.lanes.lane_solver import POLISHED_GAP
from shrinkwise.solvers.lanes.tables import Layout

MOST_STEPS = 300
# Decrements, over the null loss: along a path (times tol), for the model that is returned, and to tell separation.
PATH_DECREMENT, FINAL_DECREMENT, SEPARATION_DECREMENT = 1e-3, 1e-20, 1e-10
Step = tuple[Floats, float]


class Point(NamedTuple):
    loss: float
    pearson: float  # an upper bound on the loss's conjugate near the residual; see `kernels.certificate`
    g: Floats  # minus the gradient
    rows: Any = None  # what the stepper and the caller want to know of the rows here


class Stepper(Protocol):
    @property
    def patience(self) -> float:
        """A Hessian is kept while each step is at most this share of the one before."""

    def step(self, layout: Layout, strength: float, w: Floats, point: Point, refresh: bool, tol: float) -> Step:
        """The minimizer of the quadratic model at `w`, to within a gap of `tol`, and the Newton decrement."""


class Solution(NamedTuple):
    w: Floats
    point: Point
    gap: float  # over the null loss
    step: Floats  # the Newton step that was not taken


@dataclass
class Newton:
    stepper: Stepper
    null: float  # the null model's loss
    # The last solutions (strength, weights), each improved by the step that was not taken.
    history: list[tuple[float, Floats]] = field(default_factory=list)
    refresh: bool = True

    def renumber(self, slots: Indices, resting: Floats) -> None:
        for at, (strength, old) in enumerate(self.history):
            new = resting.copy()
            new[slots[slots >= 0]] = old[slots >= 0]
            self.history[at] = strength, new

    def path(
        self, layout: Layout, strengths: Floats, w: Floats, tol: float, decrement_tol: float, exact: bool = False
    ) -> Generator[Floats, Point, list[Solution]]:
        """`exact` takes a new Hessian at each step, as a decrement needs where it is the only certificate."""
        solutions: list[Solution] = []
        for strength in strengths.tolist():
            guess, ceiling = self._guess(layout, strength), np.inf
            if solutions:
                ceiling = self._certify(layout, strength, w, solutions[-1].point)[0]
            solution = yield from self._solve(layout, strength, w, guess, ceiling, tol, decrement_tol, exact)
            solutions.append(solution)
            w = solution.w
            self.history = [*self.history[-2:], (strength, w + solution.step)] if strength > 0 else []
        return solutions

    def _certify(self, layout: Layout, strength: float, w: Floats, point: Point) -> tuple[float, float]:
        return certify(layout.table, layout.starts, strength, w, point.g, point.loss, point.pearson, self.null**0.5)

    def _guess(self, layout: Layout, strength: float) -> Floats | None:
        """Extrapolate in log λ: by a parabola while the active set stays the same, else by a line."""
        if len(self.history) < 2 or not 0 < strength < self.history[-1][0] < self.history[-2][0]:
            return None
        (before, w_before), (last, w_last) = self.history[-2:]
        ahead, behind = np.log(last / strength), np.log(before / last)
        if ahead > 2 * behind:
            return None
        slope = (w_last - w_before) / behind
        first, w_first = self.history[0]
        if first > before and np.count_nonzero(w_first) == np.count_nonzero(w_last):
            further = np.log(first / before)
            slope += (slope - (w_before - w_first) / further) * ((ahead + behind) / (behind + further))
        guess = w_last + ahead * slope
        guess[(guess * w_last <= 0) & (layout.table[L1] > 0)] = 0
        return np.minimum(np.maximum(guess, layout.table[LOW], out=guess), layout.table[HIGH], out=guess)

    def _solve(
        self,
        layout: Layout,
        strength: float,
        base: Floats,
        guess: Floats | None,
        ceiling: float,
        tol: float,
        decrement_tol: float,
        exact: bool,
    ) -> Generator[Floats, Point, Solution]:
        """`base` is the best point so far, and `ceiling` its objective."""
        w, last_decrement, best = base if guess is None else guess, np.inf, None
        step_tol = min(tol, max(decrement_tol / PATH_DECREMENT, POLISHED_GAP)) if strength else FINAL_DECREMENT
        for _ in range(MOST_STEPS):
            point = yield w
            objective, gap = self._certify(layout, strength, w, point)
            if not objective <= ceiling + 1e-12 * self.null:
                if best is None:
                    w, ceiling = base, np.inf
                else:
                    w = base + (w - base) * (0.5 if objective < 2 * ceiling else 0.1)
                self.refresh, last_decrement = True, np.inf
                continue
            base, ceiling = w, objective
            was_fresh = self.refresh or exact
            w, decrement = self.stepper.step(layout, strength, base, point, was_fresh, step_tol)
            best = Solution(base, point, (gap + decrement) / self.null, w - base)
            slow = decrement > self.stepper.patience**2 * last_decrement
            at_rounding = slow and decrement < 1e-18 * self.null
            self.refresh, last_decrement = slow and not at_rounding, decrement
            if decrement == 0 or (best.gap <= tol and (decrement <= decrement_tol * self.null or at_rounding)):
                break
        assert best is not None
        return best


Run = Generator[Floats, Point, list[Solution]]


def run_in_step(
    runs: Sequence[Run],
    evaluate: Callable[[list[int], list[Floats]], Sequence[Point]],
    workers: Workers,
    step_flops: float = 0,
) -> list[list[Solution]]:
    """Drive the runs to their ends. `evaluate` takes the places of those still going, and their weights."""
    results: list[list[Solution]] = [[] for _ in runs]

    def advance(task: tuple[int, Point]) -> Floats | None:
        try:
            return runs[task[0]].send(task[1])
        except StopIteration as stop:
            results[task[0]] = stop.value
            return None

    wanted = {at: next(run) for at, run in enumerate(runs)}
    while wanted:
        workers.tick()
        tasks = list(zip(wanted, evaluate(list(wanted), list(wanted.values())), strict=True))
        answers = workers.map(advance, tasks, step_flops * len(tasks))
        wanted = {at: w for (at, _), w in zip(tasks, answers, strict=True) if w is not None}
    return results
