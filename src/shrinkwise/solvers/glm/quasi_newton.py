"""Steps under weight decay with no Hessian: limited-memory BFGS about the diagonal of the centred columns.

A step costs one evaluation, which the lanes share.
"""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.kernels.certificate import CORRELATED, L2
from shrinkwise.kernels.newton_rules import Search
from shrinkwise.kernels.secants import Diagonal, Secants, quasi_newton_step
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers import passes
from shrinkwise.solvers.glm.newton import Point, Step, Stepper
from shrinkwise.solvers.lanes.tables import Layout

MEMORY = 4  # more secants save few steps, and make each dearer
STEPS_PER_DIAGONAL = 20


class QuasiNewtonStepper:
    """Gives way for good to `newton`, where there is one, once a strength has taken `patience` steps."""

    def __init__(self, at: int, problem: Problem, workers: Workers, newton: Stepper | None, patience: float) -> None:
        self._at, self._problem, self._workers, self._newton = at, problem, workers, newton
        self._patience = patience if newton else np.inf
        self._steps, self._last_step = 0, np.inf

    def _diagonal_at(self, layout: Layout, w: Floats) -> Diagonal:
        sums = passes.hessian_diagonal(self._problem, layout.by_column(w), self._at, self._workers)
        (first, second), outputs = layout.by_slot(sums), layout.outputs
        movable = layout.movable
        means = (first.reshape(-1, outputs) / first[:outputs]).ravel() * (movable & movable[0])
        means[:outputs] = 0
        curvatures = np.maximum(second - first * means, 1e-12 * second) + 1e-300
        return Diagonal(means, np.where(movable, curvatures, np.inf), float(first[:outputs].sum()), outputs)

    def step(self, layout: Layout, search: Search, w: Floats, point: Point) -> Step:
        if self._steps < self._last_step and not search.has_step:
            self._last_step = self._steps + self._patience
        if self._newton and self._steps >= self._last_step:
            return self._newton.step(layout, search, w, point)
        if not self._steps:
            self._secants = Secants(np.empty((2, MEMORY + 1, len(w))), np.zeros(1, np.int64), np.zeros((3, MEMORY + 1)))
            self._free = layout.outputs + np.flatnonzero((layout.is_free & layout.movable)[layout.outputs :])
        if self._steps % STEPS_PER_DIAGONAL == 0:
            self._diagonal = self._diagonal_at(layout, w)
        self._steps += 1
        search.patience, search.is_fresh, search.by_secants = 1.0, False, True
        alone = np.square(point.g[self._free]) @ (1 / self._diagonal.curvatures[self._free]) / 2
        search.gap += CORRELATED * float(alone) / search.null
        step, scratch = np.empty(len(w)), np.empty((2, len(w) + layout.outputs))
        model = self._secants, self._diagonal, (point.curvature + 1e-300) / self._diagonal.trace
        decrement = quasi_newton_step(*model, layout.table[L2], search.strength, w, point.g, scratch, step)
        return w + step, decrement
