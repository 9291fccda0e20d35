"""Stepwise selection on a swept table of inner products.

The table starts as [A y]ᵀ[A y] for unit columns A. Once the columns S are swept in, its S × S block is −(A_SᵀA_S)⁻¹,
the rest of those rows holds regression coefficients on S, and the other block holds inner products of residuals.
"""

import numpy as np

from shrinkwise.arrays import Floats, Mask
from shrinkwise.kernels.compiling import kernel, lean

# Inner products cannot tell a smaller share of a squared norm from rounding.
SMALLEST_PIVOT = 1e-10


@lean
def _sweep(table: Floats, inside: Mask, column: int, row: Floats) -> None:
    """Take a column in, or out if it is in."""
    inverse = 1 / table[column, column]
    for j in range(len(table)):
        row[j] = table[column, j]
    for i in range(len(table)):
        factor = row[i] * inverse
        for j in range(len(table)):
            table[i, j] -= factor * row[j]
    for j in range(len(table)):
        table[column, j] = table[j, column] = row[j] * abs(inverse)
    table[column, column] = -inverse
    inside[column] = not inside[column]


@kernel
def sweep_in(table: Floats, inside: Mask, wanted: Mask, row: Floats) -> None:
    """Take in the wanted columns, except those that depend on the others."""
    for j in range(len(inside)):
        if wanted[j] and table[j, j] > SMALLEST_PIVOT:
            _sweep(table, inside, np.int64(j), row)


@kernel
def step(table: Floats, inside: Mask, change: int, swaps: int, row: Floats) -> bool:
    """Add the best column (`change` = 1), drop the cheapest (−1) or neither (0), then make the best swaps that help.

    Returns whether the change could be made.
    """
    y = len(inside)
    if change != 0:
        chosen, most = -1, -np.inf
        for j in range(y):
            if inside[j] if change < 0 else table[j, j] > SMALLEST_PIVOT:
                gain = table[y, j] * table[y, j] / table[j, j]
                if gain > most:
                    chosen, most = j, gain
        if chosen < 0:
            return False
        _sweep(table, inside, chosen, row)
    for _ in range(swaps):
        leaving, entering, most = -1, -1, SMALLEST_PIVOT * abs(table[y, y])
        for j in range(y):
            row[j] = table[j, j]
        for i in range(y):
            if inside[i]:
                inverse = -1 / table[i, i]
                cost = table[y, i] * table[y, i] * inverse
                for j in range(y):
                    # Column j's residual, and its product with y's, once i has left.
                    square = row[j] + table[i, j] * table[i, j] * inverse
                    product = table[y, j] + table[i, j] * table[y, i] * inverse
                    if product * product > (most + cost) * square and square > SMALLEST_PIVOT and not inside[j]:
                        leaving, entering, most = i, j, product * product / square - cost
        if leaving < 0:
            break
        _sweep(table, inside, leaving, row)
        _sweep(table, inside, entering, row)
    return True
