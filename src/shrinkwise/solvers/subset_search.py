"""The best least-squares subset of every size: a heuristic first, then a proof for the sizes within reach."""

from dataclasses import dataclass
from math import comb

import numpy as np

from shrinkwise.arrays import Floats, Mask, Matrix
from shrinkwise.runtime import clock
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.subset_columns import Columns
from shrinkwise.solvers.subset_heuristic import good_subsets
from shrinkwise.solvers.subset_tree import TIE, Tree

# Past these, even the inner products of all pairs of columns take too much memory or time.
MAX_TREE_COLUMNS, MAX_TREE_FLOPS, MAX_TREE_ENTRIES = 3200, 2e9, 2e7
MAX_THREAD_BYTES = 128e6
# Up to this many columns a proof of every size is quick.
QUICK_COLUMNS = 48
# Up to this many the bounds may well close the gap. With more they do so at once or never, so they get a short trial.
HOPEFUL_COLUMNS, TRIAL_WORK = 150, 5e8
QUICK_SUBSETS = 1e8
SUBSETS_PER_SECOND = 5e8


@dataclass(frozen=True)
class Subsets:
    """The best subsets found. Row k has at most k penalized terms, beside the kept ones.

    Attributes
    ----------
    coefs : ndarray of shape (sizes, terms)
        The least-squares fit on each subset, with exact zeros elsewhere.
    rss : ndarray of shape (sizes,)
        The residual sum of squares, which does not increase with the size.
    lower_bound : ndarray of shape (sizes,)
        No subset of that size has a lower rss. It equals `rss` where the subset is proved.
    proved : ndarray of shape (sizes,)
        Whether the subset is known to be the best.
    """

    coefs: Floats
    rss: Floats
    lower_bound: Floats
    proved: Mask


def best_subsets(
    matrix: Matrix,
    target: Floats,
    *,
    keep: Mask,
    max_size: int,
    deadline: float,
    workers: Workers,
    only_largest: bool = False,
    centre: tuple[Floats, Floats] | None = None,
) -> Subsets:
    """Minimize ‖target − matrix·coef‖² over at most k nonzero penalized coefficients, for k = 0 to `max_size`.

    Parameters
    ----------
    matrix : ndarray or CSC array of shape (rows, terms)
        Columns of any scale and rank, in float64. Directions below 1e-11 of the columns' norms count as rounding.
    target : ndarray of shape (rows,)
    keep : ndarray of shape (terms,)
        Marks the columns that are always in, and not counted.
    max_size : int
    deadline : float
        The `clock.now()` at which to settle for the best subsets found.
    workers : Workers
    only_largest : bool
        Whether only `max_size` needs a proof.
    centre : (u, m), optional
        Search `matrix − outer(u, m)` without forming it.
    """
    columns = Columns(matrix, target, keep, centre)
    terms, rows = len(columns.usable), columns.rows
    largest = min(max_size, terms, rows)
    subsets = good_subsets(columns, largest, only_largest, deadline, workers)
    coefs, rss = columns.fit(subsets)
    lower = np.zeros(largest + 1)

    affordable = terms * rows * max(terms, 1) <= MAX_TREE_FLOPS or terms <= HOPEFUL_COLUMNS
    affordable &= terms <= MAX_TREE_COLUMNS and terms * rows <= MAX_TREE_ENTRIES
    hopeless = only_largest and terms > 1.5 * rows + 8 and not _can_enumerate(terms, largest, deadline)
    if largest >= 2 and affordable and not hopeless:
        tree = Tree(columns, subsets, rss)
        largest = min(largest, max(tree.rank, 1))
        _prove(tree, largest, only_largest, deadline, workers)
        if (tree.best < rss).any():
            coefs, rss = columns.fit(tree.subsets())
        # The search and the final fit round differently, so a gap that the search closed is closed here too.
        lower = np.where(tree.lower >= tree.best, rss, tree.lower)[: largest + 1]
    lower[:2] = rss[:2]

    tie = TIE * np.sqrt(rss[0])
    source = np.arange(max_size + 1).clip(max=largest)
    lower = np.maximum.accumulate(lower[::-1])[::-1][source]
    for size in range(1, max_size + 1):
        if np.sqrt(rss[source[size]]) >= np.sqrt(rss[source[size - 1]]) - tie:
            source[size] = source[size - 1]
    rss = rss[source]
    proved = np.sqrt(rss) <= np.sqrt(lower) + 2 * tie
    return Subsets(coefs[source], rss, np.where(proved, rss, lower), proved)


def _can_enumerate(terms: int, size: int, deadline: float) -> bool:
    return comb(terms, size) <= max(QUICK_SUBSETS, SUBSETS_PER_SECOND * min(deadline - clock.now(), 1e3))


def _prove(tree: Tree, largest: int, only_largest: bool, deadline: float, workers: Workers) -> None:
    """Search the cheap sizes first, so that they are proved even if time runs out on the others."""
    terms = tree.terms
    # The best subset of at most k columns has exactly k, unless the rank may be less than k.
    smallest = max(min(largest, tree.sure_rank), 2) if only_largest else 2
    largest = min(largest, max(3, int(MAX_THREAD_BYTES / tree.level_bytes())))
    while terms > QUICK_COLUMNS and smallest <= largest and comb(terms, smallest) <= QUICK_SUBSETS:
        tree.search(smallest, smallest, deadline, workers)
        smallest += 1
    if smallest > largest:
        return
    if terms <= QUICK_COLUMNS or (tree.has_bounds and terms <= HOPEFUL_COLUMNS):
        tree.search(smallest, largest, deadline, workers)
        return
    for size in range(smallest, largest + 1):
        if _can_enumerate(terms, size, deadline):
            tree.search(size, size, deadline, workers)
        elif tree.has_bounds:
            tree.search(size, largest, deadline, workers, TRIAL_WORK)
            return
