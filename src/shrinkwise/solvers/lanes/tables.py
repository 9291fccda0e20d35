"""A problem's penalty as the kernels want it: one table for each lane, over the intercept and the columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.designs.sums import Spread
from shrinkwise.kernels.certificate import HIGH, L1, L2, LOW, NORM
from shrinkwise.kernels.screening import add_group_squares
from shrinkwise.problem.problem import Problem

NO_GROUPS = np.zeros(0, dtype=np.int64)


@dataclass(frozen=True)
class Layout:
    """The slots of one lane's subproblem: term j·outputs + c for each of some columns j, with a group's together."""

    columns: Indices  # 0 is the intercept
    outputs: int
    table: Floats  # (5, slots)
    starts: Indices  # of the groups, with the end; empty for a separable penalty

    @cached_property
    def terms(self) -> Indices:
        return spread_over_outputs(self.columns, self.outputs)

    @cached_property
    def order(self) -> Indices | slice:
        """What puts the columns in ascending order. Only groups disturb that."""
        return np.argsort(self.columns) if (self.columns[1:] < self.columns[:-1]).any() else slice(None)

    @cached_property
    def _has_limits(self) -> bool:
        return bool(np.isfinite(self.table[[LOW, HIGH]]).any())

    def by_column(self, values: Floats) -> Floats:
        """From (…, slots) to (…, outputs, columns), with the columns ascending."""
        values = values.reshape(*values.shape[:-1], -1, self.outputs).swapaxes(-1, -2)
        return values[..., self.order]

    def by_slot(self, values: Floats) -> Floats:
        """The inverse of `by_column`, for a layout of all the columns."""
        values = values if isinstance(self.order, slice) else values[..., self.columns]
        return np.ascontiguousarray(values.swapaxes(-1, -2).reshape(*values.shape[:-2], -1))

    def resting(self) -> Floats:
        return np.minimum(np.maximum(0.0, self.table[LOW]), self.table[HIGH])

    def clipped(self, w: Floats) -> Floats:
        return np.minimum(np.maximum(w, self.table[LOW]), self.table[HIGH]) if self._has_limits else w

    def restricted(self, movable: Floats) -> "Layout":
        """No penalty on the slots `movable`, and the others held at rest."""
        table = self.table.copy()
        table[[L1, L2]] = 0
        table[LOW, ~movable] = table[HIGH, ~movable] = self.resting()[~movable]
        return Layout(self.columns, self.outputs, table, NO_GROUPS)

    @cached_property
    def movable(self) -> Mask:
        return self.table[LOW] < self.table[HIGH]

    @property
    def is_free(self) -> Floats:
        return self.table[L1] + self.table[L2] == 0


def spread_over_outputs(columns: Indices, outputs: int) -> Indices:
    return columns if outputs == 1 else (columns[:, None] * outputs + np.arange(outputs)).ravel()


class Tables:
    """Kernels minimize loss + strength·penalty, where squared error is halved: so strength = λ·`per_lambda`."""

    def __init__(self, problem: Problem, spread: Spread, y_scales: Floats, variance: float = 1.0) -> None:
        omega, (lanes, p) = problem.omega, spread.sd.shape
        self.outputs = problem.source.outputs
        self.per_lambda = 0.5 if problem.family.is_quadratic else 1.0
        scales, usable = problem.scales(spread), problem.usable(spread)
        self.scales, self.sds = scales[0].copy(), spread.sd[0].copy()
        self.y_scales = np.where(y_scales > 0, y_scales, 1) if omega.per_y_scale else np.ones(lanes)
        self.groups = None if omega.groups is None else np.append(0, omega.groups + 1)
        weights = np.where(np.isinf(omega.weights), 1, omega.weights)
        self.all = np.zeros((lanes, 5, 1 + p))
        terms = self.all[:, :, 1:]
        np.multiply(scales, omega.l1_ratio * weights, out=terms[:, L1])
        if omega.l1_ratio < 1:
            terms[:, L2] = scales**2 * weights * (2 * (1 - omega.l1_ratio) / self.y_scales[:, None])
        low, high = problem.bounds or (-np.inf, np.inf)
        rest = np.clip(0.0, low, high)
        terms[:, LOW], terms[:, HIGH] = np.where(usable, low, rest), np.where(usable, high, rest)
        if problem.intercept:
            self.all[:, LOW, 0], self.all[:, HIGH, 0] = -np.inf, np.inf
        terms[:, NORM] = np.sqrt(spread.sd**2 + (spread.mean - problem.origin) ** 2)
        self.all[:, NORM, 0] = 1
        self.all[:, NORM] *= np.sqrt(spread.weight * variance)[:, None]
        self.all[:, NORM] += 1e-300

    def layout(self, lane: int, columns: Indices | None = None) -> Layout:
        """`columns` hold the intercept first, and whole groups. By default they are all."""
        if columns is None and self.groups is None and self.outputs == 1:
            return Layout(np.arange(self.all.shape[2]), 1, self.all[lane], NO_GROUPS)
        columns, starts = np.arange(self.all.shape[2]) if columns is None else columns, NO_GROUPS
        if self.groups is not None:
            columns = columns[np.argsort(self.groups[columns], kind="stable")]
            starts = np.flatnonzero(np.diff(self.groups[columns], prepend=-1, append=-1)) * self.outputs
        table = self.all[lane].take(columns if self.outputs == 1 else columns.repeat(self.outputs), axis=1)
        return Layout(columns, self.outputs, table, starts)

    def whole_groups(self, chosen: Floats) -> Indices:
        """The columns marked in `chosen`, and the rest of their groups."""
        return np.flatnonzero(chosen if self.groups is None else np.bincount(self.groups, chosen)[self.groups])

    def sensitivities(self, lane: int) -> tuple[Floats, Floats]:
        """For each term, the pressure to leave zero per unit of gradient, upwards and downwards."""
        table = self.all[lane, :, 1:]
        inverse = np.divide(1, table[L1], out=np.zeros(table.shape[1]), where=table[L1] > 0)
        rises, falls = table[HIGH] > 0, table[LOW] < 0
        up = inverse * rises
        return up, up if np.array_equal(rises, falls) else inverse * falls

    def pressures(self, lane: int, gradients: Floats) -> Floats:
        """The strength below which each term leaves zero, from gradients (outputs, terms)."""
        up, down = self.sensitivities(lane)
        if self.groups is None:
            return np.maximum(gradients * up, -gradients * down).max(axis=-2)
        return group_pressures(gradients[None], up, self.groups[1:])[0, self.groups[1:]]


def group_pressures(gradients: Floats, up: Floats, groups: Indices) -> Floats:
    """From gradients (λ, outputs, terms) to (λ, groups)."""
    squares = np.zeros((len(gradients), 1 + groups.max()))
    add_group_squares(np.ascontiguousarray(gradients), up, groups, squares)
    return np.sqrt(squares, out=squares)


def centre_classes(table: Floats, weights: Floats, columns: Indices, chosen: Mask) -> None:
    """Take the mean over the classes from the `chosen` columns of weights (…, classes, columns), within bounds."""
    low, high = table[[LOW, HIGH]][:, columns]
    room = (weights - high).max(axis=-2, keepdims=True), (weights - low).min(axis=-2, keepdims=True)
    weights -= chosen * np.clip(weights.mean(axis=-2, keepdims=True), *room)
    np.clip(weights, low, high, out=weights)
