"""Terms that a user's function makes."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.bases.axis import Label, require
from shrinkwise.errors import InputError


class Function(msgspec.Struct, frozen=True, tag="function", forbid_unknown_fields=True):
    """A function of one column, or of all of X where `column` is None. No file can hold it."""

    function: Any
    column: int | None
    width: int

    def __post_init__(self) -> None:
        require(callable(self.function), "a file cannot hold a function")

    def fill(self, X: Floats, out: Floats) -> None:
        """Write the terms of the rows X into out."""
        values, _ = _call(self.function, X if self.column is None else X[:, self.column])
        if values.shape[1] != self.width:
            raise InputError(
                f"The basis function returned {values.shape[1]} columns, but {self.width} when the model was fitted. "
                "It must make the same terms for any rows."
            )
        out[:] = values


def learn_function(
    function: Callable[..., Any], values: Floats, column: int | None, name: str
) -> tuple[Function, list[Label]]:
    """Call the function on one column's values, or on X, to learn its terms."""
    terms, names = _call(function, values)
    width = terms.shape[1]
    if column is None:
        labels = [Label(term, term) for term in names or [f"z{term}" for term in range(width)]]
    else:
        title = getattr(function, "__name__", "")
        title = title if title.isidentifier() else "f"
        names = names or ([title] if width == 1 else [f"{title}[{term}]" for term in range(width)])
        labels = [Label(f"{term}({name})", name) for term in names]
    return Function(function, column, width), labels


def _call(function: Callable[..., Any], values: Floats) -> tuple[Floats, list[str]]:
    """The function's checked output (rows × terms), and its column names if it is a frame."""
    result = function(np.array(values, dtype=np.float64))  # a copy, which the function may write to
    try:
        terms = np.asarray(result)
        numeric = terms.dtype.kind in "biufO" and result is not None
        terms = terms.astype(np.float64, copy=False) if numeric else terms
    except (TypeError, ValueError):
        numeric = False
    if not numeric:
        raise InputError(
            f"The basis function must return a dense array or frame of real numbers; its {type(result).__name__} "
            "is not one."
        )
    if terms.ndim not in (1, 2) or len(terms) != len(values):
        raise InputError(
            f"The basis function returned shape {terms.shape} for {len(values)} rows. It must return a row for each "
            "row and a column for each term, as numpy.column_stack does."
        )
    terms = terms[:, None] if terms.ndim == 1 else terms
    if not np.isfinite(terms).all():
        row, term = np.argwhere(~np.isfinite(terms))[0]
        raise InputError(
            f"The basis function returned {terms[row, term]} in row {row}, column {term}. "
            "Use a function that is finite on these values."
        )
    names = getattr(result, "column_names", None) or getattr(result, "columns", ())
    return terms, [str(name) for name in names]
