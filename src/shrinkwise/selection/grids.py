"""The automatic λ grid, and its growth past an edge."""

import math

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.solvers.solver import Solver, Span

POINTS, MOST_POINTS, GROWTH = 100, 250, 12
COARSEST_STEP = 1.25
FLAT = 1e-5  # a relative change in the score that is not worth following


def automatic_grid(solver: Solver, span: Span) -> Floats:
    """Descending, and ending in 0 where that has a unique finite answer."""
    width = math.log(span.high / span.low)
    count = min(max(POINTS, math.ceil(width / math.log(COARSEST_STEP))), MOST_POINTS)
    grid = span.high * np.exp(np.arange(count) * (-width / (count - 1)))
    if reason := solver.why_not_zero():
        solver.notes.append(f"λ = 0 is not among the candidates: {reason}.")
        return grid
    return np.append(grid, 0.0)


def is_saturated(e_in: Floats) -> bool:
    """Whether the path ends with its classes told apart so surely that a smaller λ only stretches the weights."""
    return bool((e_in[-1] <= 1e-4 * e_in[0]).all())


def beyond_the_edge(grid: Floats, scores: Floats, best: Floats, span: Span) -> Floats:
    """Further λ, where some target's best row is on an edge and its score (λ, targets) is still changing there."""
    last = int(np.count_nonzero(grid)) - 1
    step = grid[0] / grid[1]

    def changing(row: int, other: int) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.abs(scores[row] - scores[other]) > FLAT * np.abs(scores[row])

    if grid[0] * step <= span.ceiling and ((best == 0) & changing(0, GROWTH)).any():
        return grid[0] * step ** np.arange(GROWTH, 0, -1)
    # With λ = 0 in the grid, a better λ can still lie between it and the smallest positive one.
    if (
        grid[last] / step >= span.floor
        and ((best >= last) & changing(last, -1 if grid[-1] == 0 else last - GROWTH)).any()
    ):
        return grid[last] / step ** np.arange(1, GROWTH + 1)
    return np.zeros(0)
