"""Held-out predictions to a score and its standard error, for each λ and target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import BLOCK_ENTRIES, spans
from shrinkwise.errors import InputError
from shrinkwise.problem.families.family import Family

METRICS = ("mae", "error", "auc")


@dataclass(frozen=True)
class Tally:
    """What a set of rows adds to a score."""

    weight: float
    count: int
    total: Floats  # (λ, targets): Σ weight·loss
    squares: Floats  # Σ weight·loss²
    ranked: tuple[tuple[Floats, Floats, Floats], ...] = ()  # AUC needs the rows themselves: (y, scores, weights)

    def __add__(self, other: "Tally") -> "Tally":
        sums = (
            self.weight + other.weight,
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
        )
        return Tally(*sums, self.ranked + other.ranked)

    @staticmethod
    def join(parts: Sequence["Tally"]) -> "Tally":
        """The same rows at further λ."""
        first = parts[0]
        if len(parts) == 1:
            return first
        pieces = zip(*(part.ranked for part in parts), strict=True)
        ranked = tuple(
            (piece[0][0], np.concatenate([scores for _, scores, _ in piece]), piece[0][2]) for piece in pieces
        )
        total, squares = (
            np.concatenate([part.total for part in parts]),
            np.concatenate([part.squares for part in parts]),
        )
        return Tally(first.weight, first.count, total, squares, ranked)


@dataclass(frozen=True)
class Curve:
    mean: Floats  # (λ, targets)
    se: Floats
    by_fold: Floats  # (folds, λ, targets); no folds where rows are scored one by one
    fold_weights: Floats

    @staticmethod
    def plain(mean: Floats, se: Floats) -> "Curve":
        return Curve(mean, se, np.zeros((0, *mean.shape)), np.zeros(0))

    @staticmethod
    def over_folds(scores: Floats, weights: Floats) -> "Curve":
        shares = weights / weights.sum()
        flat = scores.reshape(len(scores), -1)
        mean = shares @ flat
        with np.errstate(over="ignore", invalid="ignore"):
            se = np.sqrt(shares @ np.square(flat - mean) / (len(scores) - 1))
        return Curve(mean.reshape(scores.shape[1:]), se.reshape(scores.shape[1:]), scores, weights)

    def __getitem__(self, rows: Floats) -> "Curve":
        return Curve(self.mean[rows], self.se[rows], self.by_fold[:, rows], self.fold_weights)

    def __add__(self, more: "Curve") -> "Curve":
        """With further λ."""
        by_fold = np.concatenate([self.by_fold, more.by_fold], axis=1)
        return Curve(np.vstack([self.mean, more.mean]), np.vstack([self.se, more.se]), by_fold, self.fold_weights)


@dataclass(frozen=True)
class Metric:
    family: Family
    name: str | None = None  # None for the family's own error

    @property
    def label(self) -> str:
        names = {None: self.family.error_name, "mae": "mean absolute error", "error": "error rate", "auc": "AUC"}
        return names[self.name]

    @property
    def sign(self) -> float:
        """Times this, less is better."""
        return -1.0 if self.name == "auc" else 1.0

    def losses(self, y: Floats, eta: Floats) -> Floats:
        """From y (outputs, rows) and η (λ, outputs, rows) to (λ, targets, rows)."""
        family = self.family
        if self.name is None:
            return family.loss(y, eta)
        if self.name == "mae":
            misses = np.abs(y - family.mean(eta))
            return misses.sum(axis=1, keepdims=True) if family.is_coupled else misses
        if family.is_coupled:
            return 1.0 * (eta.argmax(axis=1) != y.argmax(axis=0))[:, None]
        return 1.0 * ((eta > 0) != (y > 0))

    def tally(self, rows: Rows, eta: Floats, counted: Floats | None = None) -> Tally:
        weights = rows.row_weights if counted is None else rows.row_weights * counted
        size = (float(weights.sum()), int(np.count_nonzero(weights)))
        if self.name == "auc":
            return Tally(*size, np.zeros(eta.shape[:2]), np.zeros(eta.shape[:2]), ((rows.y_by_output, eta, weights),))
        with np.errstate(over="ignore", invalid="ignore"):
            losses = self.losses(rows.y_by_output, eta)
            flat = losses.reshape(losses.shape[0] * losses.shape[1], -1)
            total = flat @ weights
            squares = np.vecdot(flat, flat if rows.weights is None and counted is None else flat * weights)
        return Tally(*size, total.reshape(losses.shape[:2]), squares.reshape(losses.shape[:2]))

    def over_rows(self, tally: Tally) -> Curve:
        if not tally.weight:
            raise InputError(
                "No test row has a class that its training set has too, so nothing can be scored. Change cv."
            )
        if self.name == "auc":
            curve = _auc(tally)
            if curve is None:
                raise InputError("metric='auc' needs test rows of both classes. Change cv, or use another metric.")
            return curve
        mean = tally.total / tally.weight
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.maximum(tally.squares / tally.weight - mean**2, 0)
        return Curve.plain(mean, np.sqrt(variance / max(tally.count - 1, 1)))

    def over_folds(self, tallies: Sequence[Tally]) -> Curve:
        scored = [tally for tally in tallies if tally.weight]
        if self.name != "auc" and len(scored) > 1:
            weights = np.array([tally.weight for tally in scored])
            return Curve.over_folds(np.array([tally.total for tally in scored]) / weights[:, None, None], weights)
        if len(scored) > 1 and all(curves := [_auc(tally) for tally in scored]):
            return Curve.over_folds(
                np.array([curve.mean for curve in curves if curve]), np.array([t.weight for t in scored])
            )
        # One test set, or folds too small to hold both classes.
        return self.over_rows(sum(tallies[1:], tallies[0]))


def _beaten(scores: Floats, by_class: Floats) -> tuple[Floats, Floats]:
    """In the order of `scores` (λ, rows): each row's share of each class, and how much of the other one it outranks."""
    order, places = np.argsort(scores, axis=1), np.arange(scores.shape[1])
    ranked, shares = np.take_along_axis(scores, order, axis=1), by_class[:, order]
    through = np.cumsum(shares[::-1], axis=2)
    below, tied = through - shares[::-1], ranked[:, 1:] == ranked[:, :-1]
    if tied.any():
        first = np.maximum.accumulate(np.where(np.pad(tied, ((0, 0), (1, 0))), 0, places), axis=1)
        last = np.minimum.accumulate(np.where(np.pad(tied, ((0, 0), (0, 1))), places[-1], places)[:, ::-1], axis=1)
        below, through = np.take_along_axis(below, first[None], 2), np.take_along_axis(through, last[None, :, ::-1], 2)
    return shares, (below + through) / 2


def _auc(tally: Tally) -> Curve | None:
    """The share of (positive, negative) pairs in the right order, ties counting half, with DeLong's standard error."""
    y, scores, weights = (np.concatenate(parts, axis=-1) for parts in zip(*tally.ranked, strict=True))
    mean, variance = np.zeros((2, *scores.shape[:2]))
    for target in range(scores.shape[1]):
        classes = [np.flatnonzero(chosen & (weights > 0)) for chosen in (y[target] > 0, y[target] <= 0)]
        if not all(map(len, classes)):
            return None
        by_class = np.array([np.bincount(rows, weights[rows] / weights[rows].sum(), len(weights)) for rows in classes])
        for some in spans(len(scores), BLOCK_ENTRIES // 4 // len(weights)):
            shares, beaten = _beaten(scores[some, target], by_class)
            means = np.vecdot(shares, beaten)
            spreads = np.vecdot(shares, np.square(beaten - means[..., None]))
            mean[some, target] = means[0]
            variance[some, target] = [1 / max(len(rows) - 1, 1) for rows in classes] @ spreads
    return Curve.plain(mean, np.sqrt(variance))
