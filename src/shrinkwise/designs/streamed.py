"""Rows that are read in passes, from files or on a cluster. Only what the work returns is held."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.parts import Parts, Work, total
from shrinkwise.designs.rows import Rows, image_norms
from shrinkwise.designs.source import Held
from shrinkwise.designs.summed import Known, Roots, Summed, cell_roots, cell_scatter
from shrinkwise.designs.sums import Scatter, Spread
from shrinkwise.runtime.workers import Workers


class Counted:
    """Moves the progress bar through one pass. In another process it does nothing."""

    def __init__(self, workers: Workers | None = None, label: str = "", rows: int | None = None) -> None:
        self._workers, self._label, self._rows, self._done = workers, label, rows, 0
        self(0)

    def __reduce__(self) -> Any:
        return Counted, ()

    def __call__(self, rows: int) -> None:
        if self._workers is not None:
            self._done += rows
            self._workers.progress.stage(self._label, self._rows)
            self._workers.tick(self._done)


def held_total(parts: Parts, work: Work, workers: Workers) -> Held:
    result = parts.gathered(work, workers)
    return lambda question: result.reduce(lambda value, *_: question(value), workers)


class Passes:
    """`read` turns each of the `parts` into `Rows`. If `size` is given, they are stored for the passes to come."""

    def __init__(self, parts: Parts, read: Work, rows: int, size: int | None) -> None:
        self._parts, self._read, self._rows, self._size = parts, read, rows, size
        self._stored = Known()
        self.count = 0

    def __reduce__(self) -> Any:
        """Work that is sent to a cluster mentions its source, but never makes a pass of its own."""
        return type(None), ()

    def _reader(self, read: Work, workers: Workers) -> Work:
        self.count += 1
        counted = Counted(workers, f"Pass {self.count + 1} over the rows", self._rows)

        def pieces(part: Any, at: int, own: Workers) -> Iterator[Rows]:
            for rows in read(part, at, own):
                yield rows
                counted(len(rows.y))

        return pieces

    def _store(self, workers: Workers) -> tuple[Parts, Work]:
        kept = self._size and self._parts.kept(self._reader(self._read, workers), self._size, workers)
        return (kept, _as_stored) if kept else (self._parts, self._read)

    def run(self, work: Callable[[Rows, Workers], Any], workers: Workers, hold: bool = False) -> Any:
        parts, read = self._stored.get("parts", lambda: self._store(workers))
        read = self._reader(read, workers)

        def over(part: Any, at: int, own: Workers) -> Any:
            return total(work(rows, own) for rows in read(part, at, own))

        return held_total(parts, over, workers) if hold else parts.reduce(over, workers)


def _as_stored(part: Iterable[Rows], at: int, workers: Workers) -> Iterable[Rows]:
    return part


@dataclass(frozen=True)
class Streamed(Summed):
    passes: Passes = field(repr=False)
    left_out: int | None = None

    @property
    def has_rows(self) -> bool:
        return True

    def _each(self, work: Callable[[Rows, Workers], Any], workers: Workers, hold: bool = False) -> Any:
        """With all folds and all targets."""
        left_out = self.left_out

        def rest(rows: Rows, own: Workers) -> Any:
            if left_out is not None and left_out in rows.positions:
                rows = rows.take(np.flatnonzero(rows.positions != left_out))
            return work(rows, own) if len(rows.y) else None

        return self.passes.run(rest, workers, hold)

    def _all_sums(self, workers: Workers) -> Scatter:
        return self.known.get("scatter", lambda: self._each(cell_scatter, workers))

    def _all_roots(self, workers: Workers) -> Roots:
        return self.known.get("roots", lambda: self._each(cell_roots, workers))

    def _viewed(self, work: Callable[[Rows], Any], flops_per_entry: float) -> Callable[[Rows, Workers], Any]:
        folds, targets = slice(self.folds.start, self.folds.stop), self.targets

        def viewed(rows: Rows, own: Workers) -> Any:
            rows = rows.only_folds(folds)
            rows = rows if rows.outputs == len(targets) else rows.only_target(targets[0])
            return rows.reduce(work, own, flops_per_entry)

        return viewed

    def reduce(self, work: Callable[[Rows], Any], workers: Workers, flops_per_entry: float) -> Any:
        return self._each(self._viewed(work, flops_per_entry), workers)

    def hold(self, work: Callable[[Rows], Any], workers: Workers, flops_per_entry: float) -> Held:
        return self._each(self._viewed(work, flops_per_entry), workers, hold=True)

    def spread(self, workers: Workers) -> Spread:
        if self.known.get("scatter") is not None:
            return super().spread(workers)
        weight, first, second = self.reduce(Rows.power_sums, workers, 8)
        return Spread.from_sums(weight, first, second, self.origin)

    def image_norms(self, lane: int, weights: Floats, centred: bool, workers: Workers) -> Floats:
        # Each lane asks in turn, and one pass for the roots answers them all. For a single lane, a product is quicker.
        if self.fold_count or self.known.get("roots"):
            return super().image_norms(lane, weights, centred, workers)
        return image_norms(self, lane, weights, centred, workers)

    def without(self, position: int) -> "Streamed":
        return replace(self, shape=(self.shape[0] - 1, self.shape[1]), known=Known(), left_out=position)
