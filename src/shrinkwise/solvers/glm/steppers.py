"""Newton steps from a Hessian matrix, which lanes share for as long as it serves them."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.rows import Rows
from shrinkwise.kernels.certificate import L1
from shrinkwise.kernels.hessians import Gram
from shrinkwise.kernels.newton_rules import Search, hessian_scale
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers import passes
from shrinkwise.solvers.glm.newton import Point, Step, step_goal
from shrinkwise.solvers.glm.smooth import Factored, SmoothQuadratic
from shrinkwise.solvers.lanes.quadratic import Quadratic
from shrinkwise.solvers.lanes.tables import Layout, Tables, spread_over_outputs

FEW_TERMS, FEW_TERMS_IN_FOLDS = 160, 1200  # up to here a Hessian covers every column


@dataclass(frozen=True)
class Curvature:
    columns: Indices  # ascending, the intercept's first
    covered: Floats  # whether each of the 1 + p columns is among them
    matrix: Floats
    trace: float  # over the intercepts
    factored: list[Factored]


class Curvatures:
    """Makes Hessians. The shared one is over all rows; a fold's own differs from it by about √(terms/rows)."""

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self._problem, self._workers = problem, workers
        self._shared: Curvature | None = None

    def own(self, lane: int, weights: Floats, wanted: Floats) -> Curvature:
        columns = np.flatnonzero(wanted)
        matrix = passes.hessian(self._problem, weights[:, columns], columns[1:] - 1, lane, self._workers)
        curvature = Curvature(columns, wanted, matrix, float(matrix.diagonal()[: len(weights)].sum()), [])
        if lane == 0:
            self._shared = curvature
        return curvature

    def shared(self, weights: Floats, needed: Floats, wanted: Floats, rejected: Curvature | None) -> Curvature:
        if self._shared is None or self._shared is rejected or (needed & ~self._shared.covered).any():
            return self.own(0, weights, wanted if self._shared is None else wanted | self._shared.covered)
        return self._shared


