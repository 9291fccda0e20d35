"""Many columns, few of them active: solve on likely ones, and check the others for several λ and lanes in one product.

Each lane keeps the solutions that pass the check, widens its working set by the columns that failed or are about to,
and goes on from there.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import shares
from shrinkwise.kernels.certificate import L1
from shrinkwise.kernels.hessians import entries_per_slot
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers, keep_freed_memory
from shrinkwise.solvers.glm.separation import refuse_free_terms
from shrinkwise.solvers.lanes.columns import columns_of
from shrinkwise.solvers.lanes.lane import Lane
from shrinkwise.solvers.lanes.lane_path import LanePath
from shrinkwise.solvers.lanes.lane_solver import WAYPOINT_GAP, LaneSolver
from shrinkwise.solvers.lanes.quadratic import Quadratic
from shrinkwise.solvers.lanes.refits import Refit
from shrinkwise.solvers.lanes.sketch import Sketch, Sketcher
from shrinkwise.solvers.lanes.tables import Layout, Tables

BATCH, SKETCHED_BATCH = 8, 12
CHEAP_SHARE = 0.8  # of a path's λ, which cost about as much as the rest
FEW_ALONE = 0.6  # the share of terms that would each enter alone. Far fewer then do together
SHARED_ENTRIES = 1e5  # from which a single path repays a second thread
FEW_ENTRIES = 40_000  # a design that small costs less to solve whole than to screen
SKETCHED_ENTRIES = 1e7  # over all lanes


@dataclass(frozen=True)
class Attempt:
    """A lane's solutions for a batch of λ, on its working set."""

    weights: Floats  # (λ, slots)
    residuals: Floats  # (λ, outputs, rows), times the rows' weights
    losses: Floats
    gaps: Floats  # over the null loss; `WorkingSet.complete_gaps` may add to them


