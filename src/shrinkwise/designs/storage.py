"""Dense and sparse matrices behind the same few operations. The caller's matrix is only ever read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices, Matrix

Selection = slice | Indices
BLOCK_ENTRIES = 2**18  # 2 MB of float64, so that a block is still in cache when it is used


def spans(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def shares(length: int, parts: int) -> list[slice]:
    return spans(length, -(-length // max(parts, 1)))


def sorted_sample(array: Floats) -> Floats:
    """Up to nine evenly spaced rows, each column sorted."""
    return np.sort(array[:: -(-len(array) // 9)], axis=0).astype(float, copy=False)


def typical_row(array: Floats) -> Floats:
    """A rough median of each column. It is a value that occurs, so a constant column less it is exactly zero."""
    sample = sorted_sample(array)
    return sample[len(sample) // 2]


def left_product(few: Floats, matrix: Floats) -> Floats:
    """few·matrix. `@` keeps the GIL for a result of up to 500 entries; `dot` frees it, but copies a strided matrix."""
    return np.dot(few, matrix) if matrix.flags.forc else few @ matrix


@dataclass(frozen=True)
class Dense:
    """The matrix `array − origin`, of any real type and memory order. The difference is never stored whole."""

    array: Floats
    origin: Floats | None = None
    # True when products may be taken with `array` and corrected afterwards, without losing digits.
    direct: bool = True
    is_sparse = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def stored(self) -> int:
        return self.array.size

    @property
    def by_column(self) -> bool:
        return self.array.flags.f_contiguous and not self.array.flags.c_contiguous

    def typical_row(self) -> Floats:
        return typical_row(self.array)

    def shifted(self, origin: Floats) -> "Dense":
        if not origin.any():
            return Dense(self.array)
        sample = sorted_sample(self.array)
        spread = sample[-1] - sample[0]
        far = np.abs(origin) > 1e3 * np.where(spread > 0, spread, 1)
        return Dense(self.array, origin, direct=not far.any())

    def rows(self, rows: Selection) -> "Dense":
        return Dense(self.array[rows], self.origin, self.direct)

    def columns(self, columns: Selection) -> "Dense":
        return Dense(self.array[:, columns], None if self.origin is None else self.origin[columns], self.direct)

    def block(self, rows: Selection = slice(None)) -> Floats:
        """These rows as a new float64 array."""
        if isinstance(rows, slice):
            return np.subtract(self.array[rows], 0.0 if self.origin is None else self.origin, dtype=float)
        if self.by_column:
            block = self.array.T.take(rows, axis=1).T
        else:
            block = self.array.take(rows, axis=0) if self.array.flags.c_contiguous else self.array[rows]
        block = block.astype(float, copy=False)
        if self.origin is not None:
            block -= self.origin
        return block

    def _pieces(self) -> Iterator[tuple[slice, slice, Floats]]:
        """(rows, columns, block), cut along the longer side."""
        n, p = self.shape
        if n >= p:
            for rows in spans(n, max(BLOCK_ENTRIES // max(p, 1), 64)):
                yield rows, slice(None), self.block(rows)
        else:
            for columns in spans(p, max(BLOCK_ENTRIES // max(n, 1), 64)):
                yield slice(None), columns, self.columns(columns).block()

    @property
    def _blas_ready(self) -> bool:
        return self.direct and self.array.dtype == np.float64 and 8 in self.array.strides

    @property
    def is_plain(self) -> bool:
        """Whether a kernel can read it where it lies, by rows or by columns."""
        return self._blas_ready and self.array.flags.aligned and self.array.size > 0

    def times(self, coefs: Floats) -> Floats:
        """coefs (k, p) → coefs·Zᵀ (k, n)."""
        if self._blas_ready:
            product = coefs @ self.array.T
            if self.origin is not None:
                product -= (coefs @ self.origin)[:, None]
            return product
        product = np.zeros((len(coefs), self.shape[0]))
        for rows, columns, block in self._pieces():
            product[:, rows] += coefs[:, columns] @ block.T
        return product

    def correlate(self, residuals: Floats) -> Floats:
        """residuals (k, n) → residuals·Z (k, p)."""
        if self._blas_ready:
            product = left_product(residuals, self.array)
            for some in [] if self.origin is None else spans(len(product), BLOCK_ENTRIES // 8 // max(self.shape[1], 1)):
                product[some] -= residuals[some].sum(axis=1)[:, None] * self.origin
            return product
        product = np.zeros((len(residuals), self.shape[1]))
        for rows, columns, block in self._pieces():
            product[:, columns] += left_product(residuals[:, rows], block)
        return product

    def power_sums(self, weights: Floats) -> tuple[Floats, Floats]:
        """weights (k, n) → Σ weight·z and Σ weight·z², each (k, p)."""
        first, second = np.zeros((2, len(weights), self.shape[1]))
        for rows, columns, block in self._pieces():
            first[:, columns] += left_product(weights[:, rows], block)
            second[:, columns] += left_product(weights[:, rows], np.square(block, out=block))
        return first, second

    def products(self, rows: Selection, root_weights: Floats | None, sides: Floats) -> tuple[Floats, Floats]:
        """With B = these rows times `root_weights`: BᵀB, and sides·B for sides (k, rows)."""
        block = self.block(rows)
        if root_weights is not None:
            block *= root_weights[:, None]
        if len(sides) == 2 and block.size > 2**15:  # a matrix product would first copy the block
            return np.dot(block.T, block), np.array([np.dot(side, block) for side in sides])
        return np.dot(block.T, block), left_product(sides, block)

    def scaled_gram(self, columns: Indices, factors: Floats, choices: Indices) -> Floats:
        """BᵀB, where B's column j is column `columns[j]` of [1, Z] times `factors[choices[j]]`."""
        block = np.vstack([np.ones(self.shape[0]), self.block().T])[columns] * factors[choices]
        return block @ block.T

    def row_products(self, scales: Floats) -> Floats:
        """BBᵀ for B = Z·diag(scales)."""

        def product(columns: slice) -> Floats:
            block = self.columns(columns).block()
            block *= scales[columns]
            return block @ block.T

        return reduce(iadd, map(product, spans(self.shape[1], 2048) or [slice(0)]))

    def rows_per_block(self) -> int:
        return max(BLOCK_ENTRIES // max(self.shape[1], 1), 2048)


@dataclass(frozen=True)
class Sparse:
    """A float64 CSR or CSC matrix without duplicate entries."""

    array: Any
    is_sparse = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def stored(self) -> int:
        return self.array.nnz

    @cached_property
    def by_rows(self) -> Any:
        return self.array.tocsr()

    @cached_property
    def by_columns(self) -> Any:
        return self.array.tocsc()

    @cached_property
    def has_related_columns(self) -> bool:
        """Whether two columns overlap much in a sample of the rows, as near copies and nested categories do."""
        sample = self.by_rows[:: max(self.shape[0] // (20 * self.shape[1]), 1)]
        gram, is_rare = (sample.T @ sample).tocoo(), np.bincount(sample.indices, minlength=self.shape[1]) < 10
        norms = np.where(is_rare, np.inf, np.sqrt(gram.diagonal()) + 1e-150)  # rare ones may overlap by chance
        return bool(((np.abs(gram.data) > 0.4 * norms[gram.row] * norms[gram.col]) & (gram.row != gram.col)).any())

    def typical_row(self) -> Floats:
        """Zero but for columns that are mostly filled: shifting those at most doubles their storage."""
        origin = np.zeros(self.shape[1])
        filled = np.flatnonzero(np.diff(self.by_columns.indptr) > self.shape[0] / 2)
        if len(filled):
            origin[filled] = typical_row(self.by_columns[:, filled][:: -(-self.shape[0] // 9)].toarray())
        return origin

    def shifted(self, origin: Floats) -> "Sparse":
        if not origin.any():
            return self
        from scipy.sparse import csc_array, hstack

        filled, places = np.flatnonzero(origin), np.arange(self.shape[1])
        places[filled] = self.shape[1] + np.arange(len(filled))
        shifted = csc_array(self.by_columns[:, filled].toarray() - origin[filled])
        return Sparse(hstack([self.by_columns, shifted], format="csc")[:, places])

    def rows(self, rows: Selection) -> "Sparse":
        whole = isinstance(rows, slice) and rows.indices(self.shape[0]) == (0, self.shape[0], 1)
        return self if whole else Sparse(self.by_rows[rows])

    def columns(self, columns: Selection) -> "Sparse":
        return Sparse(self.by_columns[:, columns])

    def block(self, rows: Selection = slice(None)) -> Floats:
        return self.rows(rows).array.toarray()

    def times(self, coefs: Floats) -> Floats:
        return np.ascontiguousarray((self.array @ coefs.T).T)

    def correlate(self, residuals: Floats) -> Floats:
        return (self.array.T @ residuals.T).T

    def power_sums(self, weights: Floats) -> tuple[Floats, Floats]:
        matrix = self.array
        squares = type(matrix)((np.square(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
        return self.correlate(weights), Sparse(squares).correlate(weights)

    def products(self, rows: Selection, root_weights: Floats | None, sides: Floats) -> tuple[Floats, Floats]:
        part = self.rows(rows)
        if part.stored > 0.05 * part.shape[0] * part.shape[1]:  # BLAS beats a sparse product at this fill
            return Dense(part.block()).products(slice(None), root_weights, sides)
        block = part.by_rows if root_weights is None else part.by_rows.multiply(root_weights[:, None]).tocsr()
        return (block.T @ block).toarray(), sides @ block

    def scaled_gram(self, columns: Indices, factors: Floats, choices: Indices) -> Floats:
        from scipy.sparse import csc_array, hstack

        block = hstack([csc_array(np.ones((self.shape[0], 1))), self.by_columns], format="csc")[:, columns]
        block.data *= factors[choices.repeat(np.diff(block.indptr)), block.indices]
        return Sparse(block).products(slice(None), None, factors[:0])[0]

    def row_products(self, scales: Floats) -> Floats:
        block = self.by_rows.multiply(scales).tocsr()
        return (block @ block.T).toarray()

    def rows_per_block(self) -> int:
        return max(BLOCK_ENTRIES * self.shape[0] // max(self.stored, 1), 2048)


Design = Dense | Sparse


def design_of(matrix: Matrix) -> Design:
    return Dense(matrix) if isinstance(matrix, np.ndarray) else Sparse(matrix)
