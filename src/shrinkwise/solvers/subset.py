"""Best subsets for each lane, within one time limit. Row k of its path is the best subset of at most k terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Sparse
from shrinkwise.designs.sums import Scatter
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime import clock
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.solver import Coefs, Fits, Solved, Solver, Span
from shrinkwise.solvers.subset_search import best_subsets

# With more terms than rows every large subset interpolates, so sizes are tried up to half the rows, and this many.
MOST_SIZES_WHEN_WIDE = 100


@dataclass(frozen=True)
class _Search:
    coefs: Coefs
    rss: Floats
    lower_bound: Floats
    proved: Floats
    sizes: Floats
    null: float


class Subset(Solver):
    def __init__(self, problem: Problem, workers: Workers) -> None:
        super().__init__(problem, workers)
        self._keep = problem.omega.weights == 0

    @staticmethod
    def folds_at_once(problem: Problem) -> int:
        return max(2**26 // (problem.source.shape[1] + 1) ** 2, 20)

    @property
    def weight(self) -> float:
        return float(self._spread.weight[0])

    @property
    def sds(self) -> Floats:
        return self._spread.sd[0]

    def span(self) -> Span:
        raise NotImplementedError("Best subsets are indexed by size.")

    def why_not_zero(self) -> None:
        return None

    def usual_largest(self) -> int:
        n, candidates = self.problem.source.shape[0], int((~self._keep).sum())
        room = max(n - self.problem.intercept - int(self._keep.sum()), 0)
        return candidates if candidates < room else min(max(room // 2, 1), MOST_SIZES_WHEN_WIDE, candidates)

    def _search(self, lane: int, largest: int, deadline: float, only_largest: bool) -> _Search:
        problem, source, centre = self.problem, self.problem.source, None
        if isinstance(source, Rows) and source.shape[0] < source.shape[1]:
            rows = source.lane(lane)
            spread, scale = rows.spread(self.workers), np.sqrt(rows.row_weights)
            mean, y_mean = spread.mean[0] * problem.intercept, float(rows.y_spread().mean[0, 0]) * problem.intercept
            target, rest = (rows.response[:, 0] - y_mean) * scale, 0.0
            usable = problem.usable(spread)[0]
            if isinstance(rows.design, Sparse):
                matrix, centre = (
                    rows.design.by_columns.multiply(scale[:, None]).multiply(usable).tocsc(),
                    (scale, mean * usable),
                )
            else:
                matrix = rows.design.shifted(mean).block()
                matrix[:, ~usable] = 0
                if rows.weights is not None:
                    matrix *= scale[:, None]
        else:
            sums = self._sums[lane : lane + 1]
            root = sums.root() or source.root(lane, self.workers)
            spread, skip = sums.spread(), int(problem.intercept)
            mean = (root.origin + root.matrix[0, 1:] / root.matrix[0, 0]) * skip
            y_mean = float(root.y_origin[0] + root.target[0, 0] / root.matrix[0, 0]) * skip
            root = root if skip else root.about_zero()
            matrix, target, rest = (
                root.matrix[skip:, 1:] * problem.usable(spread)[0],
                root.target[skip:, 0],
                float(root.rest[0]),
            )
        if lane == 0:
            self._spread = spread
        found = best_subsets(
            matrix,
            target,
            keep=self._keep,
            max_size=largest,
            deadline=deadline,
            workers=self.workers,
            only_largest=only_largest,
            centre=centre,
        )
        values = np.hstack([y_mean - found.coefs @ mean[:, None], found.coefs])[:, None]
        sizes = np.count_nonzero(found.coefs[:, ~self._keep], axis=1).astype(float)
        return _Search(
            Coefs(np.arange(len(mean)), values).nonzero(),
            found.rss + rest,
            found.lower_bound + rest,
            found.proved,
            sizes,
            float(target @ target) + rest,
        )

    @cached_property
    def _sums(self) -> Scatter:
        return self.problem.source.scatters(self.workers)[0]

    def _search_all(self, largest: int, only_largest: bool = False) -> tuple[_Search, list[_Search]]:
        """The folds have half of the time, each a like share of what is left when it starts."""
        count, end = self.problem.source.fold_count, self.problem.deadline
        half_time = (clock.now() + end) / 2

        def fold(at: int) -> _Search:
            now, turns_left = clock.now(), -(-(count - at) // self.workers.threads)
            return self._search(at + 1, largest, now + (half_time - now) / turns_left, only_largest)

        if self.problem.source.shape[0] >= self.problem.source.shape[1]:
            _ = self._sums
        folds = self.workers.map(fold, range(count), len(self._keep) ** 4)
        if cut := sum(not (search.proved[-1] if only_largest else search.proved.all()) for search in folds):
            self.notes.append(f"In {cut} of {count} folds some subsets were the best found, and not proved.")
        return self._search(0, largest, end, only_largest), folds

    def _fits(self, search: _Search, rows: Indices, lambdas: Floats, excess: Floats) -> Fits:
        coefs = search.coefs[rows]
        dof = np.count_nonzero(coefs.values[:, 0, 1:], axis=1) + float(self.problem.intercept)
        measures = (search.rss[rows] / self.weight, search.sizes[rows], dof, excess / (search.null or 1))
        return Fits(lambdas, coefs, *(measure[:, None] for measure in measures))

    def solve_sizes(self, largest: int | None = None, only_largest: bool = False) -> Solved:
        largest = self.usual_largest() if largest is None else min(largest, int((~self._keep).sum()))
        search, folds = self._search_all(largest, only_largest)
        rows = np.arange(largest + 1)[-1 if only_largest else 0 :]
        # The least λ at which a size beats all the larger ones that were searched.
        gains = [np.max((search.rss[k] - search.rss[k + 1 :]) / np.arange(1, largest - k + 1), initial=0) for k in rows]
        if largest and largest < (~self._keep).sum():
            gains[-1] = search.rss[-2] - search.rss[-1]
        excess = np.where(search.proved, 0, np.maximum(search.rss - search.lower_bound, 1e-300))[rows]
        return Solved(self._fits(search, rows, np.array(gains), excess), [fold.coefs[rows] for fold in folds])

    def solve(self, lambdas: Floats) -> Solved:
        largest = self.usual_largest()
        search, folds = self._search_all(largest)

        def objectives(rss: Floats) -> Floats:
            return rss + lambdas[:, None] * np.arange(largest + 1)

        rows = objectives(search.rss).argmin(axis=1)
        least = objectives(np.where(search.proved, search.rss, search.lower_bound)).min(axis=1)
        if largest < (~self._keep).sum():
            least = np.minimum(least, lambdas * (largest + 1))
        excess = objectives(search.rss).min(axis=1) - least
        return Solved(
            self._fits(search, rows, lambdas, excess),
            [fold.coefs[objectives(fold.rss).argmin(axis=1)] for fold in folds],
        )
