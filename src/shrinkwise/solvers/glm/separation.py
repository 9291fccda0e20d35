"""Whether an unpenalized fit has run off to infinity."""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.kernels.certificate import NORM
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.passes import design_for, predictor

VANISHED = 20.0  # a margin at which a row's loss is 2e-9
LEAST_GAIN = 0.1


def separating_loss(problem: Problem) -> float:
    """Below this loss each row gives its own class over one half, so larger weights would only do better."""
    rows = problem.source
    is_plain = problem.family.has_classes and problem.bounds is None and not rows.has_offset
    return 0.99 * np.log(2) * float(rows.row_weights.min()) if is_plain and isinstance(rows, Rows) else -np.inf


def cannot_move_a_row(problem: Problem, table: Floats, step: Floats) -> bool:
    """Whether this step (outputs, 1 + terms) is too short to separate. No entry exceeds its column's norm."""
    rows = problem.source
    if not isinstance(rows, Rows):
        return False
    norms = table[NORM] / table[NORM, 0] * np.sqrt(rows.row_weights.sum() / rows.row_weights.min())
    return bool(2 * (np.abs(step) @ norms).max() < LEAST_GAIN)


def separates(problem: Problem, weights: Floats, step: Floats, lane: int, workers: Workers) -> bool:
    """Judge the last Newton step (outputs, 1 + terms) of a fit whose loss has stopped falling.

    Near a finite optimum steps vanish. Without one, each step moves some rows by about 1 in the direction that only
    lowers their loss, and no row the other way: the step is then itself the direction of separation. A row
    whose loss has vanished may move either way.
    """
    both = np.array([weights, step])
    columns = np.flatnonzero(both[..., 1:].any(axis=(0, 1)))
    both = both[..., np.append(0, 1 + columns)]

    def extremes(rows: Rows) -> list[tuple[float, float]]:
        images, y = predictor(design_for(problem, rows, columns), both, None), rows.y_by_output
        if problem.family.is_coupled:
            images -= (images * y).sum(axis=1, keepdims=True)
        room, (eta, change) = problem.family.room(y), images * (rows.weights_in(lane) > 0)
        harm = np.where(room == 0, np.abs(change), -room * change) * (room * eta < VANISHED)
        return [(float((room * change).max()), float(harm.max()))]

    gain, harm = np.max(problem.source.reduce(extremes, workers, 2), axis=0)
    return bool(gain > LEAST_GAIN and harm < 1e-3 * gain)


def reason(problem: Problem) -> str:
    cause = (
        "the classes are separable"
        if problem.family.has_classes
        else "the terms separate some zero counts from the rest"
    )
    return f"{cause}, so no finite optimum exists"


def doubt(problem: Problem) -> str:
    """Where no Hessian is formed that could tell."""
    n, p = problem.source.shape
    verdict = "no finite optimum exists, or no unique one" if p >= n else "a finite optimum cannot be proved"
    return f"with {p:,} terms and {n:,} rows {verdict}"


def refuse_free_terms(problem: Problem) -> InputError:
    return InputError(
        f"With only the unpenalized terms {reason(problem)} at any λ. Give those terms a positive penalty weight."
    )
