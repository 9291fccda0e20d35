"""One lane's penalized least-squares problem: exactly by an active set, or by descent where that is cheaper."""

import math
from typing import NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.active_set import Factor, follow
from shrinkwise.kernels.certificate import HIGH, L1, L2, LOW
from shrinkwise.kernels.hessians import DenseColumns, Gram, Hessian, SparseColumns
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.lanes.tables import Layout

LARGEST_FACTOR = 6000  # 144 MB
MOST_SWEEPS = 20_000
SWEEPS_AT_ONCE = 150
PATIENT_SWEEPS = 600  # before descent gives way to the active set, which may have to be compiled first
ROUGH, ROUGH_GAP = 0.05, 3e3  # times tol: the gain that a rough descent leaves, and the largest gap
ROUGH_ENTRIES = 25_000  # a shorter sweep costs too little to save, and its gains are too erratic to extrapolate


class Goal(NamedTuple):
    """Descent stops at a gap of `tol`·`null`, or `reduction` times its first."""

    null: float  # the null model's loss
    tol: float
    loss: float  # at least the loss at the start
    reduction: float = 0.0


class Quadratic:
    """Keeps the factor of the active set from call to call, while the Hessian stays the same.

    A fold's solutions are only scored, so its descent may be *rough*: it then stops on an estimate of what is left to
    gain, long before the duality gap can prove as much.
    """

    def __init__(self, workers: Workers, is_rough: bool = False) -> None:
        self._workers, self.is_rough = workers, is_rough
        self._factor = Factor(np.empty(0), np.empty(0, dtype=np.int64), np.zeros(1, dtype=np.int64), np.zeros(1))
        self._pace = np.array([1.0, 0.0])
        self._descent_is_slow = False
        self._sweeps = 0  # spent on the strength that is being solved

    @property
    def has_factor(self) -> bool:
        return bool(self._factor.size[0])

    def forget(self) -> None:
        """The Hessian has changed."""
        self._factor.size[0] = 0

    def renumber(self, new_slots: Floats) -> None:
        """Slot i is now `new_slots[i]`, or gone where that is −1."""
        slots = self._factor.slots[: self._factor.size[0]]
        slots[:] = new_slots[slots]
        if (slots < 0).any():
            self.forget()

    def minimize(
        self, hessian: Hessian, terms: Indices, layout: Layout, strengths: Floats, w: Floats, g: Floats, goal: Goal
    ) -> tuple[Floats, Floats]:
        """The solutions (λ, slots) and their Newton decrements. `w` and its gradient `g` move to the last one."""
        count, size, entries = len(strengths), len(w), _entries_per_slot(hessian)
        out, decrements, done = np.empty((count, size)), np.zeros(count), 0
        step = max(int(4e7 // (size * max(entries, size / 4))), 8 if type(hessian) is SparseColumns else 1)
        while done < count:  # in steps, so that Ctrl-C is seen between them
            self._workers.tick()
            part = strengths, out, decrements
            if done or step < count:
                part = strengths[done : done + step], out[done : done + step], decrements[done : done + step]
            active = int(np.count_nonzero(w))
            if self._descends(hessian, layout, active, entries):
                done += self._descend(hessian, terms, layout, w, g, goal, *part)
                continue
            if len(self._factor.slots) <= active:
                self._make_room(min(size, active * 5 // 4 + 128))
            y_norm, enough = math.sqrt(2 * goal.null), 1e-10 * goal.tol * goal.null
            solved = follow(hessian, terms, layout.table, part[0], self._factor, w, g, y_norm, enough, *part[1:])
            if solved < len(part[0]):
                self._make_room(min(size, len(self._factor.slots) * 3 // 2))
            done += solved
        return out, decrements

    def step(
        self, hessian: Hessian, terms: Indices, layout: Layout, strength: float, w: Floats, g: Floats, goal: Goal
    ) -> tuple[Floats, float]:
        """A Newton step: the minimizer of the model with gradient `g` at `w`, and ½δᵀ(H + strength·l2)δ."""
        moved, g_moved = w.copy(), g.copy()
        self.minimize(hessian, terms, layout, np.array([strength]), moved, g_moved, goal)
        step = moved - w
        curved = step.dot(g - g_moved) + (strength * step.dot(layout.table[L2] * step) if layout.has_l2 else 0)
        return moved, abs(float(curved)) / 2

    def _descends(self, hessian: Hessian, layout: Layout, active: int, entries: float) -> bool:
        if len(layout.starts) or active >= LARGEST_FACTOR:
            return True
        if self._descent_is_slow or type(hessian) is Gram:
            return False
        # A solve costs active², and a descent some tens of passes over the active columns.
        return type(hessian) is SparseColumns or active > max(4 * entries, 1000)

    def _make_room(self, capacity: int) -> None:
        old = self._factor
        if capacity > len(old.slots):
            size = int(old.size[0])
            self._factor = old._replace(
                packed=np.empty(capacity * (capacity + 1) // 2), slots=np.empty(capacity, dtype=np.int64)
            )
            self._factor.packed[: size * (size + 1) // 2] = old.packed[: size * (size + 1) // 2]
            self._factor.slots[:size] = old.slots[:size]

    def _descend(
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
        from shrinkwise.kernels.descent import Groups, Singles, Stop, descend

        self.forget()
        table, starts, allowed = layout.table, layout.starts, goal.tol * goal.null
        offsets = np.append(0, np.cumsum(np.diff(starts) ** 2)) if len(starts) else starts
        units = Groups(starts, offsets, np.empty(offsets[-1])) if len(starts) else Singles(starts)
        follows = bool(layout.outputs == 1 and table[L1, 0] == 0 and table[LOW, 0] < table[HIGH, 0])
        is_rough = self.is_rough and len(w) * _entries_per_slot(hessian) > ROUGH_ENTRIES
        rough = ROUGH * allowed * is_rough, ROUGH_GAP * allowed
        limits = goal.loss or goal.null, 0.8 * allowed, goal.reduction, *rough, SWEEPS_AT_ONCE
        stop = Stop(*map(float, limits))
        solved = descend(units, hessian, terms, table, strengths, w, g, follows, stop, self._pace, out, decrements)
        self._sweeps = self._sweeps * (solved == 0) + SWEEPS_AT_ONCE * (solved < len(strengths))
        if self._sweeps >= MOST_SWEEPS:
            decrements[solved], self._sweeps = max(decrements[solved], 2 * allowed), 0
            return solved + 1
        # A factor pays once the sweeps at one strength have cost as much as it would.
        active = int(np.count_nonzero(w))
        if self._sweeps > active * max(active / (100 * _entries_per_slot(hessian)), 0.5):
            self._descent_is_slow |= self._sweeps >= PATIENT_SWEEPS
            if len(starts):
                from shrinkwise.solvers.lanes.group_newton import polish_groups

                polish_groups(hessian, terms, layout, strengths[solved], w, g)
        return solved


def _entries_per_slot(hessian: Hessian) -> float:
    if type(hessian) is DenseColumns:
        return hessian.variance.shape[1]
    return len(hessian.matrix) if type(hessian) is Gram else len(hessian.values) / len(hessian.starts)
