"""Tell a table from an array without importing any frame library."""

import io
import os
from typing import Any

from numpy import ndarray

_FRAMES = {
    "pandas": {"DataFrame"},
    "polars": {"DataFrame", "LazyFrame"},
    "pyarrow": {"Table", "RecordBatch"},
    "shrinkwise": {"TableFile", "Piece"},
}


def library_of(value: Any) -> str | None:
    """The library whose frame, or named series, `value` is."""
    for kind in type(value).__mro__:
        library = kind.__module__.partition(".")[0]
        if kind.__name__ in _FRAMES.get(library, ()):
            return library
        if kind.__name__ == "Series" and library in _FRAMES:
            return None if value.name is None or str(value.name) == "" else library
    return None


def is_table(value: Any) -> bool:
    """Whether `value` is a frame, a named series, a path or an open binary file."""
    if isinstance(value, ndarray):
        return False
    return isinstance(value, str | os.PathLike | io.IOBase) or library_of(value) is not None


def is_dask(value: Any) -> bool:
    return type(value).__module__.startswith("dask")
