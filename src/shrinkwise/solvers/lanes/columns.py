"""The design as the kernels read it: column by column, with the intercept's column of ones first."""

import threading
from collections.abc import Callable

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.storage import BLOCK_ENTRIES, Dense, Design, Sparse, shares, spans
from shrinkwise.kernels.hessians import DenseColumns, Gram, Hessian, SparseColumns
from shrinkwise.kernels.screening import sparse_correlations
from shrinkwise.kernels.vectors import WIDTH
from shrinkwise.runtime.workers import Workers

# Gives residuals[some]·Z, as (some, terms).
Products = Callable[[slice], Floats]


class GatheredColumns:
    """Contiguous copies of only those dense columns that some lane has asked for."""

    def __init__(self, design: Dense) -> None:
        self._design, self._lock = design, threading.Lock()
        n, p = design.shape
        # Room that is never written takes no memory, where growing would hold two copies.
        self._store, self._used = np.empty((min(p, max(p // 3, 256), 16 * n) + 1, n)), 1
        self._store[0], self._gram = 1, np.zeros((0, 0))
        self._places = np.append(0, np.full(design.shape[1], -1))

    def places(self, columns: Indices) -> Indices:
        with self._lock:
            new = columns[self._places[columns] < 0]
            used = self._used + len(new)
            if used > len(self._store):
                store = np.empty((min(2 * used, len(self._places)), self._store.shape[1]))
                store[: self._used] = self._store[: self._used]
                self._store = store
            for span in spans(len(new), BLOCK_ENTRIES // 4 // self._store.shape[1]):
                self._store[self._used :][span] = self._design.columns(new[span] - 1).block().T
            self._places[new], self._used = np.arange(self._used, used), used
            return self._places[columns]

    def hessian(self, variance: Floats, mean: Floats) -> Hessian:
        return DenseColumns(self._store, variance, mean)

    def gram(self, row_weights: Floats | None, workers: Workers) -> Gram:
        """Of the columns gathered so far, by their places. Only the new ones are multiplied."""

        def product(rows: slice) -> Floats:
            new = self._store[known:used, rows]
            return (new if row_weights is None else new * row_weights[rows]) @ self._store[:used, rows].T

        with self._lock:
            known, used, n = len(self._gram), self._used, self._store.shape[1]
            if known < used:
                self._gram = np.pad(self._gram, (0, used - known))
                self._gram[known:] = sum(workers.map(product, shares(n, workers.threads), n * (used - known) * used))
                self._gram[:, known:] = self._gram[known:].T
            return Gram(self._gram)

    def products(self, residuals: Floats, workers: Workers) -> Products:
        """All at once, so that the design is read once."""
        design, (n, p), flops = self._design, self._design.shape, len(residuals) * self._design.stored / 4
        if n >= p:
            parts = workers.map(
                lambda rows: design.rows(rows).correlate(residuals[:, rows]), shares(n, workers.threads), 4 * flops
            )
            return np.sum(parts, axis=0).__getitem__
        out = np.empty((len(residuals), p))

        def fill(columns: slice) -> None:
            out[:, columns] = design.columns(columns).correlate(residuals)

        width = max(min(BLOCK_ENTRIES // 2 // len(residuals), p // workers.threads + 1), 256)
        workers.map(fill, spans(p, width), flops)
        return out.__getitem__


class CompressedColumns:
    def __init__(self, design: Sparse) -> None:
        n, matrix = design.shape[0], design.by_columns
        self._design = design
        self._starts = np.append(0, matrix.indptr.astype(np.int64) + n).astype(np.uint64)
        self._rows = np.concatenate([np.arange(n), matrix.indices], dtype=np.uint32, casting="unsafe")
        self._values = np.concatenate([np.ones(n), matrix.data])

    def places(self, columns: Indices) -> Indices:
        return columns

    def hessian(self, variance: Floats, mean: Floats) -> Hessian:
        return SparseColumns(self._starts, self._rows, self._values, variance, mean)

    def products(self, residuals: Floats, workers: Workers) -> Products:
        """As they are asked for: a sparse product gains nothing from more than eight residuals."""

        def of(some: slice) -> Floats:
            if len(residuals[some]) == 1:
                return self._design.correlate(residuals[some])
            out = np.empty((len(residuals[some]), len(self._starts) - 2))
            for eight in spans(len(out), WIDTH):
                scratch = np.zeros((residuals.shape[1], WIDTH)), np.empty(WIDTH)
                sparse_correlations(
                    self._starts, self._rows, self._values, residuals[some][eight], *scratch, out[eight]
                )
            return out

        return of


Columns = GatheredColumns | CompressedColumns


def columns_of(design: Design) -> Columns:
    return GatheredColumns(design) if isinstance(design, Dense) else CompressedColumns(design)
