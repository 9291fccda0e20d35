"""Which rows each fold trains on and is tested on.

Solvers fit all folds side by side, as *lanes*: lane 0 trains on every row, and lane k + 1 is fold k.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.storage import Selection


@dataclass(frozen=True)
class Partition:
    """Row i is tested in fold `labels[i]` and trained on in all others. The label `count` is never tested."""

    count: int
    labels: Indices

    def rows(self, rows: Selection) -> "Partition":
        return Partition(self.count, self.labels[rows])

    def only(self, folds: slice) -> "Partition":
        count = folds.stop - folds.start
        inside = (self.labels >= folds.start) & (self.labels < folds.stop)
        return Partition(count, np.where(inside, self.labels - folds.start, count))

    @cached_property
    def multiplicities(self) -> Indices:
        """(lanes, rows): how often each lane trains on each row, in the smallest unsigned type."""
        return (self.labels != np.arange(-1, self.count)[:, None]).view(np.uint8)

    @cached_property
    def cells(self) -> list[Indices]:
        """Sets of rows. The first `count` are the test sets, and each lane trains on a union of cells."""
        order = np.argsort(self.labels.astype(np.min_scalar_type(self.count)), kind="stable")
        ends = np.bincount(self.labels, minlength=self.count + 1).cumsum().tolist()
        return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def lanes_of_cells(self) -> Floats:
        """(lanes, cells): 1 where the lane trains on the cell."""
        return 1 - np.eye(self.count + 1, k=-1)


@dataclass(frozen=True)
class Splits:
    """Any training and test sets of `length` rows, as index arrays. They may overlap, and repeat rows."""

    length: int
    training: list[Indices]
    tests: list[Indices]

    @property
    def count(self) -> int:
        return len(self.tests)

    def rows(self, rows: Selection) -> "Splits":
        kept = np.arange(self.length)[rows]
        position = np.full(self.length, -1)
        position[kept] = np.arange(len(kept))
        moved = [at[at >= 0] for at in (position[index] for index in [*self.training, *self.tests])]
        return Splits(len(kept), moved[: self.count], moved[self.count :])

    def only(self, folds: slice) -> "Splits":
        return Splits(self.length, self.training[folds], self.tests[folds])

    @cached_property
    def multiplicities(self) -> Indices:
        counts = np.array([np.bincount(index, minlength=self.length) for index in self.cells[self.count :]])
        return counts.astype(np.min_scalar_type(counts.max(initial=0)))

    @cached_property
    def cells(self) -> list[Indices]:
        return [*self.tests, np.arange(self.length), *self.training]

    def lanes_of_cells(self) -> Floats:
        return np.eye(self.count + 1, 2 * self.count + 1, k=self.count)


Folds = Partition | Splits
