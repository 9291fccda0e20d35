"""Good subsets of every size, without proof: forward and backward selection with swaps, on a working set."""

import time

import numpy as np
from scipy.linalg import qr, solve_triangular

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.subset_sweep import SMALLEST_PIVOT, step, sweep_in
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.subset_columns import BLOCK_ENTRIES, Columns

# Up to this many columns all are in the working set.
FEW_COLUMNS = 300
# The forward pass goes this far past the largest size, to give the backward pass another start.
OVERSHOOT = 4
MAX_SWAPS = 30
MAX_ROUNDS = 8


def good_subsets(
    columns: Columns, max_size: int, only_largest: bool, deadline: float, workers: Workers
) -> list[Indices]:
    """A subset of at most k columns for each k up to `max_size`. Those of sizes 0 and 1 are the best."""
    usable = columns.usable
    search = _Stepwise(columns, max_size, deadline, workers)
    if max_size == 0:
        return search.subsets
    gains = columns.products[usable] ** 2 / columns.squares[usable]
    if len(usable) <= FEW_COLUMNS:
        search.walk(usable, max_size)
    else:
        newcomers = usable[_largest(gains, _batch(max_size if only_largest else 0))]
        working = newcomers
        doubling = [] if only_largest else [2**power for power in range(1, (max_size - 1).bit_length())]
        for size in [*doubling, max_size]:
            if time.monotonic() >= deadline and size < max_size:
                continue
            if len(working) < size + OVERSHOOT:
                newcomers = np.union1d(newcomers, usable[_largest(gains, _batch(size))])
            for _ in range(MAX_ROUNDS):
                if len(working) > 3 * _batch(size):
                    working = np.concatenate(search.subsets)
                working = np.union1d(working, newcomers)
                search.walk(working, size)
                if time.monotonic() >= deadline:
                    break
                scores = _swap_gains(columns, search.subsets[size])
                scores[working] = -np.inf
                newcomers = usable[_largest(scores[usable], _batch(size))]
                if scores[newcomers].max() <= SMALLEST_PIVOT * search.rss[0]:
                    break
    search.subsets[1] = usable[[gains.argmax()]]
    return search.subsets


def _batch(size: int) -> int:
    return size + 40


def _largest(scores: Floats, count: int) -> Indices:
    return np.argpartition(-scores, min(count, len(scores) - 1))[:count]


class _Stepwise:
    """The best subset seen of each size."""

    def __init__(self, columns: Columns, max_size: int, deadline: float, workers: Workers) -> None:
        self._columns, self._deadline, self._workers = columns, deadline, workers
        sizes = max_size + 1
        self.subsets = [np.empty(0, dtype=np.intp)] * sizes
        self.rss = np.full(sizes, columns.target @ columns.target)

    def walk(self, working: Indices, size: int) -> None:
        """Go up to `size` and back down among the `working` columns, which hold every subset recorded so far."""
        block = np.vstack([self._columns.take(working).T, self._columns.target])
        block[:-1] /= np.sqrt(self._columns.squares[working])[:, None]
        start = block @ block.T
        row = np.empty(len(start))
        # Keeps one compiled call short, however large the table.
        swaps = min(MAX_SWAPS, 1 + 100_000_000 // start.size)

        def move(change: int) -> bool:
            self._workers.tick()
            if not step(table, inside, change, swaps if time.monotonic() < self._deadline else 0, row):
                return False
            count, rss = np.count_nonzero(inside), table[-1, -1]
            if count < len(self.rss) and rss < self.rss[count] - SMALLEST_PIVOT**1.5 * self.rss[0]:
                subset = working[inside]
                for larger in np.flatnonzero(self.rss[count:] > rss) + count:
                    self.subsets[larger], self.rss[larger] = subset, rss
            return True

        if len(self.subsets[size]):
            table, inside = start.copy(), np.zeros(len(working), dtype=bool)
            sweep_in(table, inside, np.isin(working, self.subsets[size]), row)
            move(0)
        table, inside = start, np.zeros(len(working), dtype=bool)
        reached = 0
        while reached < size + OVERSHOOT and table[-1, -1] > SMALLEST_PIVOT**1.5 * self.rss[0] and move(1):
            reached += 1
        while reached > 2 and time.monotonic() < self._deadline and move(-1):
            reached -= 1


def _swap_gains(columns: Columns, subset: Indices) -> Floats:
    """For every column, the most that the rss falls when it takes the place of one in `subset`."""
    if len(subset) == 0:
        return np.zeros(columns.terms)
    basis, factor = qr(columns.take(subset), mode="economic", check_finite=False)
    # Unit vectors: what each member adds to the span of the others.
    own = solve_triangular(factor, np.eye(len(subset)), check_finite=False)
    own /= np.linalg.norm(own, axis=1)[:, None]
    explained = columns.target @ basis
    lost = (own @ explained)[:, None]
    shared = columns.times(basis.T)
    products = columns.products - explained @ shared
    squares = columns.squares * (1 + SMALLEST_PIVOT) - np.einsum("ij,ij->j", shared, shared)
    squares = np.maximum(squares, SMALLEST_PIVOT)
    gains = np.empty(columns.terms)
    width = max(64, BLOCK_ENTRIES // 256 // len(subset))
    for start in range(0, columns.terms, width):
        part = slice(start, start + width)
        freed = own @ shared[:, part]
        gains[part] = ((products[part] + freed * lost) ** 2 / (squares[part] + freed**2) - lost**2).max(axis=0)
    return gains
