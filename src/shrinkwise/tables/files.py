"""A table on disk, and the options that settle an ambiguous one."""

import codecs
import glob
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from shrinkwise.errors import InputError, suggestion


def option(name: str) -> str:
    """How a message names a reading option, for both Python and the command line."""
    return f"--{name.replace('_', '-')} (in Python, TableFile(..., {name}=...))"


def _check_date_format(form: str) -> None:
    """A format must read back the year that it wrote, which DD/MM/YYYY does not."""
    moment = datetime(2001, 2, 3, tzinfo=UTC)
    with suppress(TypeError, ValueError, re.error):
        if datetime.strptime(moment.strftime(form), form).year == moment.year:
            return
    raise InputError(f"date_format must be a strptime format with a year, such as '%d/%m/%Y', not {form!r}.")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. `None` means that the file itself decides; see `TableFile`."""

    separator: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    date_format: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise InputError(f"separator must be one character, such as ',', ';' or 'tab', not {mark!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and (not isinstance(self.skip_rows, int) or self.skip_rows < 0):
            raise InputError(f"skip_rows must be the number of rows above the header, not {self.skip_rows!r}.")
        if self.date_format is not None:
            _check_date_format(self.date_format)
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise InputError(f"{self.encoding!r} is not a text encoding. Try 'utf-8', 'cp1252' or 'utf-16'.") from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


@dataclass(frozen=True, init=False)
class TableFile:
    """A CSV, TSV, Parquet or Excel file, with the options that settle how to read it.

    Parameters
    ----------
    source : str, path, list or binary file
        A path, a glob such as ``"parts/*.parquet"``, a list of these, or an open file.
    options : ReadOptions, optional
        The options below as one value.
    separator : str, optional
        The character between cells.
    decimal : {".", ","}, optional
        The decimal mark.
    skip_rows : int, optional
        The number of rows above the header.
    sheet : str, optional
        The sheet of a workbook.
    date_format : str, optional
        A `strptime` format, such as ``"%d/%m/%Y"``.
    encoding : str, default "utf-8"
        The text encoding.

    Examples
    --------
    >>> TableFile("sales.csv", separator=";", decimal=",").options.decimal
    ','
    """

    source: Any
    options: ReadOptions

    def __init__(self, source: Any, options: ReadOptions | None = None, **changes: Any) -> None:
        object.__setattr__(self, "source", source)
        object.__setattr__(self, "options", replace(options or ReadOptions(), **changes))

    def parts(self) -> list[Any]:
        """The paths that `source` names, in sorted order, or the open file."""
        if isinstance(self.source, list):
            return [part for source in self.source for part in TableFile(source).parts()]
        if not isinstance(self.source, str | os.PathLike):
            return [self.source]
        path = os.path.expanduser(os.fspath(self.source))
        if os.path.isdir(path):
            raise InputError(f"{path} is a folder. Name a file, or a pattern such as {os.path.join(path, '*.csv')}.")
        found = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
        if not found:
            beside = glob.glob(os.path.join(glob.escape(os.path.dirname(path)), "*"))[:2000]
            nearest = suggestion(os.path.basename(path), map(os.path.basename, beside))
            raise InputError(f"There is no file {path}.{nearest}")
        return found
