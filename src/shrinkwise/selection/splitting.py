"""Dealing rows into folds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.folds import Folds, Partition, Splits
from shrinkwise.errors import InputError

GREEDY_GROUPS = 2000


def dealt(ranks: Indices, count: int, seed: int) -> Indices:
    """The fold of each rank. Each run of `count` ranks goes round all folds, from a start that a hash picks.

    So the folds are even, and a row's fold depends on neither the number of rows nor how they are read.
    """
    runs, places = np.divmod(ranks, count)
    first = int(runs.min()) if len(runs) else 0
    mixed = np.arange(first, runs.max(initial=0) + 1, dtype=np.uint64) + np.uint64(
        (seed + 1) * 0x632BE59BD9B4E019 % 2**64
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 0x9E3779B97F4A7C15)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    places += (((mixed >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)).astype(np.int64)[runs - first]
    return np.where(places >= count, places - count, places)


def stratified(classes: Indices, before: Indices, totals: Indices, count: int, seed: int) -> Indices:
    """Folds for rows of these classes, after `before` rows of each class, of which there are `totals`."""
    labels, starts = np.empty(len(classes), dtype=np.int64), np.cumsum(totals) - totals
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        ranks = before[label] + np.arange(len(rows))
        # The rows left over from whole runs go on where the last class's stopped, which keeps the folds even.
        left_over = ranks >= totals[label] - totals[label] % count
        labels[rows] = np.where(left_over, (ranks + starts[label]) % count, dealt(ranks, count, seed + int(label)))
    return labels


@dataclass(frozen=True)
class Dealer:
    """What the whole of the rows decides about their folds, so that each chunk can be dealt on its own."""

    count: int
    seed: int
    totals: Indices | None = None  # the rows of each class, where folds are stratified
    of_groups: Indices | None = None  # the fold of each group

    @staticmethod
    def of(count: int, seed: int, table: Indices, grouped: bool) -> "Dealer":
        """`table` counts the rows as (groups, classes), with one line or column where there are none."""
        units, name = (len(table), "groups") if grouped else (int(table.sum()), "rows")
        if not 2 <= count <= units:
            raise InputError(f"cv={count} needs at least 2 folds, and no more than the {units:,} {name}.")
        if grouped:
            return Dealer(count, seed, of_groups=_deal_groups(table, count, seed))
        return Dealer(count, seed, table[0] if table.shape[1] > 1 and count < units else None)

    def deal(self, rows: int, before: Indices, classes: Indices | None, groups: Indices | None) -> Partition:
        """For rows that come after `before` rows of each class."""
        if self.of_groups is not None:
            return Partition(self.count, self.of_groups[groups])
        if self.totals is None or classes is None:
            return Partition(self.count, dealt(np.arange(rows) + int(before.sum()), self.count, self.seed))
        return Partition(self.count, stratified(classes, before, self.totals, self.count, self.seed))


def k_folds(count: int, rows: int, classes: Indices | None, groups: Indices | None, seed: int) -> Partition:
    """`groups` are numbered from 0."""
    if groups is None:
        table = np.array([[rows]]) if classes is None else np.bincount(classes)[None]
    else:
        kinds = 1 if classes is None else int(classes.max()) + 1
        cells = groups if classes is None else groups * kinds + classes
        table = np.bincount(cells, minlength=(groups.max() + 1) * kinds).reshape(-1, kinds)
    return Dealer.of(count, seed, table, groups is not None).deal(rows, np.zeros(table.shape[1], int), classes, groups)


def _deal_groups(table: Indices, count: int, seed: int) -> Indices:
    """The largest groups go one by one to the fold that has least of their classes. The small rest are dealt round."""
    shares, kinds = table.astype(float), table.shape[1]
    if count == len(shares):
        return np.arange(count)
    shares /= np.maximum(shares.sum(axis=0), 1)
    order = np.lexsort((np.random.default_rng(seed).random(len(shares)), -shares.max(axis=1)))
    labels, loads = np.empty(len(shares), dtype=np.int64), np.zeros((count, kinds))
    for group in order[:GREEDY_GROUPS]:
        labels[group] = np.lexsort((loads.sum(axis=1), loads @ shares[group]))[0]
        loads[labels[group]] += shares[group]
    rest = order[GREEDY_GROUPS:]
    labels[rest[np.argsort(shares[rest].argmax(axis=1), kind="stable")]] = np.arange(len(rest)) % count
    return labels


def given_folds(pairs: Iterable[Any], rows: int, kept: Indices | None) -> Folds:
    """From (train, test) pairs over `rows` input rows, of which only those `kept` take part."""
    training, tests = [], []
    for number, pair in enumerate(pairs, start=1):
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise InputError(f"cv: entry {number} is not a (train, test) pair of row indices.") from None
        training.append(_indices(train, rows, f"training set {number}"))
        tests.append(_indices(test, rows, f"test set {number}"))
    if not tests:
        raise InputError("cv holds no (train, test) pairs.")
    splits = Splits(rows, training, tests)
    splits = splits if kept is None else splits.rows(kept)
    labels, is_partition = np.full(splits.length, splits.count), True
    for fold, (train, test) in enumerate(zip(splits.training, splits.tests, strict=True)):
        if not len(train) or not len(test):
            raise InputError(
                f"cv: pair {fold + 1} has no {'test' if len(train) else 'training'} rows with a positive weight."
            )
        seen = np.zeros(splits.length, dtype=bool)
        seen[train] = True
        if seen[test].any():
            raise InputError(f"cv: pair {fold + 1} tests on row {test[seen[test]][0]}, which it also trains on.")
        labels[test] = fold
        is_partition &= np.count_nonzero(seen) == len(train) == splits.length - len(test)
    if is_partition and np.bincount(labels, minlength=splits.count)[: splits.count].tolist() == [
        len(test) for test in splits.tests
    ]:
        return Partition(splits.count, labels)
    return splits


def _indices(given: Any, rows: int, name: str) -> Floats:
    index = np.asarray(given)
    if index.dtype == bool and index.shape == (rows,):
        return np.flatnonzero(index)
    if not index.size:
        return np.zeros(0, dtype=np.int64)
    if index.ndim != 1 or index.dtype.kind not in "iu" or index.min() < 0 or index.max() >= rows:
        raise InputError(f"cv: {name} must be row indices from 0 to {rows - 1}, or a mask over the rows.")
    return index
