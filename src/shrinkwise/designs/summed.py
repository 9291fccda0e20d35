"""Rows of which each fold's sums are known. A *cell* is the test set of one fold, or all rows where there are none."""

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.source import Held, Source, merge
from shrinkwise.designs.sums import Root, Scatter, Spread
from shrinkwise.errors import InputError
from shrinkwise.runtime.workers import Workers

Roots = tuple[Root, ...]


def cell_scatter(rows: Rows, workers: Workers) -> Scatter:
    return rows.cell_scatter(workers)[: rows.fold_count] if rows.fold_count else rows.scatters(workers)[0]


def cell_roots(rows: Rows, workers: Workers, known: Scatter | None = None) -> Roots:
    """By Cholesky where that keeps the digits, else by QR.

    A factor whose relative error is small in every direction stays so when others are added to it.
    """
    sums, whole = known or cell_scatter(rows, workers), rows.only_folds(slice(0, 0))

    def root(cell: int) -> Root:
        if not sums.count[cell]:
            matrix, target = np.zeros((0, 1 + rows.shape[1])), np.zeros((0, rows.outputs))
            return Root(sums.origin, sums.y_origin, 0.0, matrix, target, np.zeros(rows.outputs))
        return sums[cell : cell + 1].root() or (whole.take(rows.folds.cells[cell]) if rows.folds else whole).root(
            0, workers
        )

    return tuple(workers.map(root, range(len(sums.count)), rows.design.stored))


class Known:
    """The sums of the cells, which all views of the same rows and folds share."""

    def __init__(self, scatter: Scatter | None = None, roots: Roots | None = None) -> None:
        self._values: dict[str, Any] = {"scatter": scatter, "roots": roots}
        self._lock = threading.RLock()

    def __reduce__(self) -> Any:
        """Work that is sent to a cluster mentions its source, but has no use for these."""
        return Known, ()

    def get(self, name: str, make: Callable[[], Any] | None = None) -> Any:
        with self._lock:
            if make and self._values.get(name) is None:
                self._values[name] = make()
            return self._values.get(name)


@dataclass(frozen=True)
class Tests:
    """Each fold's test rows as a root, which gives squared errors that no cancellation spoils."""

    roots: Roots

    @property
    def count(self) -> Floats:
        return np.array([root.count for root in self.roots])

    @property
    def weight(self) -> Floats:
        return np.array([root.matrix[:, 0] @ root.matrix[:, 0] for root in self.roots])

    def squared_errors(self, coefs: Floats) -> tuple[Floats, bool]:
        """As `Scatter.squared_errors`."""
        errors = []
        for root, values in zip(self.roots, coefs.copy(), strict=True):
            values[..., 0] += values[..., 1:] @ root.origin - root.y_origin
            errors.append(np.square(values @ root.matrix.T - root.target.T).sum(axis=-1) + root.rest)
        return np.array(errors), True


@dataclass(frozen=True)
class Summed:
    shape: tuple[int, ...]
    origin: Floats
    has_offset: bool
    targets: range  # of those that were summed
    folds: range  # the cells that are tested; all cells train
    known: Known = field(repr=False)

    @staticmethod
    def of(roots: Roots, has_offset: bool) -> "Summed":
        """With no fold chosen yet. Gram matrices lose least about the mean, which is exact for a constant column."""
        whole = functools.reduce(merge, roots)
        origin = whole.origin + whole.matrix[0, 1:] / whole.matrix[0, 0]
        y_origin = whole.y_origin + whole.target[0] / whole.matrix[0, 0]
        roots = tuple(root.moved(origin, y_origin) for root in roots)
        cells = [root.scatter() for root in roots]
        sums = (
            np.concatenate([getattr(cell, name) for cell in cells]) for name in ("count", "gram", "cross", "squares")
        )
        known = Known(Scatter(origin, y_origin, *sums), roots)
        return Summed((int(whole.count), len(origin)), origin, has_offset, range(len(y_origin)), range(0), known)

    @property
    def outputs(self) -> int:
        return len(self.targets)

    @property
    def fold_count(self) -> int:
        return len(self.folds)

    @property
    def has_rows(self) -> bool:
        return False

    def only_folds(self, folds: slice) -> Self:
        return replace(self, folds=self.folds[folds])

    def only_target(self, target: int) -> Self:
        return replace(self, targets=self.targets[target : target + 1])

    def _all_sums(self, workers: Workers) -> Scatter:
        return self.known.get("scatter")

    def _all_roots(self, workers: Workers) -> Roots:
        return self.known.get("roots")

    def _of_targets(self, root: Root) -> Root:
        own = self.targets
        return replace(root, y_origin=root.y_origin[own], target=root.target[:, own], rest=root.rest[own])

    def scatters(self, workers: Workers) -> tuple[Scatter, Scatter]:
        cells, own = self._all_sums(workers), self.targets
        cells = replace(cells, y_origin=cells.y_origin[own], cross=cells.cross[..., own], squares=cells.squares[:, own])
        members = np.arange(len(cells.count)) != np.array([-1, *self.folds])[:, None]
        with np.errstate(invalid="ignore"):
            return cells.unions(1.0 * members), cells[self.folds.start : self.folds.stop]

    def spread(self, workers: Workers) -> Spread:
        return self.scatters(workers)[0].spread()

    def root(self, lane: int, workers: Workers) -> Root:
        tested = self.folds[lane - 1] if lane else None
        cells = [self._of_targets(root) for at, root in enumerate(self._all_roots(workers)) if at != tested]
        return functools.reduce(merge, cells)

    def image_norms(self, lane: int, weights: Floats, centred: bool, workers: Workers) -> Floats:
        root = self.root(lane, workers)
        return np.linalg.norm(weights @ root.moved(self.origin * centred, root.y_origin).matrix.T, axis=1)

    def tests(self) -> Tests:
        return Tests(tuple(self._of_targets(self.known.get("roots")[fold]) for fold in self.folds))

    def without(self, position: int) -> Source:
        raise InputError("Only sums are left of these rows, so none can be left out.")

    def reduce(self, work: Callable[[Rows], Any], workers: Workers, flops_per_entry: float) -> Any:
        raise InputError("This fit needs the rows themselves, but only their sums are left. Pass the rows or a file.")

    def hold(self, work: Callable[[Rows], Any], workers: Workers, flops_per_entry: float) -> Held:
        return self.reduce(work, workers, flops_per_entry)
