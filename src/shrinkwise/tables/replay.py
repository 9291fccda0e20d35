"""Turn a table into the terms of an encoding."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices, Matrix
from shrinkwise.errors import ExtrapolationWarning, InputError, counted
from shrinkwise.tables.cells import MARKS, loose
from shrinkwise.tables.columns import column_sums, read_values, refuse_infinite, take
from shrinkwise.tables.encoding import NUMBERS, Encoding, Levels
from shrinkwise.tables.pieces import Piece, listing
from shrinkwise.tables.roles import read_offset, require_filled
from shrinkwise.tables.sources import batches, load

__all__ = ["batches", "encode_apart", "load", "read_offset", "with_average_levels"]

# A matrix is sparse if it has more cells than this and at most a fifth of them can be nonzero.
DENSE_CELLS = 10_000_000

Unseen = list[tuple[Indices, int, Floats]]  # for each category: the rows, its first term, and its levels' shares


def _numbers(encoding: Encoding, piece: Piece, names: list[str], kept: Indices | None) -> Floats:
    """The columns `names`, with NaN for a gap."""
    positions = piece.find_all(names)
    special = []
    if piece.textual or encoding.readings:
        pairs = enumerate(zip(names, positions, strict=True))
        special = [at for at, (name, position) in pairs if position in piece.textual or name in encoding.readings]
    if not special:
        return take(piece.numbers(positions), kept)
    plain = np.delete(np.arange(len(names)), special)
    block = np.empty((piece.rows if kept is None else len(kept), len(names)), order="F")
    block[:, plain] = take(piece.numbers([positions[at] for at in plain]), kept)
    for at in special:
        block[:, at] = read_values(piece, positions[at], encoding.readings.get(names[at], NUMBERS), kept)
    return block


def _level_codes(piece: Piece, position: int, levels: Levels, kept: Indices | None) -> Indices:
    """Each row's level, −1 if it is unseen. Another spelling counts if it can mean only one level."""
    cells = piece.cells(position)
    exact = {level: code for code, level in enumerate(levels.names)}
    codes = [exact.get(text, exact.get("", -1) if text.lower() in MARKS else -1) for text in cells.texts]
    if -1 in codes[:-1]:
        keys = list(map(loose, levels.names))
        counts = Counter(keys)
        similar = {key: code for code, key in enumerate(keys) if counts[key] == 1}
        codes = [
            similar.get(loose(text), -1) if code < 0 else code for code, text in zip(codes, cells.texts, strict=True)
        ]
    row_cells = take(cells.codes, kept)
    found = np.array(codes)[row_cells]
    if (unseen := found < 0).any():
        texts = sorted({cells.texts[code] or "(empty)" for code in np.unique(row_cells[unseen])})
        warnings.warn(
            f"Column {piece.names[position]!r} has {counted(int(unseen.sum()), 'row')} with a level that the model "
            f"never saw ({listing(texts)}). Such rows get the average effect of the known levels.",
            ExtrapolationWarning,
            stacklevel=5,
        )
    return found


