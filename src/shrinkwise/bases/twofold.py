"""Arrays in twice the working precision, each number an unevaluated sum of two doubles.

NumPy's longdouble is only a double on Windows and on Apple silicon, so the extra digits are carried by hand.
"""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Twofold:
    """high + low, where low holds the rounding error of high. Either is an array or a float."""

    high: Any
    low: Any = 0.0

    def __add__(self, other: "Twofold") -> "Twofold":
        total = self.high + other.high
        share = total - self.high  # Knuth's error-free sum
        return Twofold(total, (self.high - (total - share)) + (other.high - share) + self.low + other.low)

    def __mul__(self, other: "Twofold") -> "Twofold":
        product = self.high * other.high
        (a, b), (c, d) = _split(self.high), _split(other.high)  # Dekker's error-free product
        error = a * c - product + a * d + b * c + b * d
        return Twofold(product, error + self.high * other.low + self.low * (other.high + other.low))

    def partial_sums(self) -> tuple[float, float]:
        """Two floats that add up to the sum of the array."""
        # Rounded to a grid this coarse, the leading parts add up with no error.
        grid = math.ldexp(1.0, min(math.frexp(2 * len(self.high) * abs(self.high).max())[1], 1023))
        leading = (self.high + grid) - grid
        return float(leading.sum()), float((self.high - leading + self.low).sum())


def _split(value: Any) -> tuple[Any, Any]:
    """Two halves of 26 bits, whose products are exact."""
    scaled = (2**27 + 1) * value
    high = scaled - (scaled - value)
    return high, value - high
