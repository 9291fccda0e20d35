"""The model with no terms, from which every Newton path starts and against which gaps are measured."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.passes import design_for


@dataclass(frozen=True)
class NullModel:
    intercepts: Floats  # (lanes, outputs)
    loss_per_weight: float
    variance: float  # a row's typical curvature

    @staticmethod
    def of(problem: Problem, workers: Workers) -> "NullModel":
        """With an offset, the intercept is exact for counts and a first guess for classes."""
        family, source = problem.family, problem.source

        def totals(rows: Rows) -> tuple[Floats, Floats, Floats]:
            weights, expected = rows.lane_weights, family.mean(rows.offset_by_output).T
            return weights.sum(axis=1)[:, None], weights @ rows.y, weights @ expected

        weight, observed, expected = source.reduce(totals, workers, 0)
        # A fold may lack a class, or any count. Its intercept then starts where that loss has vanished.
        top = 1 - 1e-13 if family.has_classes else np.inf
        bottom = 1e-13 * np.where(observed[0] > 0, observed[0] / weight[0], 1)
        observed, expected = (np.clip(total / weight, bottom, top) for total in (observed, expected))
        intercepts = (family.link(observed) - family.link(expected)) * problem.intercept

        def loss(rows: Rows) -> Floats:
            eta = rows.offset_by_output + intercepts[0, :, None]
            return family.loss(rows.y_by_output, eta)[0] @ rows.row_weights

        mean_loss = float(source.reduce(loss, workers, 0) / weight[0, 0])
        variance = float(family.variance(observed[0]).mean())
        return NullModel(intercepts, max(mean_loss, 1e-12 * variance), variance)

    def gradient(self, problem: Problem, workers: Workers) -> Floats:
        """Minus that of the loss over all rows, as (outputs, terms)."""
        intercepts = self.intercepts[0, :, None]

        def sums(rows: Rows) -> Floats:
            misfit = rows.y_by_output - problem.family.mean(rows.offset_by_output + intercepts)
            return design_for(problem, rows).correlate(misfit * rows.row_weights)

        return problem.source.reduce(sums, workers, 2 * len(intercepts))
