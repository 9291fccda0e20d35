"""Streamed and distributed input comes as chunks, and each is read as input in memory is."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shrinkwise.api.options import Options
from shrinkwise.api.training import Cells, Given, NeedsRowsError, read_cells
from shrinkwise.errors import InputError
from shrinkwise.tables.detect import is_table

# The cells' and the lanes' Gram matrices, once for the total and once for the chunk that is added to it.
GRAM_COPIES = 4
MOST_FOLDS = 1000


@dataclass(frozen=True)
class Chunk:
    X: Any  # an array, or a piece of a table
    given: Given
    first: int = 0  # the number of its first row, where that is known
    label: str = ""  # or else its name

    @property
    def rows(self) -> int:
        return len(self.X) if is_table(self.X) else np.shape(self.X)[0]

    @contextmanager
    def located(self) -> Iterator[None]:
        """Checks of arrays say "at row 3", and count from the start of what they were given."""
        try:
            yield
        except InputError as error:
            message = re.sub(r"at row (\d+)", lambda row: f"at {self._place(int(row[1]))}", str(error))
            raise type(error)(message) from None

    def _place(self, row: int) -> str:
        if is_table(self.X):
            return self.X.origin.place(row)
        return f"row {self.first + row}" + (f" of {self.label}" if self.label else "")


@dataclass(frozen=True)
class Reader:
    """The settings under which all chunks are read. It holds no data, so it can be sent anywhere."""

    names: dict[str, Any]
    options: Options
    encoding: Any = None

    @staticmethod
    def of(names: dict[str, Any], options: Options) -> "Reader":
        kept = ("family", "intercept", "drop", "categories")
        return Reader(names, Options(**{name: getattr(options, name) for name in kept}))

    def _weights(self, chunk: Chunk) -> Any:
        weights = None if "weight" in self.names else chunk.given.weight
        return np.full(chunk.rows, weights) if np.isscalar(weights) else weights

    def survey(self, chunk: Chunk, as_text: list[str]) -> Any:
        from shrinkwise.tables.survey import survey

        options, weights = self.options, self._weights(chunk)
        roles = {"target": None, **self.names}
        return survey(
            chunk.X, **roles, drop=options.drop, categories=options.categories, weights=weights, as_text=as_text
        )

    def cells(self, chunk: Chunk) -> Cells | None:
        """None where no row takes part."""
        weights = self._weights(chunk)
        if not chunk.rows or (weights is not None and not np.any(weights)):
            return None
        cells = read_cells(chunk.X, chunk.given._replace(weight=weights), self.names, self.options, self.encoding)
        return cells if len(cells.labels) else None

    def under(self, encoding: Any) -> "Reader":
        return replace(self, encoding=encoding)


def memory_bytes() -> int:
    """The memory of this machine, or of its container."""
    limits = []
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits, default=2**33)


def gram_bytes(terms: int, folds: int, classes: int = 1) -> int:
    return 8 * GRAM_COPIES * (1 + folds) * (classes * (1 + terms)) ** 2


def require_room(terms: int, folds: int, memory: int, classes: int = 1) -> None:
    if (needed := gram_bytes(terms, folds, classes)) > memory / 2:
        what = f"{terms:,} terms" + f" × {classes} classes" * (classes > 1) + f" in {folds:,} folds" * (folds > 0)
        raise NeedsRowsError(
            f"This is too wide to fit in chunks: the Gram matrices of {what} need {needed / 1e9:,.1f} GB, and the "
            f"limit is {memory / 2e9:,.1f} GB, half of the memory. Use fewer columns or folds, or pass the rows as "
            "an array or a sparse matrix in memory."
        )
