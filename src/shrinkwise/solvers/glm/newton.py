"""The Newton loop of one lane, along the path.

Python's loop is a generator: it yields the weights at which it wants the loss and the gradient, and is sent them.
Whoever drives several lanes can so serve them all from one pass over the data. Small lanes run compiled instead.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.errors import InputError
from shrinkwise.kernels import newton_rules as rules
from shrinkwise.kernels.active_set import Room
from shrinkwise.kernels.certificate import certify
from shrinkwise.kernels.descent import STEP_REDUCTION
from shrinkwise.kernels.extrapolation import History, extrapolate, remember
from shrinkwise.kernels.hessians import Hessian, entries_per_slot, image_length
from shrinkwise.kernels.inner_solvers import ActiveSet, Sweeps
from shrinkwise.kernels.likelihoods import Observed
from shrinkwise.kernels.newton_path import Solutions, newton_path
from shrinkwise.kernels.newton_rules import Search
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.lanes.descent import Goal
from shrinkwise.solvers.lanes.quadratic import Quadratic
from shrinkwise.solvers.lanes.tables import Layout

OUT_OF_RANGE = (
    "The bounds or the offset force predictions so far from the targets that the error overflows. "
    "Bounds are in the input's units, and an offset is on the scale of the link."
)
SEARCH_RECORD = np.dtype([(field.name, float) for field in fields(Search)])
CERTIFIED_AT_ONCE, STRENGTHS_AT_ONCE, ENTRIES_AT_ONCE = 12, 34, 2e7
NO_TABLE = np.zeros((5, 0))
Step = tuple[Floats, float]


class Point(NamedTuple):
    loss: float
    pearson: float  # an upper bound on the loss's conjugate near the residual; see `kernels.certificate`
    curvature: float  # the trace of the intercepts' Hessian, by which an older Hessian is brought up to date
    g: Floats  # minus the gradient
    residuals: Floats = np.zeros((0, 0))  # (outputs, rows), where the rows are at hand
    mean: Floats = np.zeros((0, 0))


class Stepper(Protocol):
    def step(self, layout: Layout, search: Search, w: Floats, point: Point) -> Step:
        """The minimizer of the quadratic model at `w`, and the Newton decrement. It tells `search` of its Hessian."""


def step_goal(search: Search, scale: float) -> Goal:
    return Goal(search.null / scale, search.step_tol / 4, search.loss / scale, STEP_REDUCTION)


class Task(NamedTuple):
    layout: Layout
    strengths: Floats
    start: Floats
    tol: float
    decrement_tol: float
    exact: bool = False
    may_defer: bool = False
    low_enough: float = -np.inf


@dataclass(frozen=True)
class InMemory:
    """A lane's rows as the compiled loop takes them; see `kernels.newton_path`."""

    observed: Observed
    offset: Floats
    row_weights: Floats
    columns: Hessian
    hessian: Hessian
    terms: Indices
    quadratic: Quadratic


Result = TypeVar("Result")
Asking = Generator[list[Floats], list[Point], Result]
Run = Asking[Solutions]


def empty_history(slots: int) -> History:
    return History(np.full(3, np.nan), np.zeros((3, slots)))


