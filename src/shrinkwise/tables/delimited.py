"""Read CSV and TSV text in blocks of bounded size.

Polars parses each block. It pads a short row and does not say where a fault is, so a block that fails, or whose
separators do not add up, goes through the `csv` module, which checks each row and knows its number.
"""

import csv
import io
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from shrinkwise.errors import InputError, counted
from shrinkwise.tables.cells import MARKS, is_plain_number
from shrinkwise.tables.files import ReadOptions, option
from shrinkwise.tables.layout import find_decimal, find_header, find_separator, is_blank, split
from shrinkwise.tables.pieces import Origin, column_names
from shrinkwise.tables.polars_pieces import PolarsPiece

BLOCK_BYTES = 16 << 20
_QUOTED = re.compile(rb'"[^"]*"')
_BOM = b"\xef\xbb\xbf"


def _blocks(stream: Any, encoding: str) -> Generator[bytes, None, None]:
    """UTF-8 blocks that end where a row ends: at a line end outside quotes."""
    recode = encoding != "utf-8" and not isinstance(stream, io.TextIOBase)
    source = io.TextIOWrapper(stream, encoding, newline="") if recode else stream
    try:
        while block := source.read(BLOCK_BYTES):
            quote: Any = '"' if isinstance(block, str) else b'"'
            parts = [block, source.readline()]
            quotes = sum(part.count(quote) for part in parts if quote in part)
            while quotes % 2 and parts[-1]:
                parts.append(source.readline())
                quotes += parts[-1].count(quote)
            block = block[:0].join(parts) if parts[1] else block
            yield block.encode() if isinstance(block, str) else block
    finally:
        if recode:
            source.detach()


def _top(block: bytes, skip_rows: int) -> list[bytes]:
    """The first lines: enough to show the layout, and few if they are long."""
    lines, size = [], 0
    for line in io.BytesIO(block):
        lines.append(line)
        size += len(line)
        if len(lines) >= skip_rows + (8 if size > 50_000 else 100):
            break
    return lines


def _without_blank_end(block: bytes, separator: str) -> bytes:
    """The block without the empty rows that spreadsheets leave below the data."""
    end, filler = len(block), b" \t\r\n" + separator.encode()
    while end and not block[(start := block.rfind(b"\n", 0, end - 1) + 1) : end].strip(filler):
        end = start
    return block[:end]


