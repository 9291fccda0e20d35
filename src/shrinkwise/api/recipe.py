"""How a model turns new input into its terms, and its linear predictor into predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkwise.api.inputs import as_matrix, per_row, require_finite
from shrinkwise.arrays import Floats, Matrix
from shrinkwise.errors import InputError
from shrinkwise.problem.families import FAMILIES
from shrinkwise.problem.terms import Terms
from shrinkwise.tables.detect import is_table

if TYPE_CHECKING:
    from shrinkwise.bases.expansion import Expansion
    from shrinkwise.tables.encoding import Encoding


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

    def columns_of(self, X: Any) -> Matrix:
        """New input as the columns that the basis takes."""
        if self.encoding is not None and is_table(X):
            from shrinkwise.tables.replay import encode

            return encode(self.encoding, X)
        if self.encoding is not None and not all(self.encoding.numeric):
            raise InputError(
                "This model was fitted to a table with categories or gaps, so it predicts from a table with the same columns."
            )
        if is_table(X) and not hasattr(X, "shape"):
            from shrinkwise.tables.prepare import prepare

            X = prepare(X, target=None).matrix
        matrix = as_matrix(np.atleast_1d(X) if np.isscalar(X) else X)
        if matrix.shape[1] != self.columns:
            mend = " For a single row, pass a list of one row." if matrix.shape == (self.columns, 1) else ""
            raise InputError(f"X has {matrix.shape[1]:,} columns, but the model was fitted to {self.columns:,}.{mend}")
        require_finite(matrix, "X")
        return matrix

    def offset_of(self, X: Any, offset: Any, rows: int, outputs: int) -> Floats | None:
        offset = self.offset if offset is None and isinstance(self.offset, str) and is_table(X) else offset
        if isinstance(offset, str):
            from shrinkwise.tables.replay import read_column

            if not is_table(X):
                raise InputError(f"offset={offset!r} names a column, but X is not a table.")
            offset = read_column(X, offset, numeric=True)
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
