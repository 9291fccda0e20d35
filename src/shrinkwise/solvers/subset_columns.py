"""The columns that a subset search chooses from: scaled to unit norm, with the kept ones projected out."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from shrinkwise.arrays import Floats, Indices, Mask, Matrix
from shrinkwise.kernels.subset_branch import DEPENDENT

# A squared norm found by subtraction is recomputed if less than this share of it is left.
CANCELLED = 1e-4
BLOCK_ENTRIES = 4_000_000


class Columns:
    """`matrix − outer(*centre)`, which is never formed.

    `usable` lists the columns that add something to the kept ones, `target` is what the kept ones leave unexplained,
    and `squares` and `products` are each column's squared norm and its product with that.
    """

    def __init__(self, matrix: Matrix, target: Floats, keep: Mask, centre: tuple[Floats, Floats] | None) -> None:
        self._matrix, self._centre, self._whole_target = matrix, centre, target
        self._dense = isinstance(matrix, np.ndarray)
        self.rows, self.terms = matrix.shape
        self._scale = np.ones(self.terms)
        self._basis = np.empty((self.rows, 0))

        raw = np.einsum("ij,ij->j", matrix, matrix) if self._dense else np.ravel(matrix.power(2).sum(axis=0))
        squares = raw
        if centre is not None:
            unit, means = centre
            squares = self._mend(raw - 2 * means * (unit @ matrix) + means**2 * (unit @ unit), raw)
        present = squares > DEPENDENT**2 * raw
        self._scale = present / np.sqrt(np.where(present, squares, 1))
        self.squares = present.astype(float)

        self._kept = np.flatnonzero(keep & present)
        if len(self._kept):
            basis, factor, order = qr(self.take(self._kept), mode="economic", pivoting=True, check_finite=False)
            rank = np.count_nonzero(abs(factor.diagonal()) > DEPENDENT)
            self._kept, self._factor, self._basis = self._kept[order[:rank]], factor[:rank, :rank], basis[:, :rank]
            self._shared = self.times(self._basis.T)
            self.squares = self._mend(self.squares - (self._shared**2).sum(axis=0), self.squares)
        self.usable = np.flatnonzero(~keep & (self.squares > DEPENDENT**2))
        self.target = self._project(target)
        self.products = self.times(self.target)

    def take(self, indices: Indices) -> Floats:
        """These columns as a new dense array."""
        block = self._matrix[:, indices] if self._dense else self._matrix[:, indices].toarray()
        if self._centre is not None:
            block -= np.outer(self._centre[0], self._centre[1][indices])
        block *= self._scale[indices]
        return self._project(block)

    def times(self, vectors: Floats) -> Floats:
        """The products of every column with a vector, or with each row, that is orthogonal to the kept columns."""
        products = vectors @ self._matrix
        if self._centre is not None:
            products -= np.multiply.outer(vectors @ self._centre[0], self._centre[1])
        products *= self._scale
        return products

    def fit(self, subsets: Sequence[Indices]) -> tuple[Floats, Floats]:
        """Each subset's least-squares coefficients, on the scale of the given matrix, and its rss."""
        uses = np.bincount(np.concatenate(subsets), minlength=self.terms)
        # With the most used columns first, nested subsets are prefixes of each other and share a factorization.
        used = np.flatnonzero(uses)
        used = used[np.argsort(-uses[used], kind="stable")]
        position = np.empty(self.terms, dtype=np.intp)
        position[used] = np.arange(len(used))
        block = np.vstack([self.take(used).T, self.target])
        coefs, rss = np.zeros((len(subsets), self.terms)), np.full(len(subsets), self.target @ self.target)
        factored: list[int] = []
        for row in reversed(range(len(subsets))):
            chosen = sorted(position[subsets[row]].tolist())
            size = len(chosen)
            if size:
                if chosen != factored[:size]:
                    factored = chosen
                    factor = lapack.dgeqrf(block[[*chosen, -1]].T, lwork=32 * (size + 1), overwrite_a=True)[0]
                coefs[row, used[chosen]] = lapack.dtrtrs(factor[:size, :size], factor[:size, -1])[0]
                left = factor[size : len(factored) + 1, -1]
                rss[row] = left @ left
        if len(self._kept):
            explained = (self._whole_target @ self._basis)[:, None] - self._shared @ coefs.T
            coefs[:, self._kept] = solve_triangular(self._factor, explained, check_finite=False).T
        coefs *= self._scale
        return coefs, rss

    def _project(self, block: Floats) -> Floats:
        # The second pass removes what rounding left of the kept columns in the first.
        for _ in range(2 if self._basis.size else 0):
            block = block - self._basis @ (self._basis.T @ block)
        return block

    def _mend(self, squares: Floats, before: Floats) -> Floats:
        doubtful = np.flatnonzero(squares < CANCELLED * before)
        width = max(1, BLOCK_ENTRIES // self.rows)
        for start in range(0, len(doubtful), width):
            indices = doubtful[start : start + width]
            squares[indices] = (self.take(indices) ** 2).sum(axis=0)
        return squares
