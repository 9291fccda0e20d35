"""Good subsets of every size, without proof: forward and backward selection with swaps, on a working set."""

import numpy as np
from scipy.linalg import qr, solve_triangular

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.subset_sweep import SMALLEST_PIVOT, step, sweep_in
from shrinkwise.runtime import clock
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.subset_columns import Columns

# Up to this many columns all are in the working set.
FEW_COLUMNS = 300
# The forward pass goes this far past the largest size, to give the backward pass another start.
OVERSHOOT = 4
MAX_SWAPS = 30
MAX_ROUNDS = 8
BLOCK_COLUMNS = 640
RESTARTS = 10
# Larger subsets get two rounds and no restarts, since each costs the cube of the size.
THOROUGH_SIZE = 64
# A fall in the rss below this share of the target's squared norm may be rounding.
RESOLUTION = 1e-15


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
        search.admit(usable)
        search.walk(max_size)
        if len(usable) > _batch(max_size):
            search.restart(max_size)
    elif max_size > 1:
        doubling = [] if only_largest else [2**power for power in range(1, (max_size - 1).bit_length())]
        for size in [*doubling, max_size]:
            if search.has_time() or size == max_size:
                _widen(search, columns, usable[_largest(gains, _batch(size))], size, workers)
    search.subsets[1] = usable[[gains.argmax()]]
    return search.subsets


class _Stepwise:
    """The best subset seen of each size, and a working set of columns that holds them all."""

    def __init__(self, columns: Columns, max_size: int, deadline: float, workers: Workers) -> None:
        self._columns, self._deadline, self._workers = columns, deadline, workers
        self.working = np.empty(0, dtype=np.intp)
        self.subsets = [self.working] * (max_size + 1)
        self.rss = np.full(max_size + 1, columns.target @ columns.target)

    def has_time(self) -> bool:
        return clock.now() < self._deadline

    def admit(self, newcomers: Indices) -> None:
        crowded = len(self.working) > 3 * len(newcomers)
        self.working = np.union1d(np.concatenate(self.subsets) if crowded else self.working, newcomers)
        block = np.vstack([self._columns.take(self.working).T, self._columns.target])
        block[:-1] /= np.sqrt(self._columns.squares[self.working])[:, None]
        self._products = block @ block.T
        self._row = np.empty(len(block))

    def walk(self, size: int) -> None:
        """Improve the subset of this size by swaps. Then go up to that size from nothing, and back down."""
        if len(self.subsets[size]) and self.has_time():
            self._begin(self.subsets[size])
            self._move(0)
        self._begin(self.subsets[0])
        reached = 0
        while reached < size + OVERSHOOT and self._table[-1, -1] > RESOLUTION * self.rss[0] and self._move(1):
            reached += 1
        while reached > 2 and self.has_time() and self._move(-1):
            reached -= 1

    def restart(self, size: int) -> None:
        """Replace some members of the best subset at random and swap from there, to leave a local optimum."""
        rng = np.random.default_rng(size)
        for _ in range(RESTARTS if size <= THOROUGH_SIZE else 0):
            subset = rng.permutation(self.subsets[size])
            if self.has_time():
                replaced = min((len(subset) + 1) // 2, MAX_SWAPS // 3)
                subset[:replaced] = rng.permutation(self.working)[:replaced]
                self._begin(subset)
                self._move(0)

    def _begin(self, subset: Indices) -> None:
        self._table = self._products.copy()
        self._inside, wanted = np.zeros((2, len(self.working)), dtype=bool)
        # A few columns at a time, which keeps one compiled call short.
        for start in range(0, len(subset), MAX_SWAPS):
            self._workers.tick()
            wanted[np.searchsorted(self.working, subset[start : start + MAX_SWAPS])] = True
            sweep_in(self._table, self._inside, wanted, self._row)

    def _move(self, change: int) -> bool:
        self._workers.tick()
        swaps = min(MAX_SWAPS, 4_000_000 // self._table.size) if self.has_time() else 0
        if not step(self._table, self._inside, change, swaps, self._row):
            return False
        count, rss = np.count_nonzero(self._inside), self._table[-1, -1]
        if count < len(self.rss) and rss < self.rss[count] - RESOLUTION * self.rss[0]:
            subset = self.working[self._inside]
            for larger in np.flatnonzero(self.rss[count:] > rss) + count:
                self.subsets[larger], self.rss[larger] = subset, rss
        return True


def _widen(search: _Stepwise, columns: Columns, newcomers: Indices, size: int, workers: Workers) -> None:
    """Bring the most promising columns into the working set until none outside it improves the subset by a swap."""
    small = SMALLEST_PIVOT * search.rss[0]
    settled = False
    for _ in range(MAX_ROUNDS if size <= THOROUGH_SIZE else 2):
        before = search.rss[size]
        search.admit(newcomers)
        search.walk(size)
        if settled:
            search.restart(size)
        if not search.has_time() or search.rss[size] <= small or (settled and search.rss[size] > before - small):
            return
        scores = _swap_gains(columns, search.subsets[size], workers)
        scores[search.working] = -np.inf
        newcomers = columns.usable[_largest(scores[columns.usable], _batch(size))]
        # Columns that fail alone can help together, so those nearest to helping still get a round, with restarts.
        settled = scores[newcomers].max() <= small


def _batch(size: int) -> int:
    return size + 40


def _largest(scores: Floats, count: int) -> Indices:
    return np.argpartition(-scores, min(count, len(scores) - 1))[:count]


def _swap_gains(columns: Columns, subset: Indices, workers: Workers) -> Floats:
    """For every column, the most that the rss falls when it takes the place of one in `subset`."""
    if len(subset) == 0:
        return np.zeros(columns.terms)
    basis, factor = qr(columns.take(subset), mode="economic", check_finite=False)
    # Unit vectors: what each member adds to the span of the others.
    own = solve_triangular(factor, np.eye(len(subset)), check_finite=False)
    own /= np.linalg.norm(own, axis=1)[:, None]
    explained = columns.target @ basis
    lost = (own @ explained)[:, None]

    def price(start: int) -> Floats:
        part = slice(start, start + width)
        shared = columns.times(basis.T, part)
        products = columns.products[part] - explained @ shared
        squares = np.maximum(columns.squares[part] - np.einsum("ij,ij->j", shared, shared), SMALLEST_PIVOT)
        freed = own @ shared
        return ((products + freed * lost) ** 2 / (squares + freed**2) - lost**2).max(axis=0)

    width = max(BLOCK_COLUMNS, columns.terms // 16)
    flops = basis.size * columns.terms
    return np.concatenate(workers.map(price, range(0, columns.terms, width), flops))
