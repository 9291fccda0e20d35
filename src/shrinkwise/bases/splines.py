"""Cubic splines, as B-splines rotated so that the first terms are polynomials.

With B-spline coefficients c = R·w and orthonormal columns in R, Σw² = Σc²: weight decay does not notice the rotation.
R's first columns span the coefficients of 1, u, u², u³ in turn. So the constant can be left to the intercept without
favouring any B-spline, and a derivative penalty has exactly zero rows for the polynomials that it leaves free.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.bases.axis import Axis, Label, require
from shrinkwise.errors import InputError

KNOT_GAP = 1e-12  # on [−1, 1]; quantiles closer than this differ only by rounding, and count as one knot


class Splines(msgspec.Struct, frozen=True, tag="splines", forbid_unknown_fields=True):
    """One column's spline terms. `knots` are the interior ones, on [−1, 1]; `rotation` is B-splines × terms."""

    axis: Axis
    knots: list[float]
    rotation: list[list[float]]

    def __post_init__(self) -> None:
        count = len(self.knots) + 4
        require((np.diff(self.breaks) > 0).all(), "a spline's knots are not increasing inside its domain")
        require(
            len(self.rotation) == count and {len(row) for row in self.rotation} in ({count}, {count - 1}),
            "a spline's coefficients do not match its knots",
        )
        require(np.isfinite(self.rotation).all(), "a spline's coefficients are not finite")

    @property
    def axes(self) -> list[Axis]:
        return [self.axis]

    @property
    def width(self) -> int:
        return len(self.rotation[0])

    @property
    def has_constant(self) -> bool:
        return self.width == len(self.rotation)

    @property
    def breaks(self) -> Floats:
        return np.array([-1.0, *self.knots, 1.0])

    def _curves(self) -> Any:
        from scipy.interpolate import BSpline

        return BSpline.construct_fast(np.array([-1.0] * 4 + self.knots + [1.0] * 4), np.array(self.rotation), 3)

    def fill(self, X: Floats, out: Floats) -> None:
        """Write the terms of the rows X into out. Beyond the domain each follows its tangent."""
        curves = self._curves()
        unit = self.axis.to_unit(X[:, self.axis.column])
        inside = unit.clip(-1.0, 1.0)
        out[:] = curves(inside)
        beyond = np.flatnonzero(unit != inside)
        if len(beyond):
            out[beyond] += (unit[beyond] - inside[beyond])[:, None] * curves(inside[beyond], nu=1)

    def derivatives(self, unit: Floats, order: int) -> Floats:
        """The terms, differentiated `order` ≤ 3 times in u, at the points u of [−1, 1]."""
        values = self._curves()(unit, nu=order)
        if order:
            values[:, : order - 1 + self.has_constant] = 0.0  # polynomials of lower degree: only rounding is there
        return values


def learn_splines(
    axis: Axis, x: Floats, weights: Floats | None, knots: int | Sequence[float], constant: bool
) -> tuple[Splines, list[Label]]:
    """Place the knots, given the axis's values on the rows of positive weight."""
    if isinstance(knots, int):
        # The inverse of the weighted distribution function: the quantile for which weight 2 is two rows.
        order = None if weights is None else np.argsort(x)
        mass = np.arange(1.0, len(x) + 1) if weights is None else np.cumsum(weights[order])
        ranks = np.searchsorted(mass, mass[-1] * np.arange(1, knots + 1) / (knots + 1) * (1 - 1e-12))
        positions = np.sort(x)[ranks] if order is None else x[order[ranks]]
    else:
        positions = np.array(knots, dtype=np.float64)
        if outside := [knot for knot in knots if not axis.low <= knot <= axis.high]:
            raise InputError(
                f"Spline: the knot {outside[0]:g} is outside the range of {axis.name!r}, [{axis.low:g}, {axis.high:g}]."
                " Give positions inside it, or a number of knots."
            )
    unit = axis.to_unit(positions)
    interior = unit[(np.diff(unit, prepend=-1.0) > KNOT_GAP) & (unit < 1 - KNOT_GAP)].tolist()

    # Marsden's identity: the coefficients of uᵏ are the symmetric means of each B-spline's three inner knots.
    padded = np.array([-1.0] * 3 + interior + [1.0] * 3)
    a, b, c = padded[:-2], padded[1:-1], padded[2:]
    powers = np.column_stack([np.ones_like(a), (a + b + c) / 3, (a * b + a * c + b * c) / 3, a * b * c])
    rotation, triangle = np.linalg.qr(powers, mode="complete")
    rotation[:, :4] *= np.sign(np.diag(triangle))
    first = 0 if constant else 1
    labels = [Label(f"S{term}({axis.name})", axis.name) for term in range(first, len(rotation))]
    return Splines(axis, interior, rotation[:, first:].tolist()), labels
