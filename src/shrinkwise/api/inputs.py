"""Arrays from users, checked once. Rows and columns of arrays are counted from 0."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices, Matrix
from shrinkwise.errors import InputError

LARGEST_VALUE = 1e140  # sums of squares stay finite


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def as_numbers(value: Any, argument: str) -> Floats:
    """An array of any real type. It may be the caller's own."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    try:
        array = np.asarray(value)
        if array.dtype.kind in "OUS":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{argument} must be a rectangular array of numbers ({error}). For text columns, pass a table."
        ) from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{argument} must hold real numbers, not {array.dtype}.")
    return array


def as_matrix(X: Any) -> Matrix:
    if is_sparse(X):
        from scipy.sparse import csc_array, csr_array

        if X.dtype.kind not in "fiub":
            raise InputError(f"X must hold real numbers, not {X.dtype}.")
        X = X.reshape(-1, 1) if X.ndim == 1 else X
        matrix = (csc_array if X.format == "csc" else csr_array)(X, dtype=float)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    matrix = as_numbers(X, "X")
    if matrix.ndim not in (1, 2):
        raise InputError(f"X must have one or two dimensions (rows × columns), not shape {matrix.shape}.")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def require_finite(
    values: Matrix, argument: str, names: Sequence[str] | None = None, rows: Indices | None = None
) -> None:
    """`rows` gives each row's number in the input, where some were left out."""
    stored = values.data if is_sparse(values) else values
    if (
        stored.dtype.kind != "f"
        or not stored.size
        or -LARGEST_VALUE < float(stored.min()) <= float(stored.max()) < LARGEST_VALUE
    ):
        return
    place: tuple[Any, ...]
    if is_sparse(values):
        entries = values.tocoo()
        first = np.argmin(np.abs(entries.data) < LARGEST_VALUE)
        place, value = (entries.row[first], entries.col[first]), entries.data[first]
    else:
        place = np.unravel_index(np.argmin(np.abs(values) < np.float64(LARGEST_VALUE)), values.shape)
        value = values[place]
    where = f"row {place[0] if rows is None else rows[place[0]]}"
    if len(place) == 2:
        where += f", column {place[1]}" + (f" ({names[int(place[1])]})" if names else "")
    mend = (
        f"Rescale it to below {LARGEST_VALUE:g}." if np.isfinite(value) else "Replace the value or leave the row out."
    )
    if np.isnan(value) and argument == "X":
        mend += " Gaps in a table, such as a data frame, are filled in for you."
    raise InputError(f"{argument} holds {'NaN' if np.isnan(value) else value} at {where}. {mend}")


def per_row(value: Any, argument: str, rows: int, columns: int = 1) -> Floats:
    """A finite float64 array (rows, 1) or (rows, columns), from that or from one number."""
    values = as_numbers(value, argument).astype(float, copy=False)
    values = np.full(rows, values) if values.ndim == 0 else values
    if values.shape not in ((rows,), (rows, 1), (rows, columns)):
        raise InputError(f"{argument} has shape {values.shape}, but X has {rows:,} rows. Give one value for each row.")
    require_finite(values, argument)
    return values.reshape(rows, 1) if values.ndim == 1 else values


def as_weights(value: Any, rows: int) -> Floats:
    weights = per_row(value, "sample_weight", rows)[:, 0]
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise InputError(f"sample_weight is negative ({weights[row]:g}) at row {row}. Weights must be 0 or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there are no rows to fit.")
    return weights
