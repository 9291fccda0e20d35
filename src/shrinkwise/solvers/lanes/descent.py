"""One lane's coordinate descent: when it stops, and what it keeps from call to call."""

from typing import Any, NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.active_set import Room
from shrinkwise.kernels.certificate import HIGH, L1, LOW
from shrinkwise.kernels.descent import SWEEPS_AT_ONCE, Groups, Singles, Stop, Trail, descend
from shrinkwise.kernels.hessians import DenseColumns, Hessian, entries_per_slot, image_length
from shrinkwise.kernels.inner_solvers import Sweeps
from shrinkwise.kernels.moves import owed_length
from shrinkwise.kernels.newton_rules import POLISHED_GAP
from shrinkwise.kernels.rays import NoRays, Rays
from shrinkwise.kernels.vectors import WIDTH
from shrinkwise.solvers.lanes.group_newton import polish_groups
from shrinkwise.solvers.lanes.tables import NO_GROUPS, Layout

NO_RAYS = NoRays(NO_GROUPS)
MOST_SWEEPS = 20_000
PATIENT_SWEEPS = 600  # before descent gives way to the active set, which may have to be compiled first
ROUGH, ROUGH_GAP = 0.2, 6e3  # times tol: the gain that a rough descent leaves, and the largest gap
ROUGH_ENTRIES = 25_000  # a shorter sweep costs too little to save, and its gains are too erratic to extrapolate


class Goal(NamedTuple):
    """Descent stops at a gap of `tol`·`null`, or `reduction` times its first."""

    null: float  # the null model's loss
    tol: float
    loss: float  # at least the loss at the start
    reduction: float = 0.0


def _common_slots(before: Layout, after: Layout) -> tuple[Indices, ...]:
    slots = np.full(1 + max(before.terms.max(), after.terms.max()), -1)
    slots[before.terms] = np.arange(len(before.terms))
    new = np.flatnonzero((old := slots[after.terms]) >= 0)
    return old[new], new


class Descent:
    """A fold's solutions are only scored, so its descent may be *rough*.

    It then stops on an estimate of what is left to gain, long before the duality gap can prove as much.
    """

    def __init__(self, is_rough: bool) -> None:
        self.is_rough, self.is_slow = is_rough, False
        self.diagonalized: tuple[Layout, Groups] | None = None  # holds while the Hessian does
        self._left: tuple[Layout, Floats, Trail] | None = None
        self._is_shuffled = np.zeros(1, bool)
        self._sweeps = 0.0  # spent on the strength that is being solved

    def _groups(self, layout: Layout) -> Groups:
        if self.diagonalized and self.diagonalized[0] is layout:
            return self.diagonalized[1]
        sizes = np.diff(layout.starts)
        widths = (sizes + -sizes % WIDTH).repeat(sizes)
        offsets = np.append(0, np.cumsum(widths))
        groups = Groups(layout.starts, offsets, np.zeros(offsets[-1]), np.full(len(widths), -1.0), NO_RAYS)
        if self.diagonalized:
            before, known = self.diagonalized
            old, new = _common_slots(before, layout)
            within = np.arange(widths[new].sum()) - (np.cumsum(widths[new]) - widths[new]).repeat(widths[new])
            source, target = (starts.repeat(widths[new]) + within for starts in (known.offsets[old], offsets[new]))
            groups.vectors[target], groups.values[new] = known.vectors[source], known.values[old]
        self.diagonalized = layout, groups
        return groups

    def _rays(self, hessian: Hessian, layout: Layout, is_wanted: bool) -> Rays | NoRays:
        """Where they are fewer than the dense columns, and take little room. A rough descent ends too soon to gain."""
        if type(hessian) is not DenseColumns:
            return NO_RAYS
        count, length, columns = len(layout.starts) - 1, image_length(hessian), len(layout.columns)
        is_small = count * length <= max(columns * length / layout.outputs, 2**22)
        count *= 1.5 * count <= columns and is_small and is_wanted
        vectors = DenseColumns(np.empty((count, length)), *np.empty((2, 1, length)))
        return Rays(np.empty(count, np.int64), vectors, np.empty((7, count)), np.empty(length))

    def _trail(self, layout: Layout, w: Floats) -> Trail:
        """The last call's, if this one goes on from its end."""
        trail = Trail(np.full(2, np.nan), w.copy())
        if self._left:
            before, end, known = self._left
            old, new = _common_slots(before, layout)
            if np.array_equal(end[old], w[new]):
                trail.strengths[:], trail.before[new] = known.strengths, known.before[old]
        return trail

    def sweeps(self, hessian: Hessian, layout: Layout, w: Floats, has_rays: bool = True) -> Sweeps:
        """All that a call of the kernel needs."""
        table, length = layout.table, image_length(hessian) + owed_length(hessian)
        units: Any = Singles(layout.starts, np.full(len(w), -1.0), NO_RAYS)
        if len(layout.starts):
            units = self._groups(layout)._replace(rays=self._rays(hessian, layout, has_rays and not self.is_rough))
        follows = bool(layout.outputs == 1 and table[L1, 0] == 0 and table[LOW, 0] < table[HIGH, 0])
        room = Room(np.zeros((8, len(w) + WIDTH)), np.empty((1, len(w)), np.int64), np.empty(length))
        earlier = np.zeros(len(w) + length + 1)
        rough = ROUGH * (self.is_rough and len(w) * entries_per_slot(hessian) > ROUGH_ENTRIES), ROUGH_GAP
        return Sweeps(layout.starts, units, follows, self._is_shuffled, self._trail(layout, w), earlier, room, *rough)

    def run(
        self,
        hessian: Hessian,
        terms: Indices,
        layout: Layout,
        w: Floats,
        g: Floats,
        goal: Goal,
        strengths: Floats,
        out: Floats,
        decrements: Floats,
    ) -> int:
        """How many strengths were solved, or given up."""
        allowed, entries = goal.tol * goal.null, entries_per_slot(hessian)
        has_rays = goal.tol > POLISHED_GAP or goal.reduction > 0  # at the same gap they leave fewer digits
        _, units, follows, is_shuffled, trail, earlier, room, *rough = self.sweeps(hessian, layout, w, has_rays)
        limits = (
            goal.loss or goal.null,
            0.8 * allowed,
            goal.reduction,
            *(share * allowed for share in rough),
            SWEEPS_AT_ONCE,
        )
        stop = Stop(*map(float, limits))
        problem = units, hessian, terms, layout.table, strengths
        solved = descend(*problem, w, g, follows, stop, is_shuffled, trail, earlier, room, out, decrements)
        self._left = None if goal.reduction else (layout, w.copy(), trail)  # a Newton step is on no path
        self._sweeps = self._sweeps * (solved == 0) + SWEEPS_AT_ONCE * (solved < len(strengths))
        if self._sweeps >= MOST_SWEEPS:
            decrements[solved], self._sweeps = max(decrements[solved], 2 * allowed), 0
            return solved + 1
        # A factor pays once the sweeps at one strength have cost as much as it would.
        active = int(np.count_nonzero(w))
        if self._sweeps > active * max(active / (100 * entries), 0.5):
            self.is_slow |= self._sweeps >= PATIENT_SWEEPS
            if len(layout.starts):
                polish_groups(hessian, terms, layout, strengths[solved], w, g)
        return solved
