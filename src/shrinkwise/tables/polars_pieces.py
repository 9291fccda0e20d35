"""Pieces held by Polars: its own frames, Arrow tables and every kind of file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from shrinkwise.arrays import Floats
from shrinkwise.tables.pieces import Origin, Piece, column_names, require_same_columns

_NUMERIC = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8}
_CONVERTIBLE = {pl.Decimal, pl.Int128, pl.UInt128, pl.Float16, pl.Null}


class PolarsPiece(Piece):
    """`as_written` gives a column that was parsed from text as that text again, so that level 020 is not level 20."""

    def __init__(
        self, frame: pl.DataFrame, origin: Origin, as_written: Callable[[int], pl.Series] | None = None
    ) -> None:
        self.frame, self.as_written = frame, as_written
        types = list(map(type, frame.dtypes))
        present = set(types)
        self._convertible = bool(present & _CONVERTIBLE)
        other = present - _NUMERIC - _CONVERTIBLE
        textual = {position for position, kind in enumerate(types) if kind in other} if other else set()
        declared = {position for position in textual if types[position] in (pl.Categorical, pl.Enum)}
        self._labels = frame.columns
        super().__init__(column_names(self._labels, origin.name), frame.height, textual, declared, origin)

    def column(self, position: int) -> Floats:
        column = self.frame.to_series(position)
        return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()

    def _numbers(self, positions: Sequence[int]) -> Floats:
        # Dropping a few columns in place is far cheaper than a query that selects many.
        spare = self.frame.width - len(positions)
        if spare <= 8 and positions == sorted(positions):
            frame, unwanted = self.frame.clone(), np.ones(self.frame.width, bool)
            unwanted[positions] = False
            for position in np.flatnonzero(unwanted):
                frame.drop_in_place(self._labels[position])
        else:
            columns = self.frame.get_columns()
            frame = pl.DataFrame([columns[position] for position in positions])
        # Polars would join Float32 and whole numbers in the narrowest type that holds both, which is exact.
        return (frame.cast(pl.Float64) if self._convertible else frame).to_numpy().astype(np.float64, copy=False)

    def text(self, position: int) -> pl.Series:
        """A column as it was given."""
        if self.as_written and position not in self.textual:
            return self.as_written(position)
        return self.frame.to_series(position)

    def _distinct(self, position: int) -> tuple[list[Any], Any]:
        column = self.text(position)
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise self.unreadable(position)
        if column.dtype == pl.Duration:
            column = column.dt.total_microseconds() / 86400e6
        if column.dtype.is_float():
            column = column.fill_nan(None)
        if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
            column = column.cast(pl.String)
        distinct = column.drop_nulls().unique(maintain_order=True)
        if column.dtype == pl.String:
            codes = column.cast(pl.Enum(distinct)).to_physical()
        else:
            distinct = distinct.sort()
            codes = column.rank("dense") - 1
        return distinct.to_list(), codes.cast(pl.Int64).fill_null(-1).to_numpy()


def join(pieces: list[PolarsPiece]) -> PolarsPiece:
    """One piece with the rows of all. A column that is stored in different ways becomes text, to be read as one."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    for piece in pieces:
        require_same_columns(piece.names, piece.origin.name, first.names, first.origin.name)
    filled = [piece for piece in pieces if piece.rows] or [first]
    orders = [piece.find_all(first.names) for piece in filled]

    def joined(position: int, as_written: bool = True) -> pl.Series:
        sources = [(piece, order[position]) for piece, order in zip(filled, orders, strict=True)]
        parts = [piece.frame.to_series(at) for piece, at in sources]
        kinds = {part.dtype for part in parts if part.null_count() < len(part)} or {parts[0].dtype}
        numeric = all(kind.is_numeric() for kind in kinds)
        if as_written or not (numeric or len(kinds) == 1):
            parts = [piece.text(at) for piece, at in sources]
            kinds = {part.dtype for part in parts}
            numeric = all(kind.is_numeric() for kind in kinds)
        kind = kinds.pop() if len(kinds) == 1 else pl.Float64 if numeric else pl.String
        return pl.concat([part.cast(kind).alias(first.names[position]) for part in parts], rechunk=False)

    starts = [0, *accumulate(piece.rows for piece in filled)]

    def place(row: int) -> str:
        index = int(np.searchsorted(starts, row, side="right")) - 1
        return filled[index].origin.place(row - starts[index])

    if all(piece.frame.schema == first.frame.schema for piece in filled):
        frame = pl.concat([piece.frame for piece in filled], rechunk=False)
    else:
        frame = pl.DataFrame([joined(position, as_written=False) for position in range(len(first.names))])
    marks = {piece.origin.options.decimal for piece in filled} - {None}
    origin = replace(
        first.origin,
        place=place,
        options=replace(first.origin.options, decimal=marks.pop() if len(marks) == 1 else None),
        notes=tuple(dict.fromkeys(note for piece in pieces for note in piece.origin.notes)),
    )
    return PolarsPiece(frame, origin, joined)
