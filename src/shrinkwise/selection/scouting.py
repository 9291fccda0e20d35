"""Small λ cost the most, and on large problems most of them plainly overfit. A cheap *scout* finds where those begin.

It covers the whole grid coarsely, so a score that rises and then falls again is still followed to the end.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.folds import Partition
from shrinkwise.designs.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.problem.problem import Problem
from shrinkwise.selection.criteria import CRITERIA
from shrinkwise.selection.grids import GROWTH
from shrinkwise.selection.scoring import Curve

FEWEST_TEST_ROWS, FEWEST_ENTRIES = 50, 500_000
ROWS_PER_WEIGHT = 10  # with more, even λ = 0 overfits little
STRIDE = 8  # rows of the grid, from one probe to the next
SCOUT_GAP = 0.02  # at 0.1 the scores are too erratic to follow


def _scout_for(problem: Problem, method: str) -> tuple[Problem, str] | None:
    """One fold, at a loose tolerance. None where that would save little, or say little of the other folds."""
    rows = problem.source
    (n, p), outputs = rows.shape, rows.outputs // problem.targets
    if not isinstance(rows, Rows) or n * p * outputs < FEWEST_ENTRIES or n > ROWS_PER_WEIGHT * p * outputs:
        return None
    if method not in CRITERIA:
        folds = rows.folds or Partition(10, np.random.default_rng(0).permutation(n) % 10)
        if not isinstance(folds, Partition) or folds.count < 4 or len(folds.cells[0]) < FEWEST_TEST_ROWS:
            return None
        rows, method = replace(rows, folds=folds.only(slice(0, 1))), "folds"
    return replace(problem, source=rows, tol=max(problem.tol, SCOUT_GAP)), method


def first_cut(
    problem: Problem, method: str, grid: Floats, sign: float, score: Callable[[Problem, str, Floats], Curve]
) -> int:
    """How many of these positive λ to solve first. From there on the scout's score only gets worse."""
    if (scout := _scout_for(problem, method)) is None:
        return len(grid)
    rows = np.arange(len(grid) - 1, 0, -STRIDE)[::-1]
    try:
        curve = score(*scout, grid[rows])
    except InputError:  # such as AUC on a fold of one class
        return len(grid)
    scores, margins = (
        sign * curve.mean,
        curve.se / np.sqrt(1 if method in CRITERIA else problem.source.fold_count or 10),
    )
    later = np.minimum.accumulate(scores[::-1])[::-1]
    is_past = (scores <= later) & (scores > scores.min(axis=0) + margins[scores.argmin(axis=0), range(scores.shape[1])])
    doubtful = np.flatnonzero(~is_past.all(axis=1))
    return int(rows[min(doubtful[-1] + 2, len(rows) - 1)]) + 1


def has_risen(curve: Curve, sign: float) -> bool:
    """Whether the curve ends well after its best row, and over a standard error worse."""
    scores, targets = sign * curve.mean, range(curve.mean.shape[1])
    best = scores.argmin(axis=0)
    return bool(((best < len(scores) - GROWTH) & (scores[-1] > (scores + curve.se)[best, targets])).all())
