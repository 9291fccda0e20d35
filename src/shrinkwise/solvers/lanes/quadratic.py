"""One lane's penalized least-squares problem: exactly by an active set, or by descent where that is cheaper."""

import math

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.active_set import LEFT_OF_TOL, Factor, Room, follow, newton_decrement
from shrinkwise.kernels.hessians import Gram, Hessian, SparseColumns, entries_per_slot, image_length
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.lanes.descent import Descent, Goal
from shrinkwise.solvers.lanes.tables import Layout

LARGEST_FACTOR = 6000  # 144 MB


class Quadratic:
    """Keeps what it has factored from call to call, while the Hessian stays the same."""

    def __init__(self, workers: Workers, is_rough: bool = False, few_rows: int = 0) -> None:
        """Sparse columns of up to `few_rows` rows take the active set, which cannot grow far past their number."""
        self._few_rows = few_rows
        self.workers, self.descent = workers, Descent(is_rough)
        self._factor = Factor(np.empty(0), np.empty(0, dtype=np.int64), np.zeros(1, dtype=np.int64), np.zeros(1))

    @property
    def has_factor(self) -> bool:
        return bool(self._factor.size[0] or self.descent.diagonalized)

    def forget(self) -> None:
        """The Hessian has changed."""
        self._factor.size[0], self.descent.diagonalized = 0, None

    def renumber(self, new_slots: Floats) -> None:
        """Slot i is now `new_slots[i]`, or gone where that is −1."""
        slots = self._factor.slots[: self._factor.size[0]]
        slots[:] = new_slots[slots]
        if (slots < 0).any():
            self._factor.size[0] = 0

    def minimize(
        self, hessian: Hessian, terms: Indices, layout: Layout, strengths: Floats, w: Floats, g: Floats, goal: Goal
    ) -> tuple[Floats, Floats]:
        """The solutions (λ, slots) and their Newton decrements. `w` and its gradient `g` move to the last one."""
        count, size, entries = len(strengths), len(w), entries_per_slot(hessian)
        out, decrements, done = np.empty((count, size)), np.zeros(count), 0
        step = max(int(4e7 // (size * max(entries, size / 4))), 8 if type(hessian) is SparseColumns else 1)
        while done < count:  # in steps, so that Ctrl-C is seen between them
            self.workers.tick()
            part = strengths, out, decrements
            if done or step < count:
                part = strengths[done : done + step], out[done : done + step], decrements[done : done + step]
            if self.descends(hessian, layout, int(np.count_nonzero(w))):
                self._factor.size[0] = 0
                done += self.descent.run(hessian, terms, layout, w, g, goal, *part)
                continue
            y_norm, enough = math.sqrt(2 * goal.null), LEFT_OF_TOL * goal.tol * goal.null
            memory = self.factor_for(w), Room.of(size, image_length(hessian))
            solved = follow(hessian, terms, layout.table, part[0], *memory, w, g, y_norm, enough, *part[1:])
            if solved < len(part[0]):
                self.larger_factor(size)
            done += solved
        return out, decrements

    def step(
        self, hessian: Hessian, terms: Indices, layout: Layout, strength: float, w: Floats, g: Floats, goal: Goal
    ) -> tuple[Floats, float]:
        """A Newton step: the minimizer of the model with gradient `g` at `w`, and ½δᵀ(H + strength·l2)δ."""
        moved, g_moved = w.copy(), g.copy()
        self.minimize(hessian, terms, layout, np.array([strength]), moved, g_moved, goal)
        return moved, newton_decrement(layout.table, strength, w, g, moved, g_moved)

    def factor_for(self, w: Floats) -> Factor:
        """With room for the active weights, and for some to enter."""
        active = int(np.count_nonzero(w))
        return self._make_room(min(len(w), active * 5 // 4 + 128) if len(self._factor.slots) <= active else 0)

    def larger_factor(self, slots: int) -> Factor:
        return self._make_room(min(slots, len(self._factor.slots) * 3 // 2 + 32))

    def descends(self, hessian: Hessian, layout: Layout, active: int) -> bool:
        if len(layout.starts) or active >= LARGEST_FACTOR:
            return True
        if self.descent.is_slow or type(hessian) is Gram:
            return False
        if type(hessian) is SparseColumns:
            return hessian.variance.size > self._few_rows
        # A solve costs active², and a descent some tens of passes over the active columns.
        return active > max(4 * entries_per_slot(hessian), 1000)

    def _make_room(self, capacity: int) -> Factor:
        old = self._factor
        if capacity > len(old.slots):
            size = int(old.size[0])
            self._factor = old._replace(
                packed=np.empty(capacity * (capacity + 1) // 2), slots=np.empty(capacity, dtype=np.int64)
            )
            self._factor.packed[: size * (size + 1) // 2] = old.packed[: size * (size + 1) // 2]
            self._factor.slots[:size] = old.slots[:size]
        return self._factor
