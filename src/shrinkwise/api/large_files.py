"""Which files are streamed, and the parts that they are read in."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.api.chunks import Chunk, gram_bytes, memory_bytes
from shrinkwise.api.options import Options
from shrinkwise.api.training import Given, NeedsRowsError, Training
from shrinkwise.designs.parts import LocalParts
from shrinkwise.designs.storage import spans
from shrinkwise.errors import InputError
from shrinkwise.runtime.workers import Workers
from shrinkwise.tables.files import ReadOptions, TableFile
from shrinkwise.tables.pieces import Origin, Piece, require_same_columns

STREAMED_BYTES = 2**28  # as float64; a smaller table is loaded
SLICE_CELLS = 7_000_000
# About the most that a byte of a file becomes as float64: "0," is one cell.
TEXT_GROWTH, GZIP_GROWTH, PARQUET_GROWTH = 2, 8, 256
LOADED_COPIES = 4  # the frame, the matrix, and what parsing and fitting add


def _parquet_place(name: str, start: int, row: int) -> str:
    return f"row {start + row + 1} of {name}"


@dataclass(frozen=True)
class TextFiles:
    """Read from the top, since no row of text can be found without those before it."""

    file: TableFile
    given: Given

    def __iter__(self) -> Iterator[Chunk]:
        from shrinkwise.tables.sources import batches

        return (Chunk(piece, self.given) for piece in batches(self.file))


@dataclass(frozen=True)
class ParquetRows:
    path: str
    rows: slice
    options: ReadOptions
    given: Given

    def __iter__(self) -> Iterator[Chunk]:
        from shrinkwise.tables.polars_pieces import PolarsPiece

        start, count = self.rows.start, self.rows.stop - self.rows.start
        frame = _from_parquet(self.path, lambda query: query.slice(start, count).collect())
        origin = Origin(self.path, partial(_parquet_place, self.path, start), self.options)
        yield Chunk(PolarsPiece(frame, origin), self.given)


def _from_parquet(path: str, ask: Any) -> Any:
    import polars as pl

    try:
        return ask(pl.scan_parquet(path, glob=False))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be read: {str(error).partition(chr(10))[0]}") from None


def _parquet_layout(query: Any) -> tuple[list[str], int]:
    import polars as pl

    return query.collect_schema().names(), query.select(pl.len()).collect().item()


def _slices(path: str, rows: int, width: int) -> list[slice]:
    """Cut between row groups, since a group that two slices share is decompressed twice.

    Polars's own batches read whole groups ahead, which takes gigabytes where the groups are large.
    """
    import polars as pl

    most = max(SLICE_CELLS // width, 1)
    if rows <= most:
        return [slice(0, rows)]
    top = _from_parquet(path, lambda query: query.select(pl.nth(0)).head(8 * most).collect())
    group = top.to_series().chunk_lengths()[0]
    return spans(rows, most // group * group or -(-group // -(-group // most)))


def _kind(path: Any) -> str | None:
    """None for what can only be read whole, or only once."""
    try:
        if not (isinstance(path, str) and os.path.isfile(path)):
            return None
        with open(path, "rb") as file:
            magic = file.read(4)
    except OSError:
        return None
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return None
    return "parquet" if magic == b"PAR1" else "gzip" if magic.startswith(b"\x1f\x8b") else "text"


def active_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


def file_training(X: Any, y: Any, options: Options, workers: Workers, validated: bool) -> Training | None:
    """None where the table is to be loaded: it is small, or it fits in memory and the fit needs it there."""
    if isinstance(X, Piece):
        return None
    file, given, client = X if isinstance(X, TableFile) else TableFile(X), Given.of(y, options), active_client()
    kinds = {path: _kind(path) for path in file.parts()}
    if None in kinds.values():
        return None
    growth: dict[Any, int] = {"text": TEXT_GROWTH, "gzip": GZIP_GROWTH, "parquet": PARQUET_GROWTH}
    sizes = {path: growth[kind] * os.path.getsize(path) for path, kind in kinds.items()}
    if client is None and sum(sizes.values()) < STREAMED_BYTES:
        return None
    layouts = {path: _from_parquet(path, _parquet_layout) for path, kind in kinds.items() if kind == "parquet"}
    size = sum((sizes | {path: 8 * rows * len(names) for path, (names, rows) in layouts.items()}).values())
    if client is None and size < STREAMED_BYTES:
        return None
    fits_in_memory = LOADED_COPIES * size < memory_bytes()
    try:
        return _streamed(file, layouts, given, size, client, options, workers, validated)
    except NeedsRowsError as error:
        if fits_in_memory:
            return None
        raise InputError(f"{error} The table takes about {size / 1e9:,.1f} GB, too much to load.") from None


def _streamed(
    file: TableFile,
    layouts: dict[str, tuple[list[str], int]],
    given: Given,
    size: int,
    client: Any,
    options: Options,
    workers: Workers,
    validated: bool,
) -> Training:
    from shrinkwise.api.streaming import Stream, expected_folds, refuse_early, streamed_training

    refuse_early(options, options.family)
    names = given.names(file)
    for role, value in given._asdict().items():
        if role not in names and not (value is None or (role == "offset" and np.isscalar(value))):
            raise NeedsRowsError(f"Beside a file that is read in chunks, the {role} must be the name of a column.")
    for path, (columns, _) in layouts.items():
        first = next(iter(layouts))
        require_same_columns(columns, path, layouts[first][0], first)

    parts: list[Any] = []
    for path in file.parts():
        full = path if client is None else os.path.abspath(path)
        if path in layouts:
            columns, rows = layouts[path]
            parts += [ParquetRows(full, span, file.options, given) for span in _slices(path, rows, len(columns))]
        elif client is None and parts and isinstance(parts[-1], TextFiles):  # in one part, each row's rank is known
            parts[-1] = replace(parts[-1], file=TableFile([*parts[-1].file.source, path], file.options))
        else:
            parts.append(TextFiles(TableFile([full], file.options), given))
    lengths = [part.rows.stop - part.rows.start if isinstance(part, ParquetRows) else None for part in parts]
    if client is None:
        stream = Stream(LocalParts(parts), lengths, names, memory_bytes())
    else:
        from shrinkwise.api.distributed import DaskParts, least_memory

        stream = Stream(DaskParts.of(parts, client), lengths, names, least_memory(client))
    if LOADED_COPIES * size < memory_bytes():
        # Gram matrices that would outgrow a table which fits in memory count as too wide, so that it is loaded.
        least = gram_bytes(500, expected_folds(options, validated))
        stream = replace(stream, memory=min(stream.memory, 2 * max(size, least)))
    return streamed_training(stream, options, workers, validated)
