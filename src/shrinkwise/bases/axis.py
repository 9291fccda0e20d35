"""One input column with its domain, and what the blocks of an expansion share."""

import math
from typing import Any, NamedTuple

import msgspec
import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError


def require(condition: Any, what: str) -> None:
    """Check a stored value: a model file may have been damaged."""
    if not condition:
        raise InputError(f"The stored basis is damaged: {what}. Fit and save the model again.")


class Label(NamedTuple):
    """A term's name, and the column it comes from."""

    term: str
    source: str


class Axis(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A column of X, and the interval on which its basis is trusted."""

    column: int
    name: str
    low: float
    high: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.half_width > 1e-308):
            raise InputError(
                f"The domain of {self.name!r}, [{self.low!r}, {self.high!r}], is too narrow or not finite. "
                "Rescale the column."
            )

    @property
    def centre(self) -> float:
        return self.low / 2 + self.high / 2

    @property
    def half_width(self) -> float:
        return self.high / 2 - self.low / 2

    def to_unit(self, x: Floats) -> Floats:
        """x with the domain mapped to [−1, 1]. The centre goes first, so that a huge mean costs no digits."""
        unit = np.subtract(x, self.centre, dtype=np.float64)
        unit *= 1 / self.half_width
        return unit

    def count_outside(self, x: Floats) -> int:
        """How many values lie beyond the domain by more than rounding explains."""
        slack = 1e-6 * self.half_width + 2 * math.ulp(max(abs(self.low), abs(self.high)))
        return int(np.count_nonzero((x < np.float64(self.low - slack)) | (x > np.float64(self.high + slack))))
