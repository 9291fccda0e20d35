"""Sums over the pairs of entries in each row of a sparse design [1, Z], in time that follows the pairs."""

from typing import NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.compiling import kernel, lean


class ChosenColumns(NamedTuple):
    """A matrix in compressed rows, of which only some columns count."""

    starts: Indices
    columns: Indices
    values: Floats
    places: Indices  # of each column among the chosen ones, from 1; 0 for the others
    row_places: Indices  # scratch for one row
    row_values: Floats


@lean
def _gather(design: ChosenColumns, row: int) -> int:
    count, design.row_places[0], design.row_values[0] = 1, 0, 1.0
    for entry in range(design.starts[row], design.starts[row + 1]):
        place = design.places[design.columns[entry]]
        design.row_places[count], design.row_values[count] = place, design.values[entry]
        count += place > 0
    return count


@kernel
def add_outer_products(design: ChosenColumns, weights: Floats, halves: Floats) -> None:
    """For weights (rows, m): `halves` (width, width, m) plus its transpose gains Σ weight·zzᵀ."""
    places, values, depth = design.row_places, design.row_values, weights.shape[1]
    for row in range(len(weights)):
        weight = weights[row]
        for a in range(_gather(design, row)):
            line, value = halves[np.uint64(places[a])], values[a]
            values[a] /= 2
            for b in range(a + 1):
                if depth == 1:
                    line[np.uint64(places[b]), 0] += value * values[b] * weight[0]
                else:
                    cell, product = line[np.uint64(places[b])], value * values[b]
                    for k in range(depth):
                        cell[k] += product * weight[k]
            values[a] = value


@kernel
def add_forms(design: ChosenColumns, matrices: Floats, halves: Floats) -> None:
    """For matrices A (width, width, m): `halves` (rows, m) gains zᵀAz over A's lower half, with half the diagonal."""
    places, values, depth = design.row_places, design.row_values, halves.shape[1]
    for row in range(len(halves)):
        out, alone = halves[row], 0.0
        for a in range(_gather(design, row)):
            line, value = matrices[np.uint64(places[a])], values[a]
            values[a] /= 2
            for b in range(a + 1):
                if depth == 1:
                    alone += value * values[b] * line[np.uint64(places[b]), 0]
                else:
                    cell, product = line[np.uint64(places[b])], value * values[b]
                    for k in range(depth):
                        out[k] += product * cell[k]
            values[a] = value
        out[0] += alone
