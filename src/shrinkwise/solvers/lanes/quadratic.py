"""One lane's penalized least-squares problem: exactly by an active set, or by descent where that is cheaper."""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.kernels.active_set import Factor, follow
from shrinkwise.kernels.certificate import HIGH, L1, L2, LOW
from shrinkwise.kernels.hessians import Gram, Hessian, SparseColumns
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.lanes.tables import Layout

LARGEST_FACTOR = 6000  # 144 MB
MOST_SWEEPS = 20_000
SWEEPS_BEFORE_FACTORING = 150


class Quadratic:
    """Keeps the factor of the active set from call to call, while the Hessian stays the same."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._factor = Factor(np.empty(0), np.empty(0, dtype=np.int64), np.zeros(1, dtype=np.int64), np.zeros(1))
        self._relaxation = np.ones(1)
        self._descent_is_slow = False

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
        self,
        hessian: Hessian,
        terms: Floats,
        layout: Layout,
        strengths: Floats,
        w: Floats,
        g: Floats,
        null: float,
        tol: float,
        loss: float | None = None,
        reduction: float = 0.0,
    ) -> tuple[Floats, Floats]:
        """The solutions (λ, slots) and their Newton decrements. `w` and its gradient `g` move to the last one.

        `null` is the null model's loss. Descent stops at a gap of `tol`·null, or `reduction` times its first.
        """
        out, decrements = np.empty((len(strengths), len(w))), np.zeros(len(strengths))
        entries = _entries_per_slot(hessian)
        step = max(int(4e7 // (len(w) * max(entries, len(w) / 4))), 1)  # so that Ctrl-C is seen between calls
        done, sweeps = 0, 0
        while done < len(strengths):
            self._workers.tick()
            rest = slice(done, done + (max(step, 8) if isinstance(hessian, SparseColumns) else step))
            if not self._descends(hessian, layout, w, entries):
                self._make_room(min(len(w), 2 * int(np.count_nonzero(w)) + 256))
                solved = follow(
                    hessian,
                    terms,
                    layout.table,
                    strengths[rest],
                    self._factor,
                    w,
                    g,
                    np.sqrt(2 * null),
                    1e-10 * tol * null,
                    out[rest],
                    decrements[rest],
                )
                if solved < len(out[rest]):
                    self._make_room(min(len(w), 2 * len(self._factor.slots)))
            else:
                solved = self._descend(
                    hessian,
                    terms,
                    layout,
                    strengths[rest],
                    w,
                    g,
                    loss or null,
                    0.8 * tol * null,
                    reduction,
                    out[rest],
                    decrements[rest],
                )
                sweeps = sweeps * (solved == 0) + SWEEPS_BEFORE_FACTORING * (solved < len(out[rest]))
                self._descent_is_slow |= sweeps > 0
                if sweeps and len(layout.starts):
                    from shrinkwise.solvers.lanes.group_newton import polish_groups

                    polish_groups(hessian, terms, layout, strengths[done + solved], w, g)
                if sweeps >= MOST_SWEEPS:
                    solved, sweeps = solved + 1, 0
            done += solved
        return out, decrements

    def step(
        self,
        hessian: Hessian,
        terms: Floats,
        layout: Layout,
        strength: float,
        w: Floats,
        g: Floats,
        null: float,
        tol: float,
        loss: float,
    ) -> tuple[Floats, float]:
        """A Newton step: the minimizer of the model with gradient `g` at `w`, and ½δᵀ(H + strength·l2)δ."""
        moved, g_moved = w.copy(), g.copy()
        self.minimize(hessian, terms, layout, np.array([strength]), moved, g_moved, null, tol / 4, loss, reduction=0.02)
        step = moved - w
        return moved, abs(float(step @ (g - g_moved + strength * layout.table[L2] * step))) / 2

    def _descends(self, hessian: Hessian, layout: Layout, w: Floats, entries: float) -> bool:
        if len(layout.starts):
            return True
        active = int(np.count_nonzero(w))
        if active >= LARGEST_FACTOR:
            return True
        if self._descent_is_slow:
            return False
        # A solve costs active², and a descent some tens of passes over the active columns.
        return not isinstance(hessian, Gram) and (isinstance(hessian, SparseColumns) or active > max(4 * entries, 1000))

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
        terms: Floats,
        layout: Layout,
        strengths: Floats,
        w: Floats,
        g: Floats,
        loss: float,
        enough: float,
        reduction: float,
        out: Floats,
        decrements: Floats,
    ) -> int:
        from shrinkwise.kernels.descent import Groups, Singles, descend

        self.forget()
        table, starts = layout.table, layout.starts
        offsets = np.append(0, np.cumsum(np.diff(starts) ** 2))
        units = Groups(starts, offsets, np.empty(offsets[-1])) if len(starts) else Singles(starts)
        follows = bool(layout.outputs == 1 and table[L1, 0] == 0 and table[LOW, 0] < table[HIGH, 0])
        return descend(
            units,
            hessian,
            terms,
            table,
            strengths,
            w,
            g,
            follows,
            loss,
            enough,
            reduction,
            SWEEPS_BEFORE_FACTORING,
            self._relaxation,
            out,
            decrements,
        )


def _entries_per_slot(hessian: Hessian) -> float:
    if isinstance(hessian, SparseColumns):
        return len(hessian.values) / len(hessian.starts)
    return len(hessian.matrix) if isinstance(hessian, Gram) else hessian.variance.shape[1]
