"""The Newton loop of one lane, along the path.

It is a generator: it yields the weights at which it wants the loss and the gradient, and is sent them. Whoever drives
several lanes can so serve them all from one pass over the data.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError
from shrinkwise.kernels.certificate import NORM, certify
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.glm.history import History
from shrinkwise.solvers.lanes.lane_solver import POLISHED_GAP
from shrinkwise.solvers.lanes.quadratic import Goal
from shrinkwise.solvers.lanes.tables import Layout

MOST_STEPS = 300
MOST_FOLD_STEPS = 60  # at λ = 0, where a fold may have no finite optimum although the whole has one
# Decrements, over the null loss: along a path (times tol), for the model that is returned, and to tell separation.
PATH_DECREMENT, FINAL_DECREMENT, SEPARATION_DECREMENT = 1e-3, 1e-20, 1e-10
# A fold's solution is only scored, so its last step is taken unchecked once that should leave the objective within
# FOLD_EXCESS·tol of its least. The gap is linear in the step, where that excess is its square: it only guards here.
FOLD_EXCESS, FOLD_GAP = 3e-3, 3e4
FRESH_CONTRACTION, STALE_CONTRACTION = 3e-4, 5e-3  # the least that is believed, by the age of the Hessian
LONGEST_STEP = 10.0
HOPELESS = 1e60  # times the null loss
OUT_OF_RANGE = (
    "The bounds or the offset force predictions so far from the targets that the error overflows. "
    "Bounds are in the input's units, and an offset is on the scale of the link."
)
Step = tuple[Floats, float]


class Point(NamedTuple):
    loss: float
    pearson: float  # an upper bound on the loss's conjugate near the residual; see `kernels.certificate`
    curvature: float  # the trace of the intercepts' Hessian, by which an older Hessian is brought up to date
    g: Floats  # minus the gradient
    rows: Any = None  # what the stepper and the caller want to know of the rows here

    def curvature_over(self, older: float) -> float:
        """The Hessian here is about this multiple of one with that trace. Dividing by it spares a new factor."""
        return min(max((self.curvature + 1e-300) / (older + 1e-300), 1e-3), 1e3)


class Stepper(Protocol):
    is_fresh: bool  # whether the last step had the Hessian of its own point

    @property
    def patience(self) -> float:
        """A Hessian is kept while each step is at most this share of the one before."""

    def step(self, layout: Layout, strength: float, w: Floats, point: Point, refresh: bool, tol: float) -> Step:
        """The minimizer of the quadratic model at `w`, to within a gap of `tol`, and the Newton decrement."""


def step_goal(null: float, tol: float, loss: float) -> Goal:
    return Goal(null, tol / 4, loss, reduction=0.02)


class Solution(NamedTuple):
    w: Floats
    point: Point
    gap: float  # over the null loss
    stepped: Floats  # after one more Newton step, where nothing was evaluated
    objective: float
    is_rough: bool = False  # a fold's, where `gap` estimates the excess at `stepped`

    @property
    def answer(self) -> Floats:
        return self.stepped if self.is_rough else self.w


@dataclass
class Newton:
    stepper: Stepper
    null: float  # the null model's loss
    is_fold: bool = False
    # Where evaluations are dear: a step on the present Hessian, (layout, strength, w, g, tol) → w.
    foresee: Callable[[Layout, float, Floats, Floats, float], Floats] | None = None
    history: History = field(default_factory=History)
    evaluated: History = field(default_factory=History)  # weights over their gradients, for `foresee`
    refresh: bool = True
    contraction: float = 1.0  # the share of its decrement that a step is expected to leave

    def path(
        self, layout: Layout, strengths: Floats, w: Floats, tol: float, decrement_tol: float, exact: bool = False
    ) -> Generator[Floats, Point, list[Solution]]:
        """`exact` takes a new Hessian at each step, as a decrement needs where it is the only certificate."""
        solutions: list[Solution] = []
        loss, penalty = self.null, 0.0
        for strength in strengths.tolist():
            guess = self._guess(layout, strength, tol)
            ceiling = np.inf if guess is None else loss + strength * penalty
            solution = yield from self._solve(layout, strength, w, guess, ceiling, tol, decrement_tol, exact)
            solutions.append(solution)
            w, loss = solution.w, solution.point.loss
            penalty = (solution.objective - loss) / (strength or 1)
            self.history.add(strength, solution.stepped)
            if self.foresee:
                self.evaluated.add(strength, np.array([w, solution.point.g]))
        return solutions

    def _guess(self, layout: Layout, strength: float, tol: float) -> Floats | None:
        """Weights and gradient, extrapolated together, stand in for an evaluation. A step then finds who enters."""
        if self.foresee and (pair := self.evaluated.extrapolated(strength, bends=True)) is not None:
            return self.foresee(layout, strength, layout.clipped(pair[0]), pair[1], tol)
        return self.history.guess(layout, strength)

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
        """`base` is the best point so far. No point is taken whose objective is above `ceiling`."""
        w, last_decrement, best, null = base if guess is None else guess, np.inf, None, self.null
        step_tol = min(tol, max(decrement_tol / PATH_DECREMENT, POLISHED_GAP)) if strength else FINAL_DECREMENT
        for _ in range(MOST_FOLD_STEPS if self.is_fold and not strength else MOST_STEPS):
            point = yield w
            objective, gap = certify(
                layout.table, layout.starts, strength, w, point.g, point.loss, point.pearson, null**0.5
            )
            if w is base and not objective < HOPELESS * (null + 1):
                raise InputError(OUT_OF_RANGE)
            # The loss of large counts is a small difference of terms as large as the curvature.
            if not objective <= ceiling + 1e-12 * null + 1e-14 * point.curvature:
                if best is None:
                    w, ceiling = base, np.inf
                else:
                    w = _shortened(layout, base, w, 0.5 if objective < 2 * ceiling else 0.1)
                self.refresh, self.contraction, last_decrement = True, 1.0, np.inf
                continue
            base, ceiling = w, objective
            w, decrement = self.stepper.step(layout, strength, base, point, self.refresh or exact, step_tol)
            if not decrement < HOPELESS * (null + 1):  # the curvature has vanished in some direction
                w, decrement = _downhill(layout, base, point), objective
            best = Solution(base, point, (gap + decrement) / null, w, objective)
            slow, is_measured = decrement > self.stepper.patience**2 * last_decrement, 0 < last_decrement < np.inf
            at_rounding = slow and decrement < 1e-18 * null + 1e-28 * point.curvature
            # Until it is measured again, the contraction is taken to worsen with each strength.
            contraction = decrement / last_decrement if is_measured else 1.4 * self.contraction
            self.refresh, self.contraction, last_decrement = slow and not at_rounding, min(contraction, 1), decrement
            if best.gap <= tol and (decrement <= decrement_tol * null or at_rounding):
                break
            if decrement < 1e-18 * null:  # the step's own gap, which knows no χ², was too lenient
                if step_tol < 1e-15:
                    break
                step_tol /= 100
            if self.is_fold and strength and (rough := self._rough(best, decrement / null, is_measured, tol)):
                return rough
        assert best is not None
        return best

    def _rough(self, best: Solution, decrement: float, is_measured: bool, tol: float) -> Solution | None:
        left = decrement * max(self.contraction, FRESH_CONTRACTION if self.stepper.is_fresh else STALE_CONTRACTION)
        is_trusted = best.gap <= FOLD_GAP * tol or (is_measured and decrement <= FOLD_EXCESS * tol)
        return best._replace(gap=left, is_rough=True) if is_trusted and left <= FOLD_EXCESS * tol else None


def _shortened(layout: Layout, base: Floats, w: Floats, share: float) -> Floats:
    """At most this share of the step, and so little that no term moves the predictor by much more than LONGEST_STEP."""
    length = float(np.abs((w - base) * layout.table[NORM]).max() / layout.table[NORM, 0])
    return base + (w - base) * min(share, LONGEST_STEP / (length + 1e-300))


def _downhill(layout: Layout, w: Floats, point: Point) -> Floats:
    """A gradient step, as the null model's curvature would scale it."""
    return layout.clipped(w + point.g / layout.table[NORM] / layout.table[NORM] / len(w))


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
            with np.errstate(all="ignore"):  # a step that overflows is turned down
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