class WorkingSet(LaneSolver):
    stride = 0.3
    few_sparse_rows = 1000
    passes_per_solution = 1  # over the working set, at the least

    def __init__(self, problem: Problem, workers: Workers, variance: float = 1.0) -> None:
        super().__init__(problem, workers)
        keep_freed_memory()
        assert isinstance(problem.source, Rows)
        self.rows = rows = problem.source
        spread = rows.spread(workers)
        self.y_spread = rows.y_spread()
        self.tables, self.weights = Tables(problem, spread, self.y_spread.sd[:, 0], variance), spread.weight
        self.columns = columns_of(rows.centred if problem.intercept else rows.design)
        n, p = rows.shape
        is_dear = (
            not rows.design.is_sparse and p > 3 * n and n * p * len(self.weights) * rows.outputs > SKETCHED_ENTRIES
        )
        origin, lanes = problem.origin, range(len(self.weights) if is_dear else 0)
        self._sketchers = [Sketcher(at, self.tables, spread, origin, rows.weights_in(at)) for at in lanes]

    @abstractmethod
    def attempt(self, lane: Lane, strengths: Floats) -> Attempt:
        """Solve on the lane's working set, starting from its `w` and leaving that at the end."""

    def complete_gaps(self, lane: Lane, attempt: Attempt, gradients: Floats | None, strengths: Floats) -> Floats:
        return attempt.gaps

    def has_rough_folds(self) -> bool:
        return True

    def _splits_its_path(self, strengths: Floats) -> bool:
        """The plain lasso does not: its time goes to the checks, which already use every thread."""
        omega = self.problem.omega
        is_plain = self.problem.family.is_quadratic and omega.kind == "separable" and omega.l1_ratio == 1
        is_long = len(strengths) > 4 * BATCH and self.rows.design.stored * self.tables.outputs > SHARED_ENTRIES
        return len(self.lanes) == 1 and is_long and not is_plain

    def moved(self, lane: Lane, slots: Indices) -> None:
        """The lane's working set has changed."""

    def new_lane(self, at: int) -> Lane:
        quadratic = Quadratic(self.workers, is_rough=at > 0 and self.has_rough_folds(), few_rows=self.few_sparse_rows)
        return Lane(at, self.tables, self.columns, self.rows.weights_in(at), quadratic)

    @cached_property
    def lanes(self) -> list[Lane]:
        return [self.new_lane(at) for at in range(len(self.weights))]

    def _products(self, parts: Sequence[Floats]) -> Callable[[int], Floats]:
        """Gives each part's product with Z, from (k, rows) to (k, terms)."""
        products, ends = self.columns.products(np.vstack(parts), self.workers), np.cumsum(list(map(len, parts)))
        return lambda at: products(slice(ends[at] - len(parts[at]), ends[at]))

    def _start(self, lane: Lane) -> Attempt:
        """Fit only the free terms."""
        layout, lane.layout = lane.layout, lane.layout.restricted(lane.layout.is_free)
        if lane.at == 0 and (self.problem.omega.weights == 0).any() and not self.has_finite_fit(lane):
            raise refuse_free_terms(self.problem)
        attempt = self.attempt(lane, np.zeros(1))
        lane.layout = layout
        return attempt

    @cached_property
    def _null_gradients(self) -> list[Floats]:
        products = self._products([self._start(lane).residuals[0] for lane in self.lanes])
        return [products(lane.at) for lane in self.lanes]

    def null_gradient(self) -> Floats:
        return self._null_gradients[0]

    def expects_few_terms(self) -> bool:
        """At the problem's least λ."""
        pressures = self.tables.pressures(0, self.null_gradient())
        wanted = (pressures > self.problem.least_lambda * self.tables.per_lambda) | self.lanes[0].always[1:]
        return bool(wanted.mean() < FEW_ALONE / (2 if self.lanes[0].is_tall else 1))

    def follow(self, strengths: Floats) -> list[LanePath]:
        for lane, gradient in zip(self.lanes, self._null_gradients, strict=True):
            if not lane.w[lane.layout.table[L1] > 0].any():
                lane.scores = (
                    self.tables.pressures(lane.at, gradient)
                    / self._checked(strengths[: SKETCHED_BATCH if self._sketchers else BATCH])[-1]
                )
        if self._splits_its_path(strengths):
            return [self._by_two_lanes(self.lanes[0], strengths)]
        return self._follow(self.lanes, [strengths] * len(self.lanes), self.batch)

    def _by_two_lanes(self, whole: Lane, strengths: Floats) -> LanePath:
        """A twin takes the many cheap strengths, while the lane itself hurries on to the few dear ones.

        They do so on any number of threads, which must not change the answer.
        """
        twin, (cheap, dear) = self.new_lane(0), np.split(strengths, [round(CHEAP_SHARE * len(strengths))])
        twin.scores = whole.scores.copy()
        self.moved(twin, twin.use(whole.layout))
        self.rewind(twin, whole.w)

        def early() -> LanePath:
            return self._follow([twin], [cheap], self.batch)[0]

        def late() -> LanePath:
            halvings = np.floor(np.log2(cheap / cheap[-1]))
            whole.least_tol = WAYPOINT_GAP
            self._follow([whole], [cheap[np.diff(halvings, append=-1) != 0]], 1)
            whole.least_tol = 0.0
            return self._follow([whole], [dear], self.batch)[0]

        return LanePath.join(self.workers.map(lambda part: part(), [early, late]))

    @property
    def _is_small(self) -> bool:
        entries = self.rows.design.stored + 8 * self.rows.shape[1]
        return entries * self.passes_per_solution**0.5 <= FEW_ENTRIES and self.tables.outputs == 1

    @property
    def batch(self) -> int:
        """With few rows a solution costs less than the Python of a round, so more are risked in each."""
        design, (n, p) = self.rows.design, self.rows.shape
        is_cheap = (n + 50) * p <= 1.2e6 and not design.is_sparse and self.tables.groups is None
        usual = SKETCHED_BATCH if self._sketchers else BATCH
        return min(max(2000 // (n * self.tables.outputs), usual), 25) if is_cheap else usual

    def _checked(self, strengths: Floats) -> Floats:
        """Gradients are known only to rounding, so no smaller strength can be told from zero."""
        return np.maximum(strengths, 1e-13 * self.top_strength + 1e-300)

    @property
    def _turns(self) -> int:
        """Lanes take turns where their products together would be over a quarter of a large dense design."""
        design, each = self.rows.design, 3 if self._sketchers else BATCH
        solutions = len(self.weights) * each * self.tables.outputs
        return 3 if not design.is_sparse and design.stored > 4e6 and 4 * solutions > design.shape[0] else 1

    def _follow(self, lanes: list[Lane], wanted: list[Floats], size: int) -> list[LanePath]:
        """Take each lane along its `wanted` strengths, `size` at a time."""
        kept: dict[Lane, list[LanePath]] = {lane: [] for lane in lanes}
        left, stuck = dict(zip(lanes, wanted, strict=True)), dict.fromkeys(kept, False)
        size = len(wanted[0]) if self._is_small else size

        def attempt(lane: Lane) -> tuple[Attempt, Sketch]:
            self.moved(lane, lane.choose(keep_all=stuck[lane], take_all=self._is_small))
            found = self.attempt(lane, batch := left[lane][:size])
            residuals = found.residuals.reshape(-1, self.rows.shape[0])
            if self._sketchers and len(batch) > 3:
                return found, self._sketchers[lane.at].of(residuals, self._checked(batch))
            return found, Sketch(residuals)

        def keep(lane: Lane, attempt: Attempt, sketch: Sketch, products: Floats) -> None:
            batch, layout = left[lane][:size], lane.layout
            held, gradients = self._check(lane, attempt, sketch, products, self._checked(batch))
            gaps = self.complete_gaps(lane, attempt, gradients, batch)
            path = LanePath(np.sort(layout.columns), layout.by_column(attempt.weights), attempt.losses, gaps)
            kept[lane].append(path[:held].nonzero())
            left[lane], stuck[lane] = left[lane][held:], held == 0
            if held < len(batch):
                self.rewind(lane, attempt.weights[held])
            self.workers.tick(held)

        def advance(going: list[Lane]) -> None:
            work = len(going) * size * len(going[0].w) * entries_per_slot(going[0].hessian)
            attempts = self.workers.map(attempt, going, 2 * work * self.passes_per_solution)
            products = self._products([sketch.basis for _, sketch in attempts])
            work = len(going) * size * self.rows.shape[1]
            self.workers.map(lambda at: keep(going[at], *attempts[at], products(at)), range(len(going)), 2 * work)

        while going := [lane for lane in lanes if len(left[lane])]:
            for some in shares(len(going), self._turns):
                advance(going[some])
        return [LanePath.join(kept.pop(lane)) for lane in lanes]

    def _check(
        self, lane: Lane, attempt: Attempt, sketch: Sketch, products: Floats, strengths: Floats
    ) -> tuple[int, Floats | None]:
        """How many solutions hold for every column, and their gradients (λ, outputs, terms) if those are exact."""
        shape = len(strengths), self.tables.outputs, -1
        if sketch.mixture is not None:
            lane.check((sketch.mixture @ products).reshape(shape), strengths)
            if (held := lane.check_closely(attempt.residuals, sketch.margin, strengths)) is not None:
                return held, None
            products = self._products([attempt.residuals.reshape(len(sketch.mixture), -1)])(0)
        return lane.check(products.reshape(shape), strengths), products.reshape(shape)

    def resume(self, strength: Floats, start: Floats) -> LanePath:
        lane = self.lanes[0]
        lane.scores[:] = 0
        self.move_to(lane, self.tables.layout(0, self.tables.whole_groups(lane.always | start.any(axis=0))), start)
        return self._follow([lane], [strength], 1)[0]

    def refit(self, wanted: list[Refit]) -> list[LanePath | None]:
        entries = sum(np.count_nonzero(refit.movable) for refit in wanted) * entries_per_slot(self.lanes[0].hessian)
        return self.workers.map(lambda refit: self._refit(*refit), wanted, 10 * entries * self.passes_per_solution)

    def _refit(self, at: int, movable: Mask, start: Floats) -> LanePath | None:
        lane = self.lanes[at]
        layout = self.tables.layout(at, np.flatnonzero(lane.always | movable.any(axis=0)))
        self.move_to(lane, layout.restricted(movable[:, layout.columns].T.ravel()), start)
        if not self.has_finite_fit(lane):
            return None
        fit = self.attempt(lane, np.zeros(1))
        if not (self.problem.family.is_quadratic or fit.gaps[0] <= self.tol):  # the weights are running off
            return None
        return LanePath(np.sort(layout.columns), layout.by_column(fit.weights), fit.losses, fit.gaps)

    def has_finite_fit(self, lane: Lane) -> bool:
        """Whether the lane's working set has an optimum with no penalty."""
        return True

    def move_to(self, lane: Lane, layout: Layout, weights: Floats) -> None:
        lane.use(layout)
        self.rewind(lane, weights[:, layout.columns].T.ravel())

    def rewind(self, lane: Lane, weights: Floats) -> None:
        lane.w = weights.copy()
