"""exp and log with no branch, table or call, so that a loop over them is vectorized. Both are good to 2 ulp."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from shrinkwise.kernels.compiling import ordered
from shrinkwise.kernels.vectors import intrinsic

# log 2 in two parts. The first has so few digits that its product with an exponent is exact.
LOG2_HIGH, LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the last bits
ROUNDER_BITS, ROOT_HALF_BITS = 0x4338000000000000, 0x3FE6A09E667F3BCD
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
ATANH_SERIES = tuple(1 / power for power in range(21, 0, -2))


@intrinsic
def _bits(_: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda _c, builder, _s, values: builder.bitcast(values[0], ir.IntType(64))


@intrinsic
def _from_bits(_: Any, value: Any) -> Any:
    return types.float64(types.int64), lambda _c, builder, _s, values: builder.bitcast(values[0], ir.DoubleType())


@ordered
def exp(x: float) -> float:
    """2ᵏ·exp(r) with |r| ≤ ½·log 2, for |x| ≤ 700."""
    rounded = x * (1 / LOG2_HIGH) + ROUNDER
    k = rounded - ROUNDER
    r, series = x - k * LOG2_HIGH - k * LOG2_LOW, 0.0
    for coefficient in EXP_SERIES:
        series = series * r + coefficient
    return _from_bits(_bits(series) + (_bits(rounded) << 52))


@ordered
def log(x: float) -> float:
    """k·log 2 + 2·atanh((m − 1)/(m + 1)) for x = 2ᵏ·m with √½ ≤ m < √2. x is positive, and not subnormal."""
    exponent = (_bits(x) - ROOT_HALF_BITS) >> 52
    m, k = _from_bits(_bits(x) - (exponent << 52)), _from_bits(exponent + ROUNDER_BITS) - ROUNDER
    s, series = (m - 1) / (m + 1), 0.0
    for coefficient in ATANH_SERIES:
        series = series * (s * s) + coefficient
    return k * LOG2_HIGH + (2 * s * series + k * LOG2_LOW)