class Newton:
    def __init__(self, search: Search, slots: int) -> None:
        self.search, self.history = search, empty_history(slots)
        self._evaluated: History | None = None  # weights beside their gradients

    def renumber(self, slots: Indices, resting: Floats) -> None:
        """Slot i is now `slots[i]`, or gone where that is −1."""
        kept, values = slots >= 0, np.array([resting] * 3)
        values[:, slots[kept]] = self.history.values.compress(kept, axis=1)
        self.history = History(self.history.logs, values)

    def _prepare(self, task: Task, residuals: tuple[int, ...]) -> Solutions:
        search, count, slots = self.search, len(task.strengths), len(task.start)
        search.tol, search.decrement_tol, search.exact = task.tol, task.decrement_tol, task.exact
        search.loss, search.penalty, search.low_enough = search.null, 0.0, task.low_enough
        (losses, gaps), (w, g, stepped) = np.empty((2, count)), np.array([task.start] * 3)
        return Solutions(np.empty((count, slots)), losses, gaps, np.empty(residuals), w, g, stepped)

    def compiled(self, task: Task, lane: InMemory, keeps_residuals: bool) -> Solutions | None:
        """None where a descent crawls, which Python's loop can rescue."""
        (outputs, rows), slots, count = lane.observed.y.shape, len(task.start), len(task.strengths)
        out, done = self._prepare(task, (count if keeps_residuals else 1, outputs * rows)), 0
        layout, quadratic = task.layout, lane.quadratic
        if lane.hessian is lane.columns and not quadratic.has_factor:  # a new Hessian then costs nothing more
            self.search.refresh = True
        record = np.array([tuple(vars(self.search).values())], SEARCH_RECORD)
        problem = lane.observed, lane.row_weights, lane.columns, lane.hessian, lane.terms, layout.table
        scratch = np.empty((outputs + 2, rows)), np.empty((5, slots)), np.empty((4, outputs * rows))
        inner: ActiveSet | Sweeps = (
            quadratic.descent.sweeps(lane.hessian, layout, out.w)
            if quadratic.descends(lane.hessian, layout, 0)
            else ActiveSet(layout.starts, quadratic.factor_for(out.w), Room.of(slots, image_length(lane.hessian)))
        )
        at_once = min(int(ENTRIES_AT_ONCE / (slots * entries_per_slot(lane.columns))) + 1, STRENGTHS_AT_ONCE)
        while done < count:
            some = slice(done, done + at_once)  # so that Ctrl-C is seen between them
            residuals = out.residuals[some] if keeps_residuals else out.residuals
            part = Solutions(out.weights[some], out.losses[some], out.gaps[some], residuals, *out[4:])
            solved = newton_path(
                record, *problem, inner, self.history, task.strengths[some], *scratch, lane.offset, part
            )
            if solved < 0:
                raise InputError(OUT_OF_RANGE)
            if solved < len(part.gaps):
                if isinstance(inner, Sweeps):
                    return None
                inner = inner._replace(factor=quadratic.larger_factor(slots))
            done += solved
            quadratic.workers.tick()
        self.search = Search(*record.item())
        return out

    def path(self, task: Task, stepper: Stepper, foresee: Callable[..., Step] | None = None) -> Run:
        """`foresee` is for where evaluations are dear: a step on the present Hessian, from (layout, search, w, g)."""
        out, search, layout = self._prepare(task, (0,)), self.search, task.layout
        base, residuals, uncertified = task.start, [], []
        for k, strength in enumerate(task.strengths.tolist()):
            w, is_last = base.copy(), k == len(task.strengths) - 1
            rules.begin(search, strength, extrapolate(self.history, strength, layout.table, w))
            if foresee:
                # Weights and gradient, extrapolated together, stand in for an evaluation. A step then finds who enters.
                pair, self._evaluated = np.empty((2, len(w))), self._evaluated or empty_history(2 * len(w))
                if extrapolate(self._evaluated, strength, NO_TABLE, pair.ravel()):
                    w = foresee(layout, search, layout.clipped(pair[0]), pair[1])[0]
            search.defers = task.may_defer and not is_last
            base, point, w = yield from _solve(search, layout, stepper, base, w)
            out.weights[k], out.losses[k], out.gaps[k] = w if search.is_rough else base, search.loss, search.gap
            residuals.append(point.residuals)
            remember(self.history, strength, w)
            if self._evaluated:
                remember(self._evaluated, strength, np.append(base, point.g))
            uncertified += [k] * (search.is_rough and search.defers)
            if len(uncertified) == CERTIFIED_AT_ONCE or (is_last and uncertified):
                yield from self._certify(task, stepper, uncertified, out)
                uncertified = []
        return out._replace(residuals=np.array(residuals), w=base, g=point.g, stepped=w)

    def _certify(self, task: Task, stepper: Stepper, rows: list[int], out: Solutions) -> Asking[None]:
        """Evaluate these rough solutions in one pass, and go on with any that falls short."""
        starts = list(out.weights[rows])
        for k, start, point in zip(rows, starts, (yield starts), strict=True):
            search = replace(self.search, defers=False, refresh=False)
            rules.begin(search, float(task.strengths[k]), False)
            out.weights[k] = (yield from _solve(search, task.layout, stepper, start, start.copy(), point))[0]
            out.losses[k], out.gaps[k] = search.loss, search.gap


def _solve(
    search: Search, layout: Layout, stepper: Stepper, base: Floats, w: Floats, known: Point | None = None
) -> Asking[tuple[Floats, Point, Floats]]:
    """Try `w`, whose point may be `known`. Returns the last base, its point, and the step from it."""
    table = layout.table
    while True:
        point, known = known or (yield [w])[0], None
        objective, gap = certify(
            table, layout.starts, search.strength, w, point.g, point.loss, point.pearson, search.null**0.5
        )
        share = rules.share_to_keep(search, point.loss, objective, gap, point.curvature)
        if share < 0:
            raise InputError(OUT_OF_RANGE)
        if share < 1:
            rules.shorten(table, base, w, share, float(search.cuts))
            continue
        base = w
        w, decrement = stepper.step(layout, search, base, point)
        if rules.is_hopeless(search, decrement):
            rules.downhill(table, base, point.g, w)
            decrement = objective
        if rules.is_solved(search, decrement, point.curvature):
            return base, point, w


def run_in_step(
    runs: Sequence[Run], evaluate: Callable[[list[int], list[Floats]], Sequence[Point]], workers: Workers
) -> list[Solutions]:
    """Drive the runs to their ends. `evaluate` takes weights, and for each the place of the run that asks."""
    results, wanted = {}, {at: next(run) for at, run in enumerate(runs)}
    while wanted:
        workers.tick()
        asked = [(at, w) for at, weights in wanted.items() for w in weights]
        points = iter(evaluate([at for at, _ in asked], [w for _, w in asked]))
        for at, weights in list(wanted.items()):
            try:
                with np.errstate(all="ignore"):  # a step that overflows is turned down
                    wanted[at] = runs[at].send([next(points) for _ in weights])
            except StopIteration as stop:
                results[at] = stop.value
                del wanted[at]
    return [results[at] for at in range(len(runs))]
