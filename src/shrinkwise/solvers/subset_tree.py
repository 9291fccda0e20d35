"""Runs branch and bound on all threads, and keeps the bounds that it has established.

The search goes in rounds. A round deals the open nodes to lanes, gives each lane a fixed amount of work, and then pools
their best subsets. Nothing in that depends on the clock or the thread count, so neither does a finished search.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.kernels.subset_branch import DEPENDENT, NULL_PIVOT, explore
from shrinkwise.kernels.vectors import WIDTH
from shrinkwise.runtime import clock
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.subset_columns import Columns

# Residual norms closer than this share of the target's norm are a tie, which the earlier subset wins.
TIE = 1e-12
MAX_LANES = 64
# The work of one compiled call: about 2 ms at first, and at most about 50 ms.
FIRST_SLICE, LAST_SLICE = 4e6, 1e8
# Reopening a node drops columns one by one, which with more of them would make a call too long.
MAX_DUAL_COLUMNS = 750


class Tree:
    """The search over the usable columns. `best` and `lower` bracket the optimal rss of each size."""

    def __init__(self, columns: Columns, subsets: list[Indices], rss: Floats) -> None:
        block = columns.take(columns.usable)
        distinct, copy_of = _distinct(block, columns.squares[columns.usable])
        self._names = columns.usable[distinct]
        self.terms = terms = len(distinct)
        self.best = np.minimum.accumulate(rss)
        self._members = np.zeros((len(rss), terms), dtype=bool)
        for size, best in enumerate(self.best):
            subset = subsets[np.argmax(rss == best)]
            self._members[size, copy_of[np.searchsorted(columns.usable, subset)]] = True

        factor, order, reflectors = lapack.dgeqp3(block[:, distinct], lwork=34 * (terms + 1))[:3]
        depth, order = len(reflectors), order - 1
        rotated = lapack.dormqr("L", "T", factor[:, :depth], reflectors, columns.target[:, None], 1)[0][:, 0]
        factor, target = np.triu(factor[:depth]), rotated[:depth]
        self._names, self._members = self._names[order], np.ascontiguousarray(self._members[:, order])
        diagonal = abs(factor.diagonal())
        self.rank = rank = int(np.count_nonzero(diagonal > DEPENDENT))
        self.sure_rank = int(np.count_nonzero(diagonal > 1000 * DEPENDENT))
        self._floor = float(rotated[depth:] @ rotated[depth:])
        self._tie = TIE * float(np.sqrt(rss[0]))

        self._start = np.zeros((1, terms + 1))
        # Dropping columns costs nothing until the rest are independent, which wide data reaches too late to help.
        self.has_bounds = terms <= min(MAX_DUAL_COLUMNS, 1.5 * rank + 8)
        inverse, null, unreached, self._slack = np.empty((0, 0)), np.empty((0, 0)), 0.0, 0.0
        if self.has_bounds:
            inverse, null = np.zeros((terms, rank)), np.empty((terms, 0))
            inverse[:rank] = lapack.dtrtri(factor[:rank, :rank])[0]
            squares = np.einsum("ij,ij->i", inverse, inverse)
            rounding = 8 * np.finfo(float).eps
            if rank < terms:
                null = np.linalg.qr(np.vstack([-inverse[:rank] @ factor[:rank, rank:], np.eye(terms - rank)]))[0]
                rounding = rounding / NULL_PIVOT + 8 * diagonal[rank:].max(initial=0)
            self._slack = float(rounding * np.sqrt(squares.sum() * rss[0]))
            # What the columns past the rank explain is rounding, unless the rank is in doubt.
            if diagonal[rank:].max(initial=0) < DEPENDENT / 100:
                unreached = float(target[rank:] @ target[rank:])
            needed = np.einsum("ij,ij->i", null, null) <= DEPENDENT**2
            self._start += unreached
            self._start[0, :-1][needed] += (inverse[needed] @ target[:rank]) ** 2 / squares[needed]
        coordinates = target[: inverse.shape[1]]
        arrays = map(_padded, (factor.T, target, inverse, null, coordinates))
        self._root: tuple[Any, ...] = (*arrays, self._floor, unreached, self._tie, self._slack)
        self.lower = self._bounds(self._start)

    def subsets(self) -> list[Indices]:
        return [self._names[members] for members in self._members]

    def level_bytes(self) -> int:
        """The memory that a thread needs for each level of the tree."""
        return sum(self._root[index].nbytes for index in (0, 2, 3))

    def search(self, smallest: int, largest: int, deadline: float, workers: Workers, effort: float = np.inf) -> None:
        """Close the gap of these sizes, stopping early at the deadline or after `effort` units of work."""
        tasks, lanes, spent = self._start, 1, 0.0
        # Reopening a node takes about this much work, and must stay a small part of a call.
        reopening = self.terms**2 * (self.terms if self.has_bounds else self._root[0].shape[1] / 8)
        while len(tasks) and spent < effort and clock.now() < deadline:
            budget = min(max(FIRST_SLICE, spent / (2 * MAX_LANES), 8 * reopening), max(LAST_SLICE, reopening))
            lanes = min(lanes, len(tasks))
            run = partial(self._run, smallest, largest, budget, deadline)
            results = workers.map(run, [tasks[lane::lanes] for lane in range(lanes)])
            for _, best, members, work in results:
                better = np.flatnonzero(best < self.best[: largest + 1])
                self.best[better], self._members[better] = best[better], members[better]
                spent += work
            tasks = np.concatenate([result[0] for result in results])
            # Lanes start from the end, with the nodes of highest bound: those close soonest, so few stay open.
            tasks = tasks[np.argsort(tasks[:, -1], kind="stable")]
            lanes = min(2 * lanes, MAX_LANES)
            workers.tick()
        sizes = slice(smallest, largest + 1)
        self.lower[sizes] = np.maximum(self.lower, np.minimum(self._bounds(tasks), self.best))[sizes]

    def _bounds(self, tasks: Floats) -> Floats:
        """A subset of size k lacks one of the k + 1 columns that its node would miss most."""
        ranked = np.full((len(tasks), len(self.best)), -np.inf)
        ranked[:, : self.terms] = -np.sort(-tasks[:, :-1], axis=1)[:, : len(self.best)]
        bounds = np.maximum(ranked, tasks[:, -1:]).min(axis=0, initial=np.inf)
        return self._floor + np.maximum(np.sqrt(bounds) - self._slack, 0) ** 2

    def _run(
        self, smallest: int, largest: int, budget: float, deadline: float, tasks: Floats
    ) -> tuple[Floats, Floats, Mask, float]:
        levels, terms = largest + 1, self.terms
        best, members = self.best[:levels].copy(), self._members[:levels].copy()
        if clock.now() >= deadline:
            return tasks, best, members, 0.0
        columns, _, inverse, null = self._root[:4]
        space = (
            *(np.empty((levels, *rows.shape)) for rows in (columns, inverse, null)),
            np.empty((levels, columns.shape[1])),  # residuals
            np.empty((levels, 4, terms)),  # sums over the primal rows, and their noise
            np.empty((levels, terms)),  # bounds without each column
            np.empty((3, levels)),  # each node's bound, the rss of its fixed columns, and that of all its columns
            np.empty((2, levels)),  # goals
            *np.empty((3, 4, terms)),  # scratch, and sums over the dual and null rows
            *(np.zeros(rows.shape[1]) for rows in (columns, inverse, null)),  # pivots
            np.empty((terms + 3, terms)),  # inner products of the primal rows
        )
        counters = np.empty((levels, terms), dtype=np.int64), np.tile(np.arange(levels, dtype=np.int64), (6, 1))
        stack = np.concatenate([tasks, np.empty((levels, terms + 1))])
        pending, work = explore(stack, len(tasks), float(budget), smallest, best, members, self._root, space, counters)
        return stack[:pending], best, members, work


def _padded(array: Floats) -> Floats:
    """Rows lengthened with zeros to whole vector registers."""
    length = array.shape[-1]
    padded = np.zeros((*array.shape[:-1], length + -length % WIDTH))
    padded[..., :length] = array
    return padded


def _distinct(block: Floats, squares: Floats) -> tuple[Indices, Indices]:
    """One column of each set of parallel ones, and for every column the position of its set among those."""
    unit = block / np.sqrt(squares)
    # Parallel columns are neighbours when sorted by the size of their product with an irregular vector.
    keys = np.sin(np.arange(1.0, len(block) + 1) ** 2) @ unit
    order = np.argsort(abs(keys), kind="stable")
    label = np.arange(len(order))
    for index in np.flatnonzero(np.diff(abs(keys[order])) < DEPENDENT * len(block)):
        first, second = order[index : index + 2]
        if np.linalg.norm(unit[:, first] - np.sign(keys[first] * keys[second]) * unit[:, second]) < DEPENDENT / 100:
            label[second] = label[first]
    return np.unique(label, return_index=True, return_inverse=True)[1:]
