"""Newton steps under weight decay by conjugate gradients, for so many weights that no Hessian can be formed."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from shrinkwise.arrays import Floats
from shrinkwise.kernels.certificate import HIGH, L2, LOW, NORM
from shrinkwise.kernels.newton_rules import Search
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers import passes
from shrinkwise.solvers.glm.newton import Point, Step
from shrinkwise.solvers.lanes.tables import Layout

REDUCTION, MOST_PRODUCTS = 0.03, 500


class MatrixFreeStepper:
    def __init__(self, at: int, problem: Problem, workers: Workers) -> None:
        self._at, self._problem, self._workers = at, problem, workers

    def step(self, layout: Layout, search: Search, w: Floats, point: Point) -> Step:
        search.patience = 0.5
        table, weights, shape = layout.table, layout.by_column(w), (len(w), len(w))
        movable, ridge = table[LOW] < table[HIGH], search.strength * table[L2]

        def times(direction: Floats) -> Floats:
            self._workers.tick()
            image = passes.hessian_product(self._problem, weights, layout.by_column(direction), self._at, self._workers)
            return (layout.by_slot(image) + ridge * direction) * movable

        # The system is scaled to about a unit diagonal.
        diagonal = (table[NORM] / table[NORM, 0]) ** 2 * point.curvature / layout.outputs + ridge
        scale, lack = movable / np.sqrt(diagonal + 1e-300), (point.g - ridge * w) * movable
        system = LinearOperator(shape, lambda vector: scale * times(scale * vector) + 1e-10 * vector, dtype=float)
        step = scale * cg(system, scale * lack, rtol=REDUCTION, maxiter=MOST_PRODUCTS)[0]
        return w + step, float(step @ lack) / 2
