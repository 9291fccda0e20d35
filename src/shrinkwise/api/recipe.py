"""How a model turns new input into its terms, and its linear predictor into predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkwise.api.inputs import as_matrix, per_row, require_finite
from shrinkwise.arrays import Floats, Matrix
from shrinkwise.designs.storage import design_of
from shrinkwise.errors import InputError
from shrinkwise.problem.families import FAMILIES
from shrinkwise.problem.terms import Terms
from shrinkwise.solvers.solver import Coefs
from shrinkwise.tables.detect import is_table

if TYPE_CHECKING:
    from shrinkwise.bases.expansion import Expansion
    from shrinkwise.tables.encoding import Encoding
    from shrinkwise.tables.replay import Unseen


def lazily(method: Callable[..., Any], X: Any, offset: Any) -> Any:
    """A prediction for each block of a Dask collection."""
    from shrinkwise.api.distributed import predict_lazily

    if not (offset is None or np.isscalar(offset)):
        raise InputError("Beside a Dask collection, offset must be one number or the name of a column.")
    return predict_lazily(method if offset is None else partial(method, offset=offset), X)


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. In sparse `known` an unseen level is zeros, since its average effect would fill the row."""

    known: Matrix
    unseen: "Unseen"
    offset: Floats | None

    @property
    def terms(self) -> Matrix:
        if not self.unseen:
            return self.known
        from shrinkwise.tables.replay import with_average_levels

        return with_average_levels(self.known, self.unseen)

    def predictor(self, coefs: Coefs) -> Floats:
        """η as (λ, outputs, rows)."""
        eta = coefs.predictor(design_of(self.known), self.offset)
        for rows, first, shares in self.unseen:
            start, stop = np.searchsorted(coefs.columns, [first, first + len(shares)])
            effect = coefs.values[..., 1 + start : 1 + stop] @ shares[coefs.columns[start:stop] - first]
            eta[..., rows] += effect[..., None]
        return eta


@dataclass(frozen=True)
class Recipe:
    family: str
    columns: int  # before any basis
    encoding: "Encoding | None" = None
    expansion: "Expansion | None" = None
    offset: str | bool = False  # the column that held it, or whether there was one
    classes: Any = None
    targets: tuple[str, ...] = ()  # their names, where a table gave them
    is_2d: bool = False  # whether weights and predictions have an axis for targets or classes

    @cached_property
    def terms(self) -> Terms:
        if self.expansion is not None:
            return Terms(len(self.expansion.terms), self.expansion, self.expansion)
        return Terms(self.columns, named_by=self.encoding)

    def read(self, X: Any, offset: Any, outputs: int) -> NewRows:
        """New input as terms. A file or a pipe is read once."""
        unseen: Unseen = []
        if is_table(X) and (self.encoding is not None or isinstance(offset, str) or not hasattr(X, "shape")):
            from shrinkwise.tables.replay import encode_apart, load, with_average_levels

            X = load(X)
        if is_table(X) and self.encoding is not None:
            terms, unseen = encode_apart(self.encoding, X)
            if isinstance(terms, np.ndarray) or self.expansion is not None:
                terms, unseen = with_average_levels(terms, unseen), []
        else:
            terms = self._by_position(X)
        if self.expansion is not None:
            terms = self.expansion.transform(terms, warn=True)
        return NewRows(terms, unseen, self._offset_of(X, offset, terms.shape[0], outputs))

    def _by_position(self, X: Any) -> Matrix:
        if self.encoding is not None and not all(self.encoding.numeric):
            raise InputError(
                "This model was fitted to a table with categories or gaps, so it predicts from a table with the "
                "same columns."
            )
        if is_table(X) and not hasattr(X, "shape"):
            from shrinkwise.tables.replay import read_matrix

            X = read_matrix(X, self.columns)
        matrix = as_matrix(np.atleast_1d(X) if np.isscalar(X) else X)
        if matrix.shape[1] != self.columns:
            mend = " For a single row, pass a list of one row." if matrix.shape == (self.columns, 1) else ""
            raise InputError(f"X has {matrix.shape[1]:,} columns, but the model was fitted to {self.columns:,}.{mend}")
        require_finite(matrix, "X")
        return matrix

    def _offset_of(self, X: Any, offset: Any, rows: int, outputs: int) -> Floats | None:
        offset = self.offset if offset is None and isinstance(self.offset, str) and is_table(X) else offset
        if isinstance(offset, str):
            from shrinkwise.tables.replay import read_offset

            if not is_table(X):
                raise InputError(f"offset={offset!r} names a column, but X is not a table.")
            offset = read_offset(X, offset)
        if offset is None and self.offset:
            raise InputError(
                "The model was fitted with an offset, so predictions need one too. Pass offset=..., or offset=0."
            )
        return None if offset is None else per_row(offset, "offset", rows, outputs)

    def mean(self, eta: Floats) -> Floats:
        """From η (…, outputs, rows) to means or class probabilities, (…, rows) or (…, rows, outputs)."""
        mean = FAMILIES[self.family].mean(eta)
        if self.family == "binomial":
            mean = np.concatenate([FAMILIES[self.family].mean(-eta), mean], axis=-2)
        return (
            np.ascontiguousarray(mean.swapaxes(-1, -2)) if self.is_2d or self.classes is not None else mean[..., 0, :]
        )

    def predictions(self, eta: Floats) -> Any:
        if self.classes is None:
            return self.mean(eta)
        return self.classes[eta.argmax(axis=-2) if self.is_2d else (eta[..., 0, :] > 0).astype(int)]
