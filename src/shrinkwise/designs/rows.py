"""Rows held in memory. Every other source is read as a sequence of these."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.folds import Folds
from shrinkwise.designs.scattering import is_sortable, scatter_in_fold_order, scatter_of
from shrinkwise.designs.source import Held, Source, merge
from shrinkwise.designs.storage import BLOCK_ENTRIES, Design, Selection, shares, spans, typical_row
from shrinkwise.designs.sums import Root, Scatter, Spread
from shrinkwise.runtime.workers import Workers


@dataclass(frozen=True)
class Rows:
    design: Design
    y: Floats  # (n, outputs)
    weights: Floats | None = None  # (n,), all positive
    offset: Floats | None = None  # (n, 1) or (n, outputs)
    folds: Folds | None = None
    # What a piece inherits from the whole, so that the sums of pieces share their origin.
    given_origin: Floats | None = field(default=None, repr=False)
    given_positions: Indices | None = field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.design.shape

    @property
    def outputs(self) -> int:
        return self.y.shape[1]

    @property
    def fold_count(self) -> int:
        return 0 if self.folds is None else self.folds.count

    @cached_property
    def origin(self) -> Floats:
        return self.design.typical_row() if self.given_origin is None else self.given_origin

    @cached_property
    def positions(self) -> Indices:
        """Each row's place in the whole source."""
        return np.arange(self.shape[0]) if self.given_positions is None else self.given_positions

    @cached_property
    def centred(self) -> Design:
        with np.errstate(invalid="ignore"):
            return self.design.shifted(self.origin)

    @cached_property
    def response(self) -> Floats:
        """What a least-squares fit aims at."""
        return self.y if self.offset is None else self.y - self.offset

    @cached_property
    def y_by_output(self) -> Floats:
        return np.require(self.y.T, requirements=["C", "W"])  # a kernel is compiled anew for a read-only array

    @cached_property
    def log_y(self) -> Floats:
        """Of counts, and finite at zero."""
        return np.log(np.maximum(self.y[:, 0], 1e-300))

    @property
    def offset_by_output(self) -> Floats:
        return np.zeros(self.y.shape[::-1]) + (0 if self.offset is None else self.offset.T)

    @property
    def has_rows(self) -> bool:
        return True

    @property
    def has_offset(self) -> bool:
        return self.offset is not None

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else np.require(self.weights, requirements=["C", "W"])

    @cached_property
    def multiplicities(self) -> Indices:
        return np.ones((1, len(self.y)), np.uint8) if self.folds is None else self.folds.multiplicities

    @property
    def lane_weights(self) -> Floats:
        """(lanes, n): the weight of each row in each lane's training set."""
        return self.multiplicities * self.row_weights

    def weights_in(self, lane: int) -> Floats:
        return self.multiplicities[lane] * self.row_weights

    def take(self, rows: Selection) -> "Rows":
        weights, offset = (None if values is None else values[rows] for values in (self.weights, self.offset))
        return Rows(
            self.design.rows(rows),
            self.y[rows],
            weights,
            offset,
            self.folds and self.folds.rows(rows),
            self.origin,
            self.positions[rows],
        )

    def only_folds(self, folds: slice) -> "Rows":
        if folds.stop - folds.start == self.fold_count:
            return self
        return replace(self, folds=self.folds.only(folds) if self.folds and folds.stop > folds.start else None)

    def only_target(self, target: int) -> "Rows":
        offset = None if self.offset is None else np.broadcast_to(self.offset, self.y.shape)[:, [target]]
        return replace(self, y=self.y[:, [target]], offset=offset)

    def lane(self, lane: int) -> "Rows":
        """The training rows of one lane."""
        whole = self.only_folds(slice(0, 0))
        if lane == 0:
            return whole
        weights = self.only_folds(slice(lane - 1, lane)).weights_in(1)
        return replace(replace(whole, weights=weights).take(np.flatnonzero(weights)), given_origin=None)

    @cached_property
    def _pieces(self) -> list["Rows"]:
        """Empty where the rows are best read whole."""
        (n, p), step = self.shape, self.design.rows_per_block()
        count = 2 * -(-n // (2 * step))  # even, so that threads get like shares
        is_small = n <= step and self.design.stored <= BLOCK_ENTRIES
        return [] if is_small or n < p else [self.take(rows) for rows in shares(n, count)]

    def reduce(self, work: Callable[["Rows"], Any], workers: Workers, flops_per_entry: float) -> Any:
        pieces = self._pieces
        if not pieces:
            return work(self)

        def run(share: slice) -> Any:
            total = None
            for piece in pieces[share]:
                workers.tick()
                total = work(piece) if total is None else merge(total, work(piece))
            return total

        parts = shares(len(pieces), workers.threads)
        return functools.reduce(merge, workers.map(run, parts, flops_per_entry * self.design.stored))

    def hold(self, work: Callable[["Rows"], Any], workers: Workers, flops_per_entry: float) -> Held:
        result = self.reduce(work, workers, flops_per_entry)
        return lambda question: question(result)

    def power_sums(self) -> tuple[Floats, Floats, Floats]:
        """Each lane's weight, and its sums of the columns and of their squares."""
        weights = self.lane_weights
        return weights.sum(axis=1), *_power_sums(self.centred, weights)

    def spread(self, workers: Workers) -> Spread:
        """Each lane's column means and deviations, without a Gram matrix."""
        if self.design.is_sparse and self.fold_count < 2:  # sharing out the columns would copy them
            return Spread.from_sums(*self.power_sums(), self.origin)
        if self.shape[0] >= self.shape[1] and not self.design.is_sparse:
            with np.errstate(invalid="ignore", over="ignore"):
                weight, first, second = self.reduce(Rows.power_sums, workers, 8)
            return Spread.from_sums(weight, first, second, self.origin)
        design, weights, columns = self.centred, self.lane_weights, shares(self.shape[1], workers.threads) or [slice(0)]
        parts = workers.map(lambda some: _power_sums(design.columns(some), weights), columns, 8 * design.stored)
        first, second = map(np.hstack, zip(*parts, strict=True))
        return Spread.from_sums(weights.sum(axis=1), first, second, self.origin)

    def y_spread(self) -> Spread:
        origin, weights = typical_row(self.response), self.lane_weights
        shifted = self.response - origin
        return Spread.from_sums(weights.sum(axis=1), weights @ shifted, weights @ shifted**2, origin)

    def scatters(self, workers: Workers) -> tuple[Scatter, Scatter]:
        n = self.shape[0]
        if self.folds is None:
            parts = shares(n, workers.threads if n > 2 * self.design.rows_per_block() else 1)
            cells = scatter_of(self, list(parts), workers)
            return (cells.unions(np.ones((1, len(parts)))) if len(parts) > 1 else cells), cells[:0]
        cells = self.cell_scatter(workers)
        with np.errstate(invalid="ignore"):
            return cells.unions(self.folds.lanes_of_cells()), cells[: self.folds.count]

    def cell_scatter(self, workers: Workers) -> Scatter:
        """The sums of each of the folds' cells."""
        assert self.folds is not None
        if is_sortable(self):
            return scatter_in_fold_order(self, workers)
        return scatter_of(self, list(self.folds.cells), workers)

    def image_norms(self, lane: int, weights: Floats, centred: bool, workers: Workers) -> Floats:
        return image_norms(self, lane, weights, centred, workers)

    def without(self, position: int) -> "Rows":
        return replace(self.take(np.delete(np.arange(self.shape[0]), position)), given_origin=None)

    def root(self, lane: int, workers: Workers) -> Root:
        rows = self.lane(lane)
        (n, p), y_origin = rows.shape, typical_row(rows.response)

        def factor(block: slice) -> Root:
            scale = np.sqrt(rows.row_weights[block, None])
            matrix = np.hstack([scale, rows.centred.block(block) * scale])
            target = (rows.response[block] - y_origin) * scale
            workers.tick()
            return Root(rows.origin, y_origin, len(matrix), matrix, target, np.zeros(self.outputs)).triangular()

        blocks = spans(n, max(8 * p, 4096))
        parts = shares(len(blocks), workers.threads)
        roots = workers.map(lambda part: functools.reduce(merge, map(factor, blocks[part])), parts, n * p * p)
        return functools.reduce(merge, roots)


def _power_sums(design: Design, weights: Floats) -> tuple[Floats, Floats]:
    with np.errstate(invalid="ignore", over="ignore"):
        return design.power_sums(weights)


def image_norms(source: Source, lane: int, weights: Floats, centred: bool, workers: Workers) -> Floats:
    """‖Z̄w‖ over a lane's training rows, for each row w of `weights` (k, 1 + terms), by a pass over the rows."""

    def squares(rows: Rows) -> Floats:
        image = (rows.centred if centred else rows.design).times(weights[:, 1:]) + weights[:, :1]
        return np.square(image) @ rows.weights_in(lane)

    return np.sqrt(source.reduce(squares, workers, 2 * len(weights)))