def _reread(path: str, start: int, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(size)


class _Parser:
    """Turns the blocks below one header into frames."""

    def __init__(self, name: str, header: list[str], sample: list[list[str]], options: ReadOptions) -> None:
        self.name, self.options, self.separator = name, options, options.separator or ","
        self.names = column_names(header, name)
        self.named = max((at + 1 for at, cell in enumerate(header) if cell.strip()), default=0)
        self.text = dict.fromkeys(self.names, pl.String)
        self.points = options.decimal == "." or (options.decimal is None and self.separator == ",")
        rows = [row for row in sample if len(row) == len(header)][: 1 + 2000 // len(header)]
        # A guess that only saves time: a column that turns out to hold text is read again.
        self.numeric = {
            column
            for column, cells in zip(self.names, zip(*rows, strict=True), strict=False)
            if any(cells) and all(is_plain_number(cell) for cell in cells if cell)
        }

    def read(self, block: bytes, schema: dict[str, Any], columns: list[int] | None = None) -> pl.DataFrame:
        if not block:
            return pl.DataFrame(schema=schema)[:, columns or slice(None)]
        return pl.read_csv(block, has_header=False, separator=self.separator, schema=schema, columns=columns)

    def as_written(self, fetch: Callable[[], bytes], position: int) -> pl.Series:
        return self.read(fetch(), self.text, [position]).to_series()

    def parse(self, block: bytes) -> pl.DataFrame:
        if self.numeric and not self.options.date_format and (self.points or b"." not in block):
            with suppress(pl.exceptions.PolarsError):
                return self.read(block, self.text | dict.fromkeys(self.numeric, pl.Float64))
        return self.read(block, self.text)

    def is_regular(self, block: bytes, frame: pl.DataFrame) -> bool:
        """Whether every row had all of its cells, and no quote hid behind a space."""
        quoted = b'"' in block
        if quoted and self.separator.encode() + b' "' in block:
            return False
        if not frame.to_series(-1).has_nulls():
            return True
        bare = _QUOTED.sub(b"", block) if quoted else block
        return bare.count(self.separator.encode()) == frame.height * (frame.width - 1)

    def mend(self, block: bytes, before: int) -> tuple[bytes, list[int], int]:
        """The block in standard form without its blank lines, the number of each row, and that of the last."""
        width, numbers, number = len(self.names), [], before
        mended = io.StringIO()
        writer = csv.writer(mended, delimiter=self.separator, lineterminator="\n")
        try:
            for number, row in enumerate(split(block.decode(), self.separator, strict=True), before + 1):
                if len(row) != width or (width == 1 and not row[0]):
                    if width > 1 and is_blank(row):
                        continue
                    if (len(row) < self.named and width > 1) or not is_blank(row[width:]):
                        raise InputError(
                            f"Row {number} of {self.name} has {counted(len(row), 'cell')}, starting {row[0][:40]!r}, "
                            f"but the header has {width}. Mend or delete the row, and put quotes around text that "
                            f"holds {self.separator!r}. If the header or the separator was mistaken, set "
                            f"{option('skip_rows')} or --separator."
                        )
                    row = (row + [""] * width)[:width]
                writer.writerow(row)
                numbers.append(number)
        except csv.Error as error:
            raise InputError(
                f"Row {number + 1} of {self.name} has a quote that is misplaced or never closed ({error}). "
                'A quote inside a quoted cell is written twice: "".'
            ) from None
        return mended.getvalue().encode(), numbers, number

    def with_numbers(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with each text column that holds only numbers and missing marks converted."""
        if self.options.date_format:
            return frame  # 20240131 may be a date
        changed = []
        for column in frame.get_columns() if pl.String in frame.dtypes else ():
            if column.dtype != pl.String:
                continue
            first = str(column.drop_nulls().first() or "").strip()
            if is_plain_number(first.replace(",", ".")) or first.lower() in MARKS:
                text = digits = column.str.strip_chars()
                if not self.points:
                    digits = digits.str.replace(".", "x", literal=True)  # may mark thousands: not for this shortcut
                if self.options.decimal == ",":
                    digits = digits.str.replace(",", ".", literal=True)
                numbers = digits.cast(pl.Float64, strict=False)
                if numbers.null_count() > column.null_count():
                    self.numeric.discard(column.name)
                    if not text.filter(numbers.is_null()).str.to_lowercase().is_in(list(MARKS)).all():
                        continue
                changed.append(numbers)
        return frame.with_columns(changed) if changed else frame


def _place(name: str, numbers: Any, row: int) -> str:
    return f"row {numbers[row]} of {name}"


def read_delimited(stream: Any, name: str, options: ReadOptions, path: str | None = None) -> Iterator[PolarsPiece]:
    """The pieces of a text file. With `path`, they read their bytes from it again when needed, and do not hold them."""
    try:
        with closing(_blocks(stream, options.encoding)) as blocks:
            yield from _read(blocks, name, options, path if options.encoding == "utf-8" else None)
    except UnicodeError:
        raise InputError(
            f"{name} is not {options.encoding} text. Save it as UTF-8, or set {option('encoding')}, "
            "for example to cp1252 or utf-16."
        ) from None
    except csv.Error as error:
        raise InputError(f"{name} cannot be read as a table ({error}). Look for an unclosed quote.") from None


def _read(blocks: Iterator[bytes], name: str, options: ReadOptions, path: str | None) -> Iterator[PolarsPiece]:
    first = next(blocks, b"")
    if b"\r" in first[:1_000_000] and b"\n" not in first:
        first, path = first.replace(b"\r", b"\n"), None
    lines = _top(first, options.skip_rows or 0)
    top = b"".join(lines).decode("utf-8-sig")
    separator = options.separator or find_separator(top, options.skip_rows or 0)
    rows = list(split(top, separator))
    header, notes = find_header(rows, name, options.skip_rows)
    sample = rows[header + 1 :]
    decimal = options.decimal or (None if separator == "," else find_decimal(sample))
    options = replace(options, separator=separator, decimal=decimal)
    parser = _Parser(name, rows[header], sample, options)

    reader = split(top, separator)
    list(islice(reader, header + 1))
    above = "".join(islice(io.StringIO(top, newline=""), reader.line_num))
    start = len(above.encode()) + len(_BOM) * first.startswith(_BOM)
    before, block = header + 1, first[start:]
    del first
    for following in chain(blocks, [None]):
        size = len(block)
        if following is None:
            block = _without_blank_end(block, separator)
        frame = None
        with suppress(pl.exceptions.PolarsError):
            frame = parser.parse(block)
        numbers: Any
        if frame is not None and (not block or parser.is_regular(block, frame)):
            numbers = range(before + 1, before + 1 + frame.height)
            before += frame.height
            fetch = partial(_reread, path, start, len(block)) if path else partial(bytes, block)
        else:
            block, numbers, before = parser.mend(block, before)
            frame, fetch = parser.parse(block), partial(bytes, block)
        origin = Origin(name, partial(_place, name, numbers), options, notes, True, assume_point=separator == ",")
        yield PolarsPiece(parser.with_numbers(frame), origin, partial(parser.as_written, fetch))
        start, block = start + size, following or b""
