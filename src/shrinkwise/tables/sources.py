"""Any table as one piece, or as pieces of bounded size."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from shrinkwise.errors import InputError
from shrinkwise.tables.detect import is_table, library_of
from shrinkwise.tables.files import ReadOptions, TableFile
from shrinkwise.tables.pieces import Origin, PandasPiece, Piece, column_names, frame_rows, require_same_columns

BATCH_CELLS = 4_000_000
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"


def _batch_rows(width: int) -> int:
    return max(BATCH_CELLS // max(width, 1), 1)


def _lazy_pieces(query: Any, name: str | None, options: ReadOptions, whole: bool) -> Iterator[Piece]:
    from shrinkwise.tables.polars_pieces import PolarsPiece

    def place(start: int, row: int) -> str:
        return f"row {start + row + 1} of {name}" if name else frame_rows(start)(row)

    start, schema = 0, query.collect_schema()
    for frame in [query.collect()] if whole else query.collect_batches(chunk_size=_batch_rows(len(schema))):
        if frame.height:
            yield PolarsPiece(frame, Origin(name or "the table", partial(place, start), options))
            start += frame.height
    if not start:
        yield PolarsPiece(schema.to_frame(), Origin(name or "the table", options=options))


def _file_pieces(source: Any, options: ReadOptions, whole: bool) -> Iterator[Piece]:
    """The first bytes tell the format, so a pipe or a file with any extension can be read."""
    import polars as pl

    from shrinkwise.tables.delimited import read_delimited

    name = str(source if isinstance(source, str) else getattr(source, "name", "the file"))
    name = "standard input" if name in ("<stdin>", "0") else name
    path = source if isinstance(source, str) and os.path.isfile(source) else None
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(open(source, "rb")) if isinstance(source, str) else source
            if not isinstance(stream, io.TextIOBase) and not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
                stack.callback(stream.detach)
            magic = b"" if isinstance(stream, io.TextIOBase) else stream.peek(4)[:4]
            if magic == _PARQUET:
                query = pl.scan_parquet(path or io.BytesIO(stream.read()), glob=False)
                yield from _lazy_pieces(query, name, options, whole)
            elif magic in _WORKBOOKS:
                from shrinkwise.tables.workbooks import read_workbook

                yield read_workbook(stream.read(), name, options)
            elif magic.startswith(_GZIP):
                yield from read_delimited(gzip.open(stream), name, options)  # noqa: SIM115
            else:
                yield from read_delimited(stream, name, options, path)
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read: {reason}") from None


def _pieces(table: Any, whole: bool) -> Iterator[Piece]:
    if isinstance(table, Piece):
        yield table
        return
    library = library_of(table)
    if library in (None, "shrinkwise"):
        if not is_table(table):
            raise InputError(f"Expected a table with named columns (a frame or a file), not {type(table).__name__}.")
        file = table if isinstance(table, TableFile) else TableFile(table)
        expected = None
        for part in file.parts():
            for piece in _file_pieces(part, file.options, whole):
                expected = expected or (piece.names, piece.origin.name)
                require_same_columns(piece.names, piece.origin.name, *expected)
                yield piece
        return
    make: Any = PandasPiece
    if library != "pandas":
        import polars as pl

        from shrinkwise.tables.polars_pieces import PolarsPiece

        if isinstance(table, pl.LazyFrame):
            yield from _lazy_pieces(table, None, ReadOptions(), whole)
            return
        make = PolarsPiece
        if library == "pyarrow":
            table = pl.from_arrow(table.rename_columns(column_names(table.column_names, "the table")), rechunk=False)
    if len(table.shape) == 1:
        table = table.to_frame()
    rows, width = table.shape
    size = _batch_rows(width)
    if whole or rows <= size:
        yield make(table, Origin())
        return
    for start in range(0, rows, size):
        yield make(
            (table.iloc if library == "pandas" else table)[start : start + size], Origin(place=frame_rows(start))
        )


def batches(table: Any) -> Iterator[Piece]:
    """Pieces of bounded size, at least one, in row order. Each is a table, and its errors name the true row."""
    return _pieces(table, whole=False)


def load(table: Any) -> Piece:
    """The whole table as one piece. It is a table too, so a file or a pipe need be read only once."""
    pieces: list[Any] = list(_pieces(table, whole=True))
    if len(pieces) == 1:
        return pieces[0]
    from shrinkwise.tables.polars_pieces import join

    return join(pieces)
