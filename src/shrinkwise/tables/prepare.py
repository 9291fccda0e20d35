"""A training table becomes a matrix of terms, with the encoding that replays it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask, Matrix
from shrinkwise.errors import InputError
from shrinkwise.tables.columns import find_gaps, read_labels, read_target, take
from shrinkwise.tables.encoding import CLASSES, NUMBERS, Encoding
from shrinkwise.tables.pieces import Piece
from shrinkwise.tables.replay import build, with_average_levels
from shrinkwise.tables.roles import Roles, find_roles, read_offset, require_filled
from shrinkwise.tables.sources import load
from shrinkwise.tables.survey import Survey, survey, survey_roles

__all__ = ["Prepared", "Survey", "apply", "learn", "prepare", "survey"]


@dataclass(frozen=True)
class Prepared:
    """The rows of a table that take part in a fit."""

    matrix: Matrix  # rows × terms, float64, dense or CSR; it may share memory with the table, so it is not written to
    encoding: Encoding
    roles: dict[str, np.ndarray]  # those of target, weight, offset and group that were named
    kept: Indices | None  # the input rows that were kept; None for all
    input_rows: int
    notes: list[str]


def role_values(encoding: Encoding, piece: Piece, roles: Roles, many_targets: bool) -> dict[str, np.ndarray]:
    values, kept = {}, roles.kept
    targets = [read_target(piece, at, encoding.targets.get(piece.names[at], NUMBERS), kept) for at in roles.targets]
    if len(targets) > 1 and (words := [name for name, way in encoding.targets.items() if way.kind in CLASSES]):
        raise InputError(f"Many targets must all be numbers, but {words[0]!r} holds classes. Fit it on its own.")
    if targets:
        values["target"] = np.column_stack(targets) if many_targets else np.ascontiguousarray(targets[0])
    if "weight" in roles.others:
        values["weight"] = np.ascontiguousarray(roles.weights)
    if roles.offset is not None:
        values["offset"] = read_offset(piece, roles.offset, kept)
    if (position := roles.others.get("group")) is not None:
        require_filled(take(find_gaps(piece, position, as_labels=True), kept), piece, position, "group", kept)
        values["group"] = read_labels(piece, position, kept, as_text=True)
    return values


def prepare(
    table: Any,
    *,
    target: str | list[str] | None,
    weight: str | None = None,
    offset: str | None = None,
    group: str | None = None,
    drop: Sequence[str] = (),
    categories: Sequence[str] = (),
    usable: Mask | None = None,
    weights: Floats | None = None,
) -> Prepared:
    """Learn an encoding from a table, and apply it.

    Parameters
    ----------
    table : frame, path, file or TableFile
    target, weight, offset, group : str, optional
        Columns with a role, which are not predictors. Rows with no target, or with weight 0, are left out.
    drop, categories : sequence of str
        Columns to leave out, and columns to read as categories whatever they hold.
    usable : array of bool, optional
        The rows that may take part.
    weights : array, optional
        A weight for each row, in place of a `weight` column.
    """
    piece = load(table)
    roles = find_roles(piece, target, weight, offset, group, usable, weights)
    encoding, notes = survey_roles(piece, roles, drop, categories).encoding()
    matrix, _ = build(encoding, piece, roles.kept, finite=not encoding.gaps)
    values = role_values(encoding, piece, roles, isinstance(target, list | tuple))
    return Prepared(matrix, encoding, values, roles.kept, piece.rows, notes)


def learn(pieces: Callable[[], Iterable[Any]], **arguments: Any) -> tuple[Encoding, list[str]]:
    """The encoding and notes that `prepare` would give for all of `pieces()` together, in bounded memory.

    It takes one pass, or two if a column holds only numbers in one piece and text in another.
    """
    total = reduce(add, (survey(piece, **arguments) for piece in pieces()))
    if as_text := total.recount:
        total = reduce(add, (survey(piece, **arguments, as_text=as_text) for piece in pieces()))
    return total.encoding()


def apply(
    encoding: Encoding,
    piece: Any,
    *,
    target: str | list[str] | None,
    weight: str | None = None,
    offset: str | None = None,
    group: str | None = None,
    usable: Mask | None = None,
    weights: Floats | None = None,
) -> Prepared:
    """The rows of one piece under an encoding that is already learned. The arguments are those of `prepare`."""
    piece = load(piece)
    roles = find_roles(piece, target, weight, offset, group, usable, weights)
    matrix = with_average_levels(*build(encoding, piece, roles.kept))
    values = role_values(encoding, piece, roles, isinstance(target, list | tuple))
    return Prepared(matrix, encoding, values, roles.kept, piece.rows, [])
