"""Find the separator, the header and the decimal mark from the top of a file."""

import csv
import io
from collections import Counter
from itertools import chain, islice
from math import isnan

from shrinkwise.errors import InputError, counted
from shrinkwise.tables.cells import DATE, NUMBER, PERCENT, interpret
from shrinkwise.tables.files import option

Rows = list[list[str]]


def is_blank(row: list[str]) -> bool:
    return not "".join(row).strip()


def split(text: str, separator: str, strict: bool = False) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _usual_width(rows: Rows) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of the rows that have it."""
    widths = Counter(len(row) for row in rows if not is_blank(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(widths.total(), 1)


def find_separator(text: str, skip_rows: int) -> str:
    """The separator that cuts the most rows alike. A comma is also a decimal mark, so it loses ties."""
    if text[:4].lower() == "sep=" and text[5:6] in ("\r", "\n"):
        return text[4]
    present = [mark for mark in "\t;|," if mark in text]
    if len(present) == 1 and present[0] in "\t,":
        return present[0]
    best, best_share = ",", 0.0
    for mark in present:
        width, share = _usual_width(list(split(text, mark))[skip_rows:])
        if width > 1 and share > best_share:
            best, best_share = mark, share
    return best


def find_header(rows: Rows, name: str, skip_rows: int | None) -> tuple[int, tuple[str, ...]]:
    """The index of the header, and a note on any rows above it: the first row that names most of the columns."""
    filled = [index for index, row in enumerate(rows) if index >= (skip_rows or 0) and not is_blank(row)]
    if not filled:
        raise InputError(
            f"{name} is empty{' below the skipped rows' if skip_rows else ''}. It needs a header and data."
        )
    if skip_rows is not None:
        return filled[0], ()
    width, _ = _usual_width(rows)
    used = {at for row in rows[-20:] if len(row) == width for at, cell in enumerate(row) if cell}
    for count, index in enumerate(filled):
        row = rows[index]
        if len(row) <= max(used, default=0) or 2 * sum(map(bool, row)) <= len(used):
            continue
        # A row with a number in it may be data, and data is never passed over.
        if count == 0 or any(interpret(cell.strip())[0] in (NUMBER, DATE) for cell in row):
            break
        note = f"Skipped {counted(count, 'row')} above the header, which is row {index + 1} of {name}."
        return index, (note,)
    first = rows[filled[0]]
    if len(first) > 1 and all(interpret(cell)[0] == NUMBER for cell in first) and "." in "".join(first):
        raise InputError(
            f"Row {filled[0] + 1} of {name} holds numbers where the column names belong. Add a header row, or, if "
            f"those are the names, set {option('skip_rows')} to {filled[0]}."
        )
    return filled[0], ()


def find_decimal(rows: Rows) -> str | None:
    """The decimal mark, if some cells can be read only with it and none only with the other."""
    marks = set()
    for cell in islice((cell for cell in chain(*rows) if "." in cell or "," in cell), 2000):
        kind, point, comma = interpret(cell.strip())
        if kind in (NUMBER, PERCENT) and isnan(point) != isnan(comma):
            marks.add("," if isnan(point) else ".")
    return marks.pop() if len(marks) == 1 else None