class MatrixStepper:
    def __init__(self, at: int, problem: Problem, tables: Tables, curvatures: Curvatures, workers: Workers) -> None:
        self._at = at
        self._tables, self._curvatures, self._workers = tables, curvatures, workers
        self._is_smooth, self._has_bounds = problem.is_smooth, problem.bounds is not None
        self._curvature: Curvature | None = None
        self._steps_since_refresh, self._failures = 0, 0
        n, p = problem.source.shape
        self.has_own = at == 0
        self._may_share = n >= 8 * p * tables.outputs or p * tables.outputs > FEW_TERMS
        # In memory a Hessian costs about terms/8 evaluations. Elsewhere it costs one pass, as an evaluation does.
        dearness = min(p * tables.outputs / 2000, 0.25) * isinstance(problem.source, Rows)
        self._patience = 0.03 if n * (p * tables.outputs) ** 2 < 3e6 else 0.15 + dearness
        self._patience *= 2 if problem.is_one_solve and n * p > 3e5 else 1  # no later λ helps to repay a Hessian
        # Where a pass costs more than a new factor, the Hessian is updated at each step.
        self.learns = n * p > max(1e6 if at else 3e5, (p * tables.outputs) ** 3 / 10)
        self._scale, self._few_terms = 1.0, FEW_TERMS_IN_FOLDS if problem.source.fold_count else FEW_TERMS
        self._before: tuple[Floats, Floats] | None = None
        self._smooth: SmoothQuadratic | None = None
        self._layout_for: tuple[Layout, Curvature | None] | None = None

    def step(self, layout: Layout, search: Search, w: Floats, point: Point) -> Step:
        curvature = self._current(layout, search.strength, w, point, search.refresh)
        search.trace, search.is_fresh = curvature.trace, self.has_own and not self._steps_since_refresh
        search.patience, search.by_secants = self._patience, False
        self._scale = hessian_scale(search, point.curvature)
        if self.learns:
            self._learn(curvature, w, point.g, search.null)
        return self.step_from(layout, search, w, point.g)

    def step_from(self, layout: Layout, search: Search, w: Floats, g: Floats) -> Step:
        """On the Hessian of the last step."""
        curvature, scale, strength = self._curvature, self._scale, search.strength / self._scale
        assert curvature is not None
        if self._layout_for is None or self._layout_for[0] is not layout or self._layout_for[1] is not curvature:
            self._restrict(layout, curvature)
        slots, part = self._slots, self._part
        start, g = w[slots], g[slots] / scale
        if self._smooth:
            moved, decrement = self._smooth.step(strength, start, g)
        else:
            goal = step_goal(search, scale)
            moved, decrement = self._quadratic.step(self._gram, self._terms, part, strength, start, g, goal)
        w = w.copy()
        w[slots] = moved
        return w, decrement * scale

    def _current(self, layout: Layout, strength: float, w: Floats, point: Point, refresh: bool) -> Curvature:
        self._steps_since_refresh += 1
        curvature, everything = self._curvature, self._is_smooth or len(w) <= self._few_terms
        if curvature is not None and everything and not refresh:
            return curvature
        weights = layout.by_column(w)
        needed = wanted = np.ones(weights.shape[1], dtype=bool)
        if self._is_smooth and not strength:
            needed = wanted = np.append(True, layout.by_column(layout.movable)[:, 1:].any(axis=0))
        elif not everything:
            movable = layout.by_column((strength * layout.table[L1] == 0) & layout.movable)
            pressures = np.append(np.inf, self._tables.pressures(self._at, layout.by_column(point.g)[:, 1:]))
            held = weights.any(axis=0) | movable.any(axis=0)
            needed = held | (pressures > strength)
            if curvature is not None and not refresh and not (needed & ~curvature.covered).any():
                return curvature
            # Half as many again, so that columns that enter one by one do not each cost a Hessian.
            spare = min(int(np.count_nonzero(needed)) * 3 // 2 + 32, len(needed))
            wanted = held | (pressures >= min(np.sort(pressures)[-spare], strength))
        if refresh and curvature is not None:
            self._failures = self._failures + 1 if self._steps_since_refresh <= 3 else 0
        self.has_own |= self._failures >= 2 or not self._may_share
        self._steps_since_refresh = 0
        if self.has_own:
            self._curvature = self._curvatures.own(self._at, weights, wanted)
        else:
            self._curvature = self._curvatures.shared(weights, needed, wanted, curvature if refresh else None)
        return self._curvature

    def _learn(self, curvature: Curvature, w: Floats, g: Floats, null: float) -> None:
        """The BFGS update of the Hessian, by the change in the gradient since the last step."""
        before, self._before = self._before, (w, g)
        if before is None or not self._steps_since_refresh or self._layout_for is None:
            return
        step, change = np.zeros((2, len(curvature.matrix)))
        step[self._terms], change[self._terms] = (
            (w - before[0])[self._slots],
            (before[1] - g)[self._slots] / self._scale,
        )
        image = curvature.matrix @ step
        modelled, measured = step @ image, step @ change
        if modelled > 1e-18 * null and 0.5 < measured / modelled < 2:
            update = np.outer(change, change) / measured - np.outer(image, image) / modelled
            self._curvature = replace(curvature, matrix=curvature.matrix + update, factored=[])

    def _restrict(self, layout: Layout, curvature: Curvature) -> None:
        kept = curvature.covered[layout.columns]
        self._slots = np.flatnonzero(kept.repeat(layout.outputs))
        starts = np.unique(np.searchsorted(self._slots, layout.starts))
        self._part = Layout(layout.columns[kept], layout.outputs, layout.table.take(self._slots, axis=1), starts)
        self._terms = spread_over_outputs(np.searchsorted(curvature.columns, self._part.columns), layout.outputs)
        self._smooth, matrix = None, curvature.matrix
        if self._is_smooth:
            self._smooth = SmoothQuadratic(matrix, curvature.factored, self._part.table, self._workers)
        elif not self._has_bounds and layout.is_free.all() and np.count_nonzero(layout.movable) > FEW_TERMS:
            matrix = matrix.take(self._terms, axis=0).take(self._terms, axis=1)
            self._smooth = SmoothQuadratic(matrix, [], self._part.table, self._workers)
        else:
            self._quadratic, self._gram = Quadratic(self._workers, is_rough=self._at > 0), Gram(curvature.matrix)
        self._layout_for = layout, curvature
