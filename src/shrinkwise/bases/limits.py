"""The largest expansions that are built. Each is checked before anything of that size is allocated."""

import math

from shrinkwise.errors import InputError

MAX_DEGREE = 1_000
MAX_KNOTS = 500
MAX_TERMS = 200_000
MAX_JOINT_TERMS = 2_000  # Orthonormal with interactions: rows × terms² work, and terms² numbers to store
MAX_MATRIX_TERMS = 10_000  # under a penalty matrix, which is dense and is factored
MAX_BYTES = 8 * 2**30


def check_terms(count: int, limit: int = MAX_TERMS) -> None:
    """Refuse a basis that makes too many terms."""
    if count > limit:
        shown = f"{count:,}" if count < 10**15 else f"about 1e{round(math.log10(count))}"
        raise InputError(
            f"basis would make {shown} terms, and the limit is {limit:,}. "
            "Lower the degree, leave out interactions, or name fewer columns in a dict."
        )


def check_bytes(rows: int, columns: int) -> None:
    """Refuse a dense float64 array that is too large."""
    if 8 * rows * columns > MAX_BYTES:
        raise InputError(
            f"basis needs a dense {rows:,} × {columns:,} array ({8 * rows * columns / 2**30:,.1f} GiB), and the limit "
            f"is {MAX_BYTES // 2**30} GiB. Use fewer terms or rows, or name only some columns in a dict."
        )
