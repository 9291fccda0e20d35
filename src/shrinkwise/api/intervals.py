"""What a gaussian model keeps for its prediction intervals."""

from numbers import Real

import msgspec
import numpy as np

from shrinkwise.arrays import Floats, Matrix
from shrinkwise.designs.storage import BLOCK_ENTRIES, design_of, spans
from shrinkwise.errors import InputError

TAIL_POWER = 4  # beyond the residuals seen, the chance of a larger one falls as size⁻⁴, as for Student's t with 4 dof


def tail_scale(level: Floats | float) -> Floats:
    """How a quantile grows with its level in that tail."""
    return np.power(1 - level, -1 / TAIL_POWER)


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An interval is ŷ ± q(level)·√(1 + gain·g(z)), where g is the leverage of the terms z.

    With d = (z[columns] − centre)·scales, g is base + ‖factor·d‖², or base + ‖d‖² where there is no factor.

    Attributes
    ----------
    terms : int
        How many terms the model has.
    columns, centre, scales : tuples of one length
    factor : tuple of rows, each as long as `columns`
    base : float
    gains : tuple with one number for each target
    levels : ascending tuple of numbers in (0, 1)
    quantiles : tuple with a row for each target
        q at each of `levels`. A row is empty where the fit left no residual to calibrate on.
    """

    terms: int
    columns: tuple[int, ...]
    centre: tuple[float, ...]
    scales: tuple[float, ...]
    factor: tuple[tuple[float, ...], ...]
    base: float
    gains: tuple[float, ...]
    levels: tuple[float, ...]
    quantiles: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        def require(holds: object, what: str) -> None:
            if not holds:
                raise InputError(f"The calibration is damaged: {what}.")

        width = len(self.columns)
        require(all(0 <= column < self.terms for column in self.columns), "a column lies outside the terms")
        require(len(set(self.columns)) == width, "a column is repeated")
        require(all(len(row) == width for row in (self.centre, self.scales, *self.factor)), "its lengths differ")
        require(len(self.factor) <= width, "its factor has more rows than columns")
        require(len(self.gains) == len(self.quantiles) > 0, "each target needs a gain and quantiles")
        require(all(len(row) in (0, len(self.levels)) for row in self.quantiles), "each level needs a quantile")
        rows = (self.centre, self.scales, *self.factor, (self.base,), self.gains, *self.quantiles)
        require(all(np.isfinite(row).all() for row in rows), "a number is not finite")
        require(min(self.base, *self.gains) >= 0, "a leverage is negative")
        require(self.levels and (np.diff([0, *self.levels, 1]) > 0).all(), "levels must rise between 0 and 1")
        require(all((np.diff([0, *row]) >= 0).all() for row in self.quantiles), "quantiles must rise from 0")

    def settled(self) -> "Calibration":
        """Itself. A new fit holds a `PendingCalibration`, which works one out."""
        return self

    def half_widths(self, terms_matrix: Matrix, level: float) -> Floats:
        """(rows, targets): half the width of each interval, for dense or sparse terms."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
        if terms_matrix.shape[1] != self.terms:
            raise InputError(f"The calibration is for {self.terms:,} terms, not {terms_matrix.shape[1]:,}.")
        if not all(self.quantiles):
            raise InputError(
                "This fit passes through all its rows, so no residual is left to size an interval. "
                "Fit more rows, use a larger λ, or validate with cv=10."
            )
        known, wanted = tail_scale(np.array([0, *self.levels])), tail_scale(float(level))
        quantiles = np.array([np.interp(wanted, known, (0, *row)) for row in self.quantiles])
        quantiles *= max(wanted / known[-1], 1)
        return np.hypot(1, self._distances(terms_matrix)[:, None] * np.sqrt(self.gains)) * quantiles

    def _distances(self, terms_matrix: Matrix) -> Floats:
        """√g for each row."""
        design, columns = design_of(terms_matrix), np.array(self.columns, dtype=np.int64)
        centre, scales, factor = np.array(self.centre), np.array(self.scales), np.array(self.factor)
        distances = np.empty(design.shape[0])
        for rows in spans(len(distances), BLOCK_ENTRIES // max(len(columns), 1)):
            block = design.rows(rows).columns(columns).block() - centre
            block *= scales
            block = block @ factor.T if len(factor) else block
            with np.errstate(over="ignore"):
                distances[rows] = np.sqrt(self.base + np.vecdot(block, block))
        return np.minimum(distances, np.finfo(float).max ** 0.5)
