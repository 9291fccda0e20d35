"""Some rows of a table, behind the two operations that the layer needs: a block of numbers, and one column's cells."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError, suggestion
from shrinkwise.tables.cells import Cells, tidy
from shrinkwise.tables.files import ReadOptions, option

_UNTIDY = re.compile(r"\s\0|\0[\s\0]")
_NO_OPTIONS = ReadOptions()


def frame_rows(start: int) -> Callable[[int], str]:
    return lambda row: f"row {start + row} (counting from 0)"


@dataclass(frozen=True)
class Origin:
    """Where a piece came from."""

    name: str = "the table"
    place: Callable[[int], str] = field(default=frame_rows(0))  # a row of the piece, as its owner would look it up
    options: ReadOptions = _NO_OPTIONS
    notes: tuple[str, ...] = ()
    from_text: bool = False  # a CSV file or a workbook: people edit these, and the header had to be found
    assume_point: bool = True  # whether 1,234 is a thousand and more when nothing else in the table says


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def column_names(labels: list[Any], table: str) -> list[str]:
    """Column labels as distinct, tidy text."""
    try:
        joined = "\0" + "\0".join(labels) + "\0"
        clean = joined.isascii() and "\0\0" not in joined and (len(joined.split()) == 1 or not _UNTIDY.search(joined))
    except TypeError:
        clean = False
    if not clean:
        texts = (" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels)
        labels = [tidy(text) or unnamed(position) for position, text in enumerate(texts)]
    if len(set(labels)) < len(labels):
        name, count = Counter(labels).most_common(1)[0]
        raise InputError(f"{count} columns of {table} are named {name!r}. Give each column a name of its own.")
    return labels


def require_same_columns(names: list[str], table: str, expected: list[str], first: str) -> None:
    if set(names) != set(expected):
        absent, extra = sorted(set(expected) - set(names)), sorted(set(names) - set(expected))
        faults = [f"{verb} {listing(found)}" for verb, found in (("lacks", absent), ("adds", extra)) if found]
        raise InputError(f"The columns of {table} differ from those of {first}: it {' and '.join(faults)}.")


class Piece(ABC):
    """Rows of a table. Columns are addressed by position."""

    def __init__(self, names: list[str], rows: int, textual: set[int], declared: set[int], origin: Origin) -> None:
        self.names = names
        self.rows = rows
        self.textual = textual  # the columns that are not stored as numbers
        self.declared = declared  # those whose type says that they are categories
        self.origin = origin
        self._block: tuple[Sequence[int], Floats] | None = None
        self._cells: dict[int, Cells] = {}
        self._positions: dict[str, int] | None = None

    def __len__(self) -> int:
        return self.rows

    @abstractmethod
    def column(self, position: int) -> Floats:
        """A numeric column as float64, with NaN for a gap."""

    @abstractmethod
    def _numbers(self, positions: Sequence[int]) -> Floats: ...

    @abstractmethod
    def _distinct(self, position: int) -> tuple[list[Any], Any]:
        """A column's distinct values, and each row's index into them, −1 for a gap."""

    def numbers(self, positions: Sequence[int]) -> Floats:
        """Numeric columns as a float64 block, which may share memory with the table and must not be written to."""
        if self._block is None or self._block[0] != positions:
            self._block = positions, self._numbers(positions) if positions else np.empty((self.rows, 0))
        return self._block[1]

    def cells(self, position: int) -> Cells:
        if position not in self._cells:
            self._cells[position] = Cells.of(*self._distinct(position), self.origin.options.date_format)
        return self._cells[position]

    def unreadable(self, position: int) -> InputError:
        return InputError(
            f"Column {self.names[position]!r} of {self.origin.name} holds values that are not real numbers, text or "
            "dates. Convert it, or leave it out with `drop`."
        )

    def find_all(self, names: list[str]) -> list[int]:
        start = self.names.index(names[0]) if names and names[0] in self.names else 0
        if self.names[start : start + len(names)] == names:
            return list(range(start, start + len(names)))
        if self._positions is None:
            self._positions = dict(zip(self.names, range(len(self.names)), strict=True))
        known = self._positions
        if all(name in known for name in names):
            return [known[name] for name in names]
        # Letter case may differ, but one column never stands in for two.
        taken = set(names)
        spare = [name for name in self.names if name not in taken]
        counts = Counter(name.casefold() for name in spare)
        folded = {name.casefold(): known[name] for name in spare if counts[name.casefold()] == 1}
        found = [known[name] if name in known else folded.pop(name.casefold(), -1) for name in names]
        if absent := [name for name, position in zip(names, found, strict=True) if position < 0]:
            raise self._absent(absent, spare)
        return found

    def find(self, label: Any) -> int:
        name = tidy(str(label))
        return self.names.index(name) if name in self.names else self.find_all([name])[0]

    def _absent(self, absent: list[str], spare: list[str]) -> InputError:
        message = f"There is no column {absent[0]!r} in {self.origin.name}"
        message += f" (nor {listing(absent[1:])})." if absent[1:] else "."
        if set(self.names).issuperset(map(str.strip, absent[0].split(","))):
            return InputError(f"{message} Name each column on its own, as in --drop a --drop b.")
        if nearest := suggestion(absent[0], spare):
            return InputError(message + nearest)
        message += f" Its columns are {listing(self.names)}."
        if self.origin.from_text:
            message += f" If those are not the column names, set {option('skip_rows')} or --separator."
        return InputError(message)


def listing(items: Sequence[Any], most: int = 8) -> str:
    shown = ", ".join(repr(item if len(str(item)) < 60 else str(item)[:57] + "...") for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _as_slice(positions: Sequence[int]) -> Any:
    first, count = positions[0], len(positions)
    return slice(first, first + count) if positions == list(range(first, first + count)) else positions


class PandasPiece(Piece):
    def __init__(self, frame: Any, origin: Origin) -> None:
        self.frame = frame
        types = frame.dtypes.tolist()
        textual = {position for position, dtype in enumerate(types) if dtype.kind not in "fiu"}
        declared = {position for position in textual if types[position].name.startswith(("category", "dictionary"))}
        super().__init__(column_names(frame.columns.tolist(), origin.name), len(frame), textual, declared, origin)
        # Selecting in pandas costs more than converting a small frame whole.
        small = not textual and len(frame) * len(types) < 100_000
        self._whole = self._floats(frame) if small else None

    @staticmethod
    def _floats(part: Any) -> Floats:
        values = part.to_numpy()
        if values.dtype == object:  # nullable types, with their own mark for a gap
            return part.to_numpy(dtype=np.float64, na_value=np.nan)
        return values.astype(np.float64, copy=False)

    def column(self, position: int) -> Floats:
        return self._floats(self.frame.iloc[:, position]) if self._whole is None else self._whole[:, position]

    def _numbers(self, positions: Sequence[int]) -> Floats:
        chosen = _as_slice(positions)
        return self._floats(self.frame.iloc[:, chosen]) if self._whole is None else self._whole[:, chosen]

    def _distinct(self, position: int) -> tuple[list[Any], Any]:
        column = self.frame.iloc[:, position]
        if column.dtype.kind == "c":
            raise self.unreadable(position)
        if column.dtype.kind == "m":
            column = column.dt.total_seconds() / 86400
        try:
            codes, distinct = column.factorize()
        except (TypeError, NotImplementedError):
            raise self.unreadable(position) from None
        return distinct.tolist(), codes
