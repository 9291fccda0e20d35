"""Scoring each fold's solutions on its test rows."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import spans
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.selection.scoring import Curve, Metric, Tally
from shrinkwise.solvers.choice import folds_at_once, solver_for
from shrinkwise.solvers.solver import Coefs, Fits, Solved, Solver


class CrossValidation:
    """The folds of one problem. The solver of the first of them also solves the full data, and is kept warm."""

    def __init__(self, problem: Problem, metric: Metric, workers: Workers) -> None:
        self._metric, self._workers = metric, workers
        self._problem, self._turns = problem, spans(problem.source.fold_count, folds_at_once(problem))
        self.solver = self._solver(self._turns[0])
        self.largest_gap = 0.0
        self.unscored: set[int] = set()  # rows whose class their training fold lacks

    def _solver(self, folds: slice) -> Solver:
        return solver_for(self._problem.on(self._problem.source.only_folds(folds)), self._workers)

    def run(self, solve: Callable[[Solver], Solved]) -> tuple[Fits, Curve]:
        fits, tallies = None, []
        for turn in self._turns:
            solver = self.solver if fits is None else self._solver(turn)
            solved = solve(solver)
            fits, self.largest_gap = fits or solved.fits, max(self.largest_gap, solved.fold_gap)
            tallies += self._from_sums(solver.problem.source, solved) or self._from_rows(solver.problem, solved.folds)
        assert fits is not None
        return fits, self._metric.over_folds(tallies)

    def _from_sums(self, source: Any, solved: Solved) -> list[Tally] | None:
        """Squared errors need no second pass over the rows."""
        sums = solved.test_sums if source.has_rows else source.tests()
        if sums is None or self._metric.name is not None or (self._problem.source.fold_count < 2 and source.has_rows):
            return None
        every = np.arange(source.shape[1])
        errors, accurate = sums.squared_errors(np.array([coefs.over(every) for coefs in solved.folds]))
        if not accurate and source.has_rows:
            return None
        return [
            Tally(weight, int(count), total, total)
            for weight, count, total in zip(sums.weight.tolist(), sums.count, errors, strict=True)
        ]

    def _from_rows(self, problem: Problem, folds: Iterable[Coefs]) -> list[Tally]:
        source, workers, metric = problem.source, self._workers, self._metric
        if source.shape[0] >= source.shape[1] or not isinstance(source, Rows):
            folds = list(folds)  # to be read once for each piece
        seen = source.reduce(_class_weights, workers, 0) > 0 if problem.family.has_classes else None

        def score_fold(rows: Rows, fold: int, coefs: Coefs) -> tuple[Tally, list[int]]:
            assert rows.folds is not None
            test, counted, unscored = rows.take(rows.folds.cells[fold]), None, []
            if seen is not None and not seen[fold + 1].all():
                counted = _one_hot(test.y) @ seen[fold + 1]
                unscored = test.positions[counted == 0].tolist()
            return metric.tally(test, coefs.nonzero().predictor(test.design, test.offset), counted), unscored

        def score(rows: Rows) -> tuple[tuple[Tally, ...], list[int]]:
            tallies, unscored = zip(*(score_fold(rows, *fold) for fold in enumerate(folds)), strict=True)
            return tallies, [position for positions in unscored for position in positions]

        tallies, unscored = source.reduce(score, workers, 200)
        self.unscored.update(unscored)
        return list(tallies)


def _one_hot(y: Floats) -> Floats:
    return np.hstack([1 - y, y]) if y.shape[1] == 1 else y


def _class_weights(rows: Rows) -> Floats:
    return rows.lane_weights @ _one_hot(rows.y)
