"""Running the blocks over rows, dense or sparse."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Matrix
from shrinkwise.bases.blocks import Block, Passed, axes_of
from shrinkwise.bases.functions import Function
from shrinkwise.bases.limits import check_bytes
from shrinkwise.errors import ExtrapolationWarning, InputError

CHUNK_ROWS = 16_384  # a recurrence's few live columns then stay in cache


def dense_columns(X: Matrix, columns: Sequence[int]) -> Floats:
    """Some columns, given in increasing order, as a dense array."""
    if isinstance(X, np.ndarray):
        return X if len(columns) == X.shape[1] else X[:, columns]
    check_bytes(X.shape[0], len(columns))
    return X[:, list(columns)].toarray(order="F")


class _SparseColumns:
    """Serves `X[:, column]` as a dense vector, which is all that a block asks of X."""

    def __init__(self, X: Matrix) -> None:
        self.X = X

    def __len__(self) -> int:
        return self.X.shape[0]

    def __getitem__(self, index: tuple[slice, int]) -> Floats:
        return self.X[:, index[1] : index[1] + 1].toarray().ravel()


def evaluate(blocks: Sequence[Block], X: Matrix, warn: bool) -> Matrix:
    """The terms: a Fortran-order array, or CSC where a sparse X has columns that pass through."""
    check_bytes(X.shape[0], sum(block.width for block in blocks if not isinstance(block, Passed)))
    if not isinstance(X, np.ndarray) and any(isinstance(block, Function) and block.column is None for block in blocks):
        X = dense_columns(X, range(X.shape[1]))
    if isinstance(X, np.ndarray):
        rows, terms = X, _dense_terms(blocks, X, CHUNK_ROWS)
    else:
        X = X.tocsc()
        rows, terms = _SparseColumns(X), _sparse_terms(blocks, X)  # type: ignore[assignment]
    if warn:
        _warn_outside(blocks, rows)
    return terms


def _dense_terms(blocks: Sequence[Block], X: Any, chunk: int) -> Floats:
    out = np.empty((len(X), sum(block.width for block in blocks)), order="F")
    own, start = [], 0
    for block in blocks:
        target = out[:, start : start + block.width]
        start += block.width
        if isinstance(block, Function):  # it sees all rows at once, under the user's floating-point settings
            block.fill(X, target)
        else:
            own.append((block, target))
    try:
        with np.errstate(over="raise", invalid="raise", under="ignore"):
            for first in range(0, len(X), chunk):
                rows = X if len(X) <= chunk else X[first : first + chunk]
                for block, target in own:
                    block.fill(rows, target[first : first + chunk])
    except FloatingPointError:
        names = ", ".join(repr(axis.name) for axis in axes_of(block))
        raise InputError(
            f"The basis terms of {names} overflow: a value is too large, or too far outside the domain. "
            "Rescale the column or lower the degree."
        ) from None
    return out


def _sparse_terms(blocks: Sequence[Block], X: Matrix) -> Matrix:
    from scipy import sparse

    columns, chunk = _SparseColumns(X), max(X.shape[0], 1)
    if not any(isinstance(block, Passed) for block in blocks):
        return _dense_terms(blocks, columns, chunk)
    parts = [
        X[:, block.start : block.start + block.width]
        if isinstance(block, Passed)
        else _dense_terms([block], columns, chunk)
        for block in blocks
    ]
    return sparse.hstack([sparse.csc_array(part, dtype=np.float64) for part in parts], format="csc")


def _warn_outside(blocks: Sequence[Block], X: Any) -> None:
    """One warning, however many columns stray."""
    counts = [(axis, axis.count_outside(X[:, axis.column])) for block in blocks for axis in axes_of(block)]
    strays = [
        f"{count:,} of {len(X):,} values of {axis.name!r} {'lies' if count == 1 else 'lie'} outside its domain "
        f"[{axis.low:.12g}, {axis.high:.12g}]"
        for axis, count in counts
        if count
    ]
    if strays:
        more = f"; and so on, in {len(strays):,} columns in all" if len(strays) > 3 else ""
        message = f"{'; '.join(strays[:3])}{more}. Predictions there are extrapolated and may be far off."
        warnings.warn(message, ExtrapolationWarning, stacklevel=5)  # the caller of the method that called transform
