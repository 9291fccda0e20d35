"""Read columns of a piece as a given type, in training and in prediction alike."""

import warnings
from collections.abc import Sequence

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.errors import ExtrapolationWarning, InputError
from shrinkwise.tables.cells import GAP, gap_marks, spell
from shrinkwise.tables.encoding import CLASSES, NUMBERS, WAYS, Reading
from shrinkwise.tables.pieces import Piece
from shrinkwise.tables.tally import NOUNS, cell_at, decimal_way, tally

# What may stand in a column of each kind at prediction.
_ACCEPTED = {"number": ("number", "boolean"), "percent": ("percent", "number"), "boolean": ("boolean", "number")}


def take(values: np.ndarray, kept: Indices | None) -> np.ndarray:
    if kept is None:
        return values
    # Blocks are stored by column, so gathering along each column is the quick direction.
    return values.T.take(kept, axis=-1).T if values.flags.f_contiguous else values[kept]


def place_of(piece: Piece, kept: Indices | None, row: int) -> str:
    return piece.origin.place(int(row if kept is None else kept[row]))


def column_sums(block: Floats, weights: Floats | None = None) -> Floats:
    """One quick pass, whose result is not finite where a column has a gap or an infinity."""
    with np.errstate(all="ignore"):
        return (np.ones(len(block)) if weights is None else weights) @ block


def refuse_infinite(block: Floats, piece: Piece, positions: Sequence[int], kept: Indices | None) -> None:
    if (infinite := np.isinf(block)).any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(
            f"Column {piece.names[positions[column]]!r} has {block[row, column]} in {place_of(piece, kept, row)}. "
            "Give a finite number, or leave the cell empty."
        )


def read_values(piece: Piece, position: int, reading: Reading = NUMBERS, kept: Indices | None = None) -> Floats:
    """A column as float64, with NaN for a gap."""
    name, kind = piece.names[position], reading.kind
    accepted = _ACCEPTED.get(kind, (kind,))
    if position not in piece.textual:
        values = take(piece.column(position), kept)
        refuse_infinite(values[:, None], piece, [position], kept)
        if "number" not in accepted:
            _refuse(~np.isnan(values), values, piece, position, kind, kept)
    else:
        cells = piece.cells(position)
        evidence = tally(cells, kept, None, piece.origin.place)
        if stray := evidence.stray(*accepted):
            raise InputError(f"Column {name!r} must hold {NOUNS[kind]}, but it has {stray}. Correct or empty the cell.")
        learned = None if reading.way is None else WAYS[kind].index(reading.way)
        if kind == "date":
            way = evidence.way(name, kind, learned, None)
        else:
            fallback = 0 if learned is None and piece.origin.assume_point else learned
            way = evidence.way(name, "number", decimal_way(piece.origin), fallback)
        values = cells.meanings()[1][:, way or 0][take(cells.codes, kept)]
    if kind == "percent" and (position not in piece.textual or not evidence.counts["percent"]):
        _doubt_percentages(values, name)
    if kind == "boolean":
        _refuse((values != 0) & (values != 1) & ~np.isnan(values), values, piece, position, kind, kept)
    return values


def _doubt_percentages(values: Floats, name: str) -> None:
    if (large := np.abs(values) > 1).any():
        value = values[large.argmax()]
        warnings.warn(
            f"Column {name!r} held percentages in training. Here it has plain numbers, so {value:g} is read as "
            f"{100 * value:,g}%. If that is not meant, write it as {value:g}%.",
            ExtrapolationWarning,
            stacklevel=7,
        )


def _refuse(wrong: Mask, values: Floats, piece: Piece, position: int, kind: str, kept: Indices | None) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"Column {piece.names[position]!r} held {NOUNS[kind]} in training, but here it has the number "
            f"{cell_at(spell(values[row]), place_of(piece, kept, row))}. Write it as in training."
        )


def find_gaps(piece: Piece, position: int, as_labels: bool = False) -> Mask:
    """The rows where a column has no value. Among words, None is a word."""
    if position not in piece.textual:
        return np.isnan(piece.column(position))
    cells = piece.cells(position)
    if as_labels or position in piece.declared or tally(cells, None, None, str).kind() == "text":
        marks = {""} if position in piece.declared else gap_marks(cells.texts)
        return np.array([text in marks for text in cells.texts])[cells.codes]
    return (cells.meanings()[0] == GAP)[cells.codes]


def read_labels(piece: Piece, position: int, kept: Indices | None = None, as_text: bool = False) -> np.ndarray:
    """A column's values as given, in an object array, with None for a gap."""
    cells = piece.cells(position)
    labels = cells.labels
    if as_text:
        labels = list(cells.texts)
    elif position not in piece.textual:
        labels = [_as_number(label) for label in labels]
    values = np.fromiter(labels, dtype=object, count=len(labels))[cells.codes]
    values[find_gaps(piece, position, as_labels=True)] = None
    return take(values, kept)


def _as_number(label: object) -> object:
    """A label from a numeric column of a text file, where 1 and 1.0 are one class."""
    if not isinstance(label, str):
        return label
    try:
        return int(label)
    except ValueError:
        try:
            number = float(label.replace(",", "."))
        except ValueError:
            return None  # a missing mark
        return int(number) if number.is_integer() else number


def read_target(piece: Piece, position: int, reading: Reading, kept: Indices | None) -> np.ndarray:
    if reading.kind in CLASSES:
        # One piece of a column of words may happen to hold only digits.
        return read_labels(piece, position, kept, as_text=reading.kind == "text" and position not in piece.textual)
    values = read_values(piece, position, reading, kept)
    return values.astype(bool) if reading.kind == "boolean" and not np.isnan(values).any() else values
