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
            # What is left of a column is rounded in proportion to its coefficients on the kept ones.
            growth = abs(solve_triangular(self._factor, self._shared, check_finite=False)).max(axis=0, initial=1)
            self._scale /= growth
            self._shared /= growth
            self.squares /= growth**2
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

    def times(self, vectors: Floats, part: slice | None = None) -> Floats:
        """The columns' products with a vector, or with each row. The kept columns are not projected out of them."""
        products = vectors @ (self._matrix if part is None else self._matrix[:, part])
        part = part or slice(None)
        if self._centre is not None:
            products -= np.multiply.outer(vectors @ self._centre[0], self._centre[1][part])
        products *= self._scale[part]
        return products

    def fit(self, subsets: Sequence[Indices]) -> tuple[Floats, Floats]:
        """Each subset's least-squares coefficients, on the scale of the given matrix, and its rss."""
        uses = np.bincount(np.concatenate(subsets), minlength=self.terms)
        # With the most used columns first, each subset shares most of its factorization with the whole.
        used = np.flatnonzero(uses)
        used = used[np.argsort(-uses[used], kind="stable")]
        position = np.empty(self.terms, dtype=np.intp)
        position[used] = np.arange(len(used))
        whole = np.asfortranarray(np.triu(_triangle(np.vstack([self.take(used).T, self.target]).T)))
        coefs, rss = np.zeros((len(subsets), self.terms)), np.empty(len(subsets))
        for row, subset in enumerate(subsets):
            chosen = np.sort(position[subset])
            factor = _restrict(whole, chosen)
            if abs(factor.diagonal()[: len(chosen)]).min(initial=1) < CANCELLED:
                pivoted, order = qr(whole[:, chosen], mode="r", pivoting=True, check_finite=False)
                chosen = np.sort(chosen[order[: np.count_nonzero(abs(pivoted.diagonal()) > DEPENDENT / 100)]])
                factor = _restrict(whole, chosen)
            if size := len(chosen):
                coefs[row, used[chosen]] = lapack.dtrtrs(factor[:size, :size], factor[:size, -1])[0]
            rss[row] = factor[size:, -1] @ factor[size:, -1]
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


def _triangle(block: Floats) -> Floats:
    """R of a QR factorization, on and above the diagonal."""
    if not block.size:
        return block[: block.shape[1]]
    return lapack.dgeqrf(block, lwork=32 * block.shape[1], overwrite_a=True)[0][: block.shape[1]]


def _restrict(whole: Floats, chosen: Indices) -> Floats:
    """R for the chosen columns of the triangle `whole` and its last. Leading columns in place need no work."""
    factor = whole[:, np.append(chosen, -1)]
    ready = np.count_nonzero(chosen == np.arange(len(chosen)))
    if ready < len(chosen):
        rest = _triangle(factor[ready:, ready:])
        factor = factor[: ready + len(rest)]
        factor[ready:, ready:] = rest
    return factor
