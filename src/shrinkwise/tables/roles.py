"""Which columns of a piece are predictors, and which of its rows take part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.errors import InputError
from shrinkwise.tables.columns import find_gaps, place_of, read_values, take
from shrinkwise.tables.pieces import Piece

_LOGARITHM = re.compile(r"log\((.+)\)")


def as_list(names: Any) -> list[Any]:
    return [] if names is None else list(names) if isinstance(names, list | tuple | set | np.ndarray) else [names]


@dataclass(frozen=True)
class Roles:
    """The positions of the columns with a role, and the rows that have a target and some weight."""

    targets: list[int]
    others: dict[str, int]  # weight, offset, group
    kept: Indices | None
    weights: Floats | None  # of the kept rows
    no_target: int
    no_weight: int
    offset: str | None


def require_filled(gaps: Mask, piece: Piece, position: int, role: str, kept: Indices | None) -> None:
    if gaps.any():
        raise InputError(
            f"The {role} column {piece.names[position]!r} has no value in {place_of(piece, kept, int(gaps.argmax()))}. "
            "Fill the cell, or delete the row."
        )


def offset_column(piece: Piece, name: str) -> tuple[int, bool]:
    """The offset's position, and whether to take its logarithm: ``log(days)`` does, unless a column has that name."""
    logged = None if name in piece.names else _LOGARITHM.fullmatch(str(name))
    return piece.find(logged[1] if logged else name), bool(logged)


def read_offset(piece: Piece, name: str, kept: Indices | None = None) -> Floats:
    position, logged = offset_column(piece, name)
    values = read_values(piece, position, kept=kept)
    require_filled(np.isnan(values), piece, position, "offset", kept)
    if logged and (values <= 0).any():
        row = int((values <= 0).argmax())
        raise InputError(
            f"Column {piece.names[position]!r} has {values[row]:g} in {place_of(piece, kept, row)}, but the offset "
            "takes its logarithm, so it must be above 0. Correct or delete the row."
        )
    return np.log(values) if logged else np.ascontiguousarray(values)


def _per_row(values: Any, what: str, piece: Piece, dtype: type) -> np.ndarray:
    array: np.ndarray = np.asarray(values, dtype=dtype)
    if array.shape != (piece.rows,):
        raise InputError(f"There are {piece.rows:,} rows in {piece.origin.name}, but {array.size:,} {what} beside it.")
    return array


def find_roles(
    piece: Piece,
    target: str | Sequence[str] | None,
    weight: str | None,
    offset: str | None,
    group: str | None,
    usable: Mask | None,
    weights: Floats | None,
) -> Roles:
    targets = [piece.find(name) for name in as_list(target)]
    others = {role: piece.find(name) for role, name in (("weight", weight), ("group", group)) if name is not None}
    if offset is not None:
        others["offset"] = offset_column(piece, offset)[0]
    for role, position in others.items():
        if position in targets:
            raise InputError(f"Column {piece.names[position]!r} cannot be both the target and the {role}.")

    keep = np.ones(piece.rows, bool) if usable is None else _per_row(usable, "values", piece, bool).copy()
    offered = int(np.count_nonzero(keep))
    for position in targets:
        keep &= ~find_gaps(piece, position)
    labelled = int(np.count_nonzero(keep))
    kept = None if labelled == piece.rows else np.flatnonzero(keep)

    if "weight" in others:
        weights = read_values(piece, others["weight"], kept=kept)
        require_filled(np.isnan(weights), piece, others["weight"], "weight", kept)
    elif weights is not None:
        weights = take(_per_row(weights, "weights", piece, float), kept)
    if weights is not None:
        if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
            row = int(wrong.argmax())
            raise InputError(
                f"The weight of {place_of(piece, kept, row)} is {weights[row]}. It must be finite and not negative."
            )
        if not weights.all():
            kept, weights = np.flatnonzero(keep)[weights > 0], weights[weights > 0]
    no_weight = 0 if kept is None else labelled - len(kept)
    return Roles(targets, others, kept, weights, offered - labelled, no_weight, offset)
