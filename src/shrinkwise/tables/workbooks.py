"""Read one sheet of a workbook."""

import logging
from typing import Any

import fastexcel
import polars as pl

from shrinkwise.errors import InputError
from shrinkwise.tables.files import ReadOptions, option
from shrinkwise.tables.layout import find_header
from shrinkwise.tables.pieces import Origin, column_names, listing
from shrinkwise.tables.polars_pieces import PolarsPiece

# The reader logs a line for each empty column, which would reach the terminal if no handler took it.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def _load(book: Any, sheet: str, skip_rows: int, **options: Any) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=skip_rows, schema_sample_rows=None, **options).to_polars()


def _choose_sheet(book: Any, name: str, wanted: str | None) -> str:
    sheets = book.sheet_names
    if wanted is not None:
        if wanted not in sheets:
            raise InputError(f"There is no sheet {wanted!r} in {name}. Its sheets are {listing(sheets)}.")
        return wanted
    if len(sheets) > 1:
        loaded = [book.load_sheet(sheet, header_row=None, n_rows=3) for sheet in sheets]
        filled = [sheet for sheet in loaded if sheet.height]
        tables = [sheet.name for sheet in filled if sheet.height > 1 and sheet.width > 1]
        sheets = tables or [sheet.name for sheet in filled] or sheets[:1]
    if len(sheets) > 1:
        raise InputError(f"{name} has tables on the sheets {listing(sheets)}. Choose one with {option('sheet')}.")
    return sheets[0]


def _with_all_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """In a column that also holds text, the reader writes numbers out rounded."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text)


def _read(source: Any, name: str, options: ReadOptions) -> PolarsPiece:
    book = fastexcel.read_excel(source)
    sheet = _choose_sheet(book, name, options.sheet)
    chosen = (f"Read the sheet {sheet!r} of {name}.",) if len(book.sheet_names) > 1 and not options.sheet else ()
    top = _load(book, sheet, 0, n_rows=(options.skip_rows or 0) + 50, dtypes="string")
    rows = [[cell or "" for cell in row] for row in top.rows()]
    header, notes = find_header(rows, name, options.skip_rows)
    names = column_names(rows[header], name)
    if header + 1 == len(rows):
        columns = [pl.Series(dtype=pl.Float64)] * len(names)
    else:
        columns = _load(book, sheet, header + 1).get_columns()
    if mixed := [at for at, column in enumerate(columns) if column.dtype == pl.String]:
        numbers = _load(book, sheet, header + 1, dtypes="float")
        for at in mixed:
            columns[at] = _with_all_digits(columns[at], numbers.to_series(at))
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    # A blank row is no row, unless the table has one column: then it is a gap.
    kept = filled.to_list() if frame.width > 1 or not len(filled) else list(range(filled[-1] + 1))
    origin = Origin(name, lambda row: f"row {header + 2 + kept[row]} of {name}", options, chosen + notes, True, False)
    return PolarsPiece(frame[kept] if kept else frame.clear(), origin)


def read_workbook(source: str | bytes, name: str, options: ReadOptions) -> PolarsPiece:
    try:
        return _read(source, name, options)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{name} cannot be read as a workbook ({reason}). Save it again, or as CSV.") from None
