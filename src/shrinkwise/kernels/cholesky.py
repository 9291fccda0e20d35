"""A Cholesky factor L that gains and loses rows. Row i is packed at i(i + 1)/2, with 1/Lᵢᵢ in its last place."""

import math

from shrinkwise.arrays import Floats
from shrinkwise.kernels.compiling import lean
from shrinkwise.kernels.vectors import ZERO, add_multiples, dot, dots


@lean
def row_start(row: int) -> int:
    return row * (row + 1) >> 1


@lean
def forward(packed: Floats, start: int, size: int, x: Floats, at: int) -> None:
    """Solve L·x = b in place at x[at:], where the first `start` entries are solved already."""
    i = start
    while i + 4 <= size:
        r0 = row_start(i)
        r1, r2, r3 = r0 + i + 1, r0 + 2 * i + 3, r0 + 3 * i + 6
        s0, s1, s2, s3 = dots(packed, (r0, r1, r2, r3), x, at, i)
        x0 = (x[at + i] - s0) * packed[r0 + i]
        x1 = (x[at + i + 1] - s1 - packed[r1 + i] * x0) * packed[r1 + i + 1]
        x2 = (x[at + i + 2] - s2 - packed[r2 + i] * x0 - packed[r2 + i + 1] * x1) * packed[r2 + i + 2]
        x3 = (x[at + i + 3] - s3 - packed[r3 + i] * x0 - packed[r3 + i + 1] * x1 - packed[r3 + i + 2] * x2) * packed[
            r3 + i + 3
        ]
        x[at + i], x[at + i + 1], x[at + i + 2], x[at + i + 3] = x0, x1, x2, x3
        i += 4
    for row in range(i, size):
        x[at + row] = (x[at + row] - dot(packed, row_start(row), x, at, row)) * packed[row_start(row) + row]


@lean
def backward(packed: Floats, size: int, x: Floats, at: int) -> None:
    """Solve Lᵀ·x = b in place at x[at:]."""
    i = size - 4
    while i >= 0:
        r0 = row_start(i)
        r1, r2, r3 = r0 + i + 1, r0 + 2 * i + 3, r0 + 3 * i + 6
        x3 = x[at + i + 3] * packed[r3 + i + 3]
        x2 = (x[at + i + 2] - packed[r3 + i + 2] * x3) * packed[r2 + i + 2]
        x1 = (x[at + i + 1] - packed[r3 + i + 1] * x3 - packed[r2 + i + 1] * x2) * packed[r1 + i + 1]
        x0 = (x[at + i] - packed[r3 + i] * x3 - packed[r2 + i] * x2 - packed[r1 + i] * x1) * packed[r0 + i]
        x[at + i], x[at + i + 1], x[at + i + 2], x[at + i + 3] = x0, x1, x2, x3
        add_multiples(packed, (r0, r1, r2, r3), (-x0, -x1, -x2, -x3), x, at, i)
        i -= 4
    for row in range(i + 3, -1, -1):
        x[at + row] *= packed[row_start(row) + row]
        for column in range(row):
            x[at + column] -= packed[row_start(row) + column] * x[at + row]


@lean
def complete_row(packed: Floats, row: int) -> float:
    """Turn the matrix's entries in place of this row into L's. Returns the share of the diagonal that is new.

    A dependent column is given a tiny pivot. Newton steps along its null direction are then very long, and the
    ratio test cuts them where a weight reaches zero: that is the exchange which a singular active set needs.
    """
    at = row_start(row)
    forward(packed, ZERO, row, packed, at)
    diagonal = packed[at + row]
    pivot = diagonal - dot(packed, at, packed, at, row)
    packed[at + row] = 1 / math.sqrt(max(abs(pivot), 1e-14 * diagonal, 1e-300))
    return pivot / max(diagonal, 1e-300)


@lean
def delete_row(packed: Floats, size: int, gone: int, solved: Floats, cosines: Floats, sines: Floats) -> None:
    """Remove a row and column from LLᵀ by Givens rotations, and keep `solved` = L⁻¹b true of the rest of b."""
    for row in range(gone + 1, size):
        source, target = packed[row_start(row) :], packed[row_start(row - 1) :]
        for column in range(gone):
            target[column] = source[column]
        carry = source[gone]
        ahead, into, cosine, sine = source[gone + 1 :], target[gone:], cosines[gone:], sines[gone:]
        for i in range(row - 1 - gone):
            entry = ahead[i]
            into[i] = cosine[i] * carry + sine[i] * entry
            carry = cosine[i] * entry - sine[i] * carry
        diagonal = 1 / source[row]
        inverse = 1 / math.sqrt(carry * carry + diagonal * diagonal)
        cosines[row - 1], sines[row - 1], target[row - 1] = carry * inverse, diagonal * inverse, inverse
    carry = solved[gone]
    for i in range(gone, size - 1):
        entry = solved[i + 1]
        solved[i] = cosines[i] * carry + sines[i] * entry
        carry = cosines[i] * entry - sines[i] * carry
