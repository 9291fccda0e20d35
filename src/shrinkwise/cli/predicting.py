"""Predictions as CSV, one batch of rows at a time."""

import sys
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from shrinkwise.api.model import Model
from shrinkwise.api.writing import whole_file
from shrinkwise.cli.console import gathered_warnings, tell_notes
from shrinkwise.errors import InputError
from shrinkwise.plots.targets import targets_of
from shrinkwise.plots.text import printable
from shrinkwise.runtime.progress import Progress
from shrinkwise.tables.cells import spell
from shrinkwise.tables.sources import batches

MOST_WARNINGS = 6
# Control characters but the tab and the line feed, and those that reverse the direction of text.
_CONTROLS = [chr(code) for code in chain(range(9), range(11, 32), range(127, 160), range(0x202A, 0x202F))]
_FORMULA, _NUMBER = r"^\s*[=@+-].", r"^\s*[+-](\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?%?\s*$"


def defused(text: pl.Series) -> pl.Series:
    """Text that neither a spreadsheet nor a terminal acts on."""
    text = text.str.replace_many(_CONTROLS, list(map(printable, _CONTROLS)))
    is_formula = text.str.contains(f"(?s){_FORMULA}") & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(is_formula.fill_null(False), text)


@dataclass
class Predictor:
    model: Model
    level: float | None
    offset: str | None
    copied: list[str]
    verbatim: bool
    notes: dict[str, None] = field(default_factory=dict)

    def write(self, table: Any, path: str | None) -> None:
        if self.model.recipe.offset is True and self.offset is None:
            raise InputError("The model was fitted with an offset, so predictions need one too. Give --offset COL.")
        # A bar would be torn by the rows, where both go to the terminal.
        progress = Progress(False if path is None and sys.stdout.isatty() else None)
        with closing(progress), nullcontext(sys.stdout.buffer) if path is None else whole_file(path) as file:
            for text in self._lines(table, progress):
                file.write(text.encode())
                file.flush()
        tell_notes(self.notes)

    def _lines(self, table: Any, progress: Progress) -> Iterator[str]:
        done, warnings = 0, []
        for count, piece in enumerate(batches(table)):
            self.notes |= dict.fromkeys(piece.origin.notes)
            with gathered_warnings() as warned:
                frame = self._frame(piece)
            yield frame.write_csv(include_header=not count)
            warnings += [(done + 1, done + piece.rows, message) for message in dict.fromkeys(warned)]
            done += piece.rows
            progress.stage(f"Predicted {done:,} rows")
            progress.advance()
        for first, last, message in warnings[:MOST_WARNINGS]:
            self.notes[message if last - first + 1 == done else f"In rows {first:,} to {last:,}: {message}"] = None
        if len(warnings) > MOST_WARNINGS:
            self.notes[f"There were {len(warnings) - MOST_WARNINGS:,} more warnings like these."] = None

    def _frame(self, piece: Any) -> pl.DataFrame:
        copied = {name: piece.text(piece.find(name)) for name in self.copied}
        predicted = self._predicted(piece)
        if clash := copied.keys() & predicted.keys():
            raise InputError(f"--copy {clash.pop()} would repeat the name of an output column. Rename the column.")
        for name, column in copied.items():
            if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
                raise InputError(f"--copy {name}: a CSV file cannot hold values of type {column.dtype}.")
            if column.dtype in (pl.String, pl.Categorical, pl.Enum):
                copied[name] = self._text(column.cast(pl.String))
        columns = copied | predicted
        names = self._text(pl.Series(list(columns))).to_list()
        return pl.DataFrame(dict(zip(names, columns.values(), strict=True)))

    def _predicted(self, piece: Any) -> dict[str, Any]:
        model, offset = self.model, self.offset
        if model.classes is not None and self.level is None:
            labels, shares = list(map(spell, model.classes.tolist())), model.predict_proba(piece, offset=offset)
            columns = {f"probability_{label}": share for label, share in zip(labels, shares.T, strict=True)}
            return {"prediction": self._text(pl.Series(labels)).gather(shares.argmax(axis=1)), **columns}
        limits = () if self.level is None else model.predict_interval(piece, self.level, offset=offset)
        results = dict(zip(("prediction", "low", "high"), (model.predict(piece, offset=offset), *limits), strict=False))
        return {
            f"{kind}_{target.name}" if target.is_one_of_many else kind: np.asarray(target.own(values))
            for target in targets_of(model)
            for kind, values in results.items()
        }

    def _text(self, text: pl.Series) -> pl.Series:
        safe = text if self.verbatim else defused(text)
        if not safe.equals(text):
            self.notes[
                "Put ' before text that a spreadsheet would run as a formula, or escaped a control character. "
                "--verbatim writes text as it is."
            ] = None
        return safe