def build(encoding: Encoding, piece: Piece, kept: Indices | None = None, finite: bool = False) -> tuple[Matrix, Unseen]:
    """The terms of the rows `kept`, with zeros for an unseen level. `finite` vouches that there is no gap to fill."""
    categories = encoding.categories
    names = [name for name in encoding.columns if name not in categories] if categories else encoding.columns
    positions = dict(zip(encoding.columns, piece.find_all(encoding.columns), strict=True)) if categories else {}
    block = _numbers(encoding, piece, names, kept)
    odd = np.empty(0, np.intp) if finite else np.flatnonzero(~np.isfinite(column_sums(block)))
    if encoding.one_term_each and not len(odd):
        return block, []
    refuse_infinite(block[:, odd], piece, np.array(piece.find_all(names), np.intp)[odd].tolist(), kept)

    gaps = set(encoding.gaps)
    sizes = [len(categories[name].names) if name in categories else 1 + (name in gaps) for name in encoding.columns]
    first_term = dict(zip(encoding.columns, np.cumsum([0, *sizes]).tolist(), strict=False))
    means = dict(zip(encoding.columns, encoding.means, strict=True))
    ones: list[tuple[Indices, Any]] = []  # the rows and the terms of the indicators that are 1
    filled, unseen, new_gaps = [], [], {}
    for at in odd.tolist():
        rows, name = np.flatnonzero(np.isnan(block[:, at])), names[at]
        filled.append((rows, at, means[name]))
        if name in gaps:
            ones.append((rows, np.full(len(rows), first_term[name] + 1)))
        elif len(rows):
            new_gaps[name] = len(rows)
    if new_gaps:
        warnings.warn(
            f"Filled {counted(sum(new_gaps.values()), 'gap')} with the training mean, where training had no gaps: "
            f"{listing(list(new_gaps))}.",
            ExtrapolationWarning,
            stacklevel=5,
        )
    for name, levels in categories.items():
        codes = _level_codes(piece, positions[name], levels, kept)
        rows = np.flatnonzero(codes >= 0)
        ones.append((rows, first_term[name] + codes[rows]))
        if len(rows) < len(codes):
            unseen.append((np.flatnonzero(codes < 0), first_term[name], np.array(levels.shares)))

    shape = len(block), sum(sizes)
    number_terms = np.array([first_term[name] for name in names], np.intp)
    if shape[0] * shape[1] > DENSE_CELLS and shape[1] > 5 * (len(sizes) + len(gaps)):
        return _sparse(shape, block, number_terms, filled, ones), unseen
    matrix = np.zeros(shape, order="F")
    matrix[:, number_terms] = block
    for rows, at, mean in filled:
        matrix[rows, number_terms[at]] = mean
    for rows, terms in ones:
        matrix[rows, terms] = 1
    return matrix, unseen


def _sparse(shape: tuple[int, int], block: Floats, number_terms: Indices, filled: list[Any], ones: list[Any]) -> Matrix:
    from scipy import sparse

    block = block.copy()
    for gap_rows, at, mean in filled:
        block[gap_rows, at] = mean
    rows, columns = np.nonzero(block)
    values = np.concatenate([block[rows, columns], np.ones(sum(len(part) for part, _ in ones))])
    rows = np.concatenate([rows, *(part for part, _ in ones)])
    terms = np.concatenate([number_terms[columns], *(part for _, part in ones)])
    return sparse.csr_array((values, (rows, terms)), shape=shape)


def with_average_levels(matrix: Matrix, unseen: Unseen) -> Matrix:
    for rows, first, shares in unseen:
        if isinstance(matrix, np.ndarray):
            matrix[rows, first : first + len(shares)] = shares
        else:
            places = np.repeat(rows, len(shares)), np.tile(first + np.arange(len(shares)), len(rows))
            matrix = matrix + type(matrix)((np.tile(shares, len(rows)), places), shape=matrix.shape)
    return matrix


def encode_apart(encoding: Encoding, table: Any) -> tuple[Matrix, Unseen]:
    """The terms of `table`. An unseen level is left as zeros, since its shares would fill a row of a sparse matrix.

    For each ``(rows, first, shares)``, add ``shares @ coef[first : first + len(shares)]`` to those rows' predictions.
    """
    return build(encoding, load(table))


def read_matrix(table: Any, width: int) -> Floats:
    """The input of a model that was fitted to an array: the columns x0, x1, ..., or else all of them, in order."""
    piece = load(table)
    names = [f"x{j}" for j in range(width)] if width <= len(piece.names) else []
    if not (names and set(piece.names).issuperset(names)):
        if len(piece.names) != width:
            raise InputError(
                f"The model was fitted to an array of {counted(width, 'column')}, but {piece.origin.name} has "
                f"{len(piece.names):,}. Give just those, in order, or name them x0, x1, ..."
            )
        names = piece.names
    block, positions = _numbers(Encoding(names, [0.0] * width), piece, names, None), piece.find_all(names)
    for at in np.flatnonzero(np.isnan(block).any(axis=0)):
        require_filled(np.isnan(block[:, at]), piece, positions[at], "input", None)
    refuse_infinite(block, piece, positions, None)
    return block
