"""The two ways in which the compiled Newton loop minimizes a quadratic model, behind the same operations."""

import math
from typing import Any, NamedTuple

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.kernels import active_set, descent
from shrinkwise.kernels.active_set import Factor, Room
from shrinkwise.kernels.compiling import by_type, inside
from shrinkwise.kernels.descent import Stop, Trail

follow, descend = inside(active_set.follow), inside(descent.descend)


class ActiveSet(NamedTuple):
    starts: Indices  # empty
    factor: Factor
    room: Room


class Sweeps(NamedTuple):
    starts: Indices
    units: Any
    follows: bool
    is_shuffled: Mask
    trail: Trail
    earlier: Floats
    room: Room
    settled: float  # for `Stop`, in multiples of the allowed gap
    settled_gap: float


def _forget_factor(inner: Any) -> None:
    inner.factor.size[0] = 0


def _forget_curvatures(inner: Any) -> None:
    for slot in range(len(inner.units.values)):
        inner.units.values[slot] = -1


# The Hessian has changed.
forget = by_type(ActiveSet=_forget_factor, Sweeps=_forget_curvatures)


def _by_active_set(inner: Any, model: Any, w: Floats, g: Floats, goal: Any, spare: Floats) -> int:
    (hessian, terms, table, strength), (null, tol, _) = model, goal
    y_norm, enough = math.sqrt(2 * null), active_set.LEFT_OF_TOL * tol * null
    return follow(hessian, terms, table, strength, inner.factor, inner.room, w, g, y_norm, enough, spare, spare[1])


def _by_sweeps(inner: Any, model: Any, w: Floats, g: Floats, goal: Any, spare: Floats) -> int:
    (hessian, terms, table, strength), (null, tol, loss) = model, goal
    _, units, follows, is_shuffled, trail, earlier, room, settled, settled_gap = inner
    trail.strengths[0] = trail.strengths[1] = math.nan
    stop = Stop(
        loss or null,
        0.8 * tol * null,
        descent.STEP_REDUCTION,
        settled * tol * null,
        settled_gap * tol * null,
        descent.SWEEPS_AT_ONCE,
    )
    return descend(
        units, hessian, terms, table, strength, w, g, follows, stop, is_shuffled, trail, earlier, room, spare, spare[1]
    )


# Move `w` and its gradient `g` to the least of the model (hessian, terms, table, [strength]), for the goal (null loss,
# tol, present loss). 0 where the factor has no room, or the sweeps crawl. `spare` (2, slots) is scratch.
minimize = by_type(ActiveSet=_by_active_set, Sweeps=_by_sweeps)
