"""The sums of products of rows in memory, for each of some *cells* of rows. Every source is summed by these."""

from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.folds import Partition
from shrinkwise.designs.storage import Dense, Selection, shares, spans, typical_row
from shrinkwise.designs.sums import Scatter
from shrinkwise.runtime.workers import Workers

if TYPE_CHECKING:
    from shrinkwise.designs.rows import Rows

# Sorted at a time, of each fold and in all: so few that they are still in cache when they are multiplied.
SORTED_ROWS, SORTED_ENTRIES = 1000, 2**19
FEW_ENTRIES = 2**13


def scatter_of(rows: "Rows", cells: list[Selection], workers: Workers) -> Scatter:
    design, p, step = rows.centred, rows.shape[1], rows.design.rows_per_block()
    y_origin = typical_row(rows.response)
    sides = np.empty((1 + rows.outputs, len(rows.y)))  # √weight·[1, Y − y_origin], transposed
    sides[0] = 1 if rows.weights is None else np.sqrt(rows.weights)
    np.multiply((rows.response - y_origin).T, sides[0], out=sides[1:])
    gram, side_sums = np.zeros((len(cells), 1 + p, 1 + p)), np.zeros((len(cells), len(sides), 1 + p))
    count, squares = np.zeros(len(cells)), np.zeros((len(cells), len(sides)))

    def add_up(at: int) -> None:
        for block in _blocks(cells[at], step):
            side = sides[:, block]
            with np.errstate(invalid="ignore", over="ignore"):
                products, with_sides = design.products(block, None if rows.weights is None else side[0], side)
                gram[at, 1:, 1:] += products
                side_sums[at, :, 1:] += with_sides
                side_sums[at, :, 0] += side @ side[0]
                squares[at] += np.vecdot(side, side)
            count[at] += side.shape[1]
            workers.tick(side.shape[1])

    workers.progress.stage("Summing rows", len(rows.y))
    workers.map(add_up, range(len(cells)), design.stored * p / 4)
    gram[:, 0] = gram[:, :, 0] = side_sums[:, 0]
    return Scatter(rows.origin, y_origin, count, gram, side_sums[:, 1:].transpose(0, 2, 1), squares[:, 1:])


def _blocks(cell: Selection, step: int) -> list[Any]:
    if isinstance(cell, slice):
        return [slice(cell.start + span.start, cell.start + span.stop) for span in spans(cell.stop - cell.start, step)]
    return [cell[span] for span in spans(len(cell), step)]


def is_sortable(rows: "Rows") -> bool:
    """Tables are stored by column, where gathering each fold in turn would read every cache line once for each.

    For a small design it takes fewer calls.
    """
    design, p = rows.design, rows.shape[1]
    suits = isinstance(design, Dense) and (design.by_column or design.stored <= FEW_ENTRIES)
    return (
        suits
        and isinstance(rows.folds, Partition)
        and rows.outputs <= p
        and p * rows.fold_count * 200 <= SORTED_ENTRIES
    )


def scatter_in_fold_order(rows: "Rows", workers: Workers) -> Scatter:
    folds, (n, p), y_origin = rows.folds, rows.shape, typical_row(rows.response)
    assert isinstance(folds, Partition)
    width, blocks = 1 + p + rows.outputs, spans(n, min(SORTED_ROWS * folds.count, SORTED_ENTRIES // p))

    def add_up(share: slice) -> Floats:
        products, room = np.zeros((folds.count + 1, width, width)), np.empty((2, width * blocks[0].stop))
        for block in blocks[share]:
            # √weight·[1, Z − origin, Y − y_origin], transposed: as stored, and with each fold's rows side by side
            stored, ordered = room[:, : width * (block.stop - block.start)].reshape(2, width, -1)
            cells = folds.rows(block).cells
            with np.errstate(invalid="ignore", over="ignore"):
                stored[0], stored[1 + p :] = 1, (rows.response[block] - y_origin).T
                np.subtract(rows.design.array[block].T, rows.origin[:, None], out=stored[1 : 1 + p])
                if rows.weights is not None:
                    stored *= np.sqrt(rows.weights[block])
                stored.take(np.concatenate(cells), axis=1, out=ordered, mode="clip")
                for at, part in enumerate(np.split(ordered, np.cumsum([len(cell) for cell in cells[:-1]]), axis=1)):
                    products[at] += part @ part.T
            workers.tick(block.stop - block.start)
        return products

    workers.progress.stage("Summing rows", n)
    with np.errstate(invalid="ignore", over="ignore"):
        products = np.sum(workers.map(add_up, shares(len(blocks), workers.threads), n * width**2 / 4), axis=0)
    count = np.bincount(folds.labels, minlength=folds.count + 1).astype(float)
    terms, targets = slice(1 + p), slice(1 + p, None)
    squares = products.diagonal(0, 1, 2)[:, targets]
    return Scatter(rows.origin, y_origin, count, products[:, terms, terms].copy(), products[:, terms, targets], squares)
