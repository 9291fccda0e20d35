"""The first pass: all that must be known of the whole before any chunk can become terms and folds.

A table's encoding is known only at its end, and most of the rest depends on it. So each part guesses the encoding from
its first chunk, and goes on to count, sample and sum under the guess. If all guesses hold, that pass is the only one.
"""

import functools
import operator
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.api.chunks import Chunk, Reader, gram_bytes, require_room
from shrinkwise.api.inputs import require_finite
from shrinkwise.api.recipe import Recipe
from shrinkwise.api.response import MOST_CLASSES, count_labels, has_classes, read_response
from shrinkwise.api.training import Cells, NeedsRowsError, rows_of
from shrinkwise.arrays import Floats, Indices
from shrinkwise.bases.ranges import Ranges
from shrinkwise.designs.parts import total
from shrinkwise.designs.source import merge
from shrinkwise.designs.storage import design_of, spans
from shrinkwise.designs.streamed import Counted
from shrinkwise.designs.summed import Roots, cell_roots, cell_scatter
from shrinkwise.designs.sums import NotFiniteError, Scatter
from shrinkwise.errors import InputError
from shrinkwise.runtime.workers import Workers
from shrinkwise.selection.splitting import Dealer
from shrinkwise.tables.detect import is_table

SAMPLE_ROWS = 2000
MOST_GROUPS = 200_000
GOLDEN = 0x9E3779B97F4A7C15  # 2⁶⁴/φ: the least of its multiples are evenly spaced, in step with no period


@dataclass(frozen=True)
class Sample:
    """The rows of least priority, for the calibration of intervals."""

    priorities: Indices
    columns: Floats
    response: Floats
    weights: Floats

    @staticmethod
    def of(cells: Cells, y: Floats, first: int) -> "Sample":
        priorities = np.arange(first, first + len(y), dtype=np.uint64) * np.uint64(GOLDEN)
        rows = _least(priorities)
        response = y[rows] if cells.offset is None else y[rows] - cells.offset[rows]
        weights = np.ones(len(rows)) if cells.weights is None else cells.weights[rows]
        return Sample(priorities[rows], design_of(cells.matrix).block(rows), response, weights)

    def __add__(self, other: "Sample") -> "Sample":
        joined = [np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)]
        rows = _least(joined[0])
        return Sample(*(values[rows] for values in joined))


def _least(priorities: Indices) -> Indices:
    count = min(SAMPLE_ROWS, len(priorities))
    return np.sort(np.argpartition(priorities, count - 1)[:count])


@dataclass(frozen=True)
class Contents:
    """What some rows hold, under one encoding."""

    key: Any  # of that encoding
    rows: int
    origin: Floats  # a typical row, of the largest chunk
    origin_rows: int
    labels: Counter[Any] | None  # the rows of each class
    label_type: np.dtype
    groups: Counter[tuple[Any, Any]]  # the rows of each group and class
    peaks: Floats | None  # the largest size of each numeric target, shaped as one row of y
    has_signs: bool
    ranges: Ranges | None
    sample: Sample | None
    sums: Scatter | None
    roots: Roots | None

    def __add__(self, other: "Contents") -> "Contents":
        if (self.labels is None) != (other.labels is None):
            raise InputError("y holds numbers in some chunks and labels in others. Give it one type, or name a family.")
        larger = self if self.origin_rows >= other.origin_rows else other
        groups = self.groups + other.groups
        if len(groups) > MOST_GROUPS:
            raise NeedsRowsError(
                f"Rows that are read in chunks can have {MOST_GROUPS:,} groups. Use fewer, larger ones."
            )
        with np.errstate(invalid="ignore", over="ignore"):
            labels, ranges, sample, sums, roots = (
                None if left is None or right is None else merge(left, right)
                for left, right in ((getattr(self, name), getattr(other, name)) for name in _ADDED)
            )
        if labels is not None and len(labels) > MOST_CLASSES:
            read_response(np.array(list(labels), self.label_type), True, None, None)  # refuses them
        return Contents(
            self.key,
            self.rows + other.rows,
            larger.origin,
            larger.origin_rows,
            labels,
            np.promote_types(self.label_type, other.label_type),
            groups,
            None if self.peaks is None or other.peaks is None else np.maximum(self.peaks, other.peaks),
            self.has_signs and other.has_signs,
            ranges,
            sample,
            sums,
            roots,
        )


_ADDED = ("labels", "ranges", "sample", "sums", "roots")


@dataclass(frozen=True)
class Size:
    """Of one part."""

    input_rows: int
    rows: int  # that take part
    labels: Counter[Any] | None


@dataclass(frozen=True)
class Census:
    survey: Any  # None for arrays, and once the encoding is known
    contents: Contents | None
    is_whole: bool  # whether `contents` covers every row
    sizes: list[Size]

    def __add__(self, other: "Census") -> "Census":
        keys = [side.contents.key for side in (self, other) if side.contents is not None]
        is_whole = self.is_whole and other.is_whole and keys[:1] == keys[-1:]
        contents = total([self.contents, other.contents]) if is_whole else None
        return Census(total([self.survey, other.survey]), contents, is_whole, self.sizes + other.sizes)

    def without_rows(self) -> "Census":
        return replace(self, contents=self.contents and replace(self.contents, sample=None))


def key_of(encoding: Any) -> Any:
    """Encodings with equal keys make the same terms of a table with no gaps."""
    if encoding is None:
        return None
    levels = {name: levels.names for name, levels in encoding.categories.items()}
    return encoding.columns, encoding.gaps, encoding.readings, encoding.targets, levels


@dataclass(frozen=True)
class Scan:
    """Takes the census of one part."""

    reader: Reader
    has_basis: bool
    folds: int  # how many are expected
    seed: int
    tries_zero: bool  # whether λ = 0 is likely to be solved in each fold
    starts: list[int | None]  # how many rows are expected to take part before each part
    memory: int
    refusal_of_classes: InputError | None
    counted: Counted
    as_text: list[str]

    def __call__(self, part: Iterable[Chunk], at: int, workers: Workers) -> Census:
        reader, start = self.reader, self.starts[at]
        survey = first = contents = None
        is_whole, input_rows, rows = True, 0, 0
        for chunk in part:
            with chunk.located():
                if self.reader.encoding is None and is_table(chunk.X):
                    found = reader.survey(chunk, self.as_text)
                    survey, count = total([survey, found]), found.rows["kept"]
                    if count and is_whole:
                        guess = self._guess(found if first is None else first + found)
                        is_whole = guess is not None and (first is None or key_of(guess) == key_of(reader.encoding))
                        first, reader = first or found, reader.under(reader.encoding or guess)
                    if count and is_whole:
                        is_whole = False
                        with suppress(InputError):  # if it is no fault of the guess, the next pass will tell
                            contents = total([contents, self._contents(reader, chunk, at, start, rows, workers)])
                            is_whole = True
                    rows += count
                else:
                    contents = total([contents, self._contents(reader, chunk, at, start, rows, workers)])
                    rows = contents.rows if contents else 0
            if self.refusal_of_classes and contents and contents.labels is not None:
                raise self.refusal_of_classes
            input_rows += chunk.rows
            self.counted(chunk.rows)
        contents = contents if is_whole else None
        return Census(survey, contents, is_whole, [Size(input_rows, rows, contents and contents.labels)])

    def _guess(self, survey: Any) -> Any:
        try:
            encoding = survey.encoding()[0]
        except InputError:
            return None
        # Later rows may show that a category is an identifier, but each column of numbers will be a term.
        require_room(len(encoding.columns) - len(encoding.categories), self.folds, self.memory)
        too_wide = gram_bytes(len(encoding.terms), self.folds) > self.memory / 2
        return None if encoding.gaps or too_wide else encoding

    def _contents(
        self, reader: Reader, chunk: Chunk, at: int, start: int | None, before: int, workers: Workers
    ) -> Contents | None:
        cells, options = reader.cells(chunk), reader.options
        if cells is None:
            return None
        if cells.encoding is None:
            require_finite(cells.matrix, "X", rows=cells.kept)
        design, count = design_of(cells.matrix), len(cells.labels)
        labels = peaks = ranges = sample = sums = roots = None
        has_signs, groups = False, Counter[tuple[Any, Any]]()
        if has_classes(cells.is_labels, options.family):
            labels = count_labels(cells.labels, cells.kept)
        else:
            response = read_response(cells.labels, False, options.family, cells.kept, classes=())
            sizes = np.abs(response.y)
            peaks, has_signs = sizes.max(axis=0).reshape(1, *cells.labels.shape[1:]), bool((sizes == 1).all())
            if response.family.is_quadratic:
                rows = rows_of(cells, response, Recipe("gaussian", design.shape[1]), options)
                sample = Sample.of(cells, response.y, (at << 40 if start is None else start) + before)
                if not self.has_basis and not (self.folds and (start is None or cells.groups is not None)):
                    ranks = np.array([(start or 0) + before])
                    folds = Dealer(self.folds, self.seed).deal(count, ranks, None, None) if self.folds else None
                    sums = cell_scatter(rows := replace(rows, folds=folds), workers)
                    # The levels of a category add up to the intercept, which a Gram matrix cannot tell for sure.
                    if self.tries_zero and cells.encoding is not None and cells.encoding.categories:
                        with suppress(NotFiniteError):
                            roots = cell_roots(rows, workers, sums)
        if cells.groups is not None:
            classes = [None] * count if labels is None else cells.labels.ravel().tolist()
            groups.update(zip(cells.groups.tolist(), classes, strict=True))
        if self.has_basis:
            blocks = (design.block(span) for span in spans(count, 2**20 // design.shape[1]))
            ranges = functools.reduce(operator.add, map(Ranges.of, blocks))
        key, origin, kind = key_of(cells.encoding), design.typical_row(), cells.labels.dtype
        return Contents(key, count, origin, count, labels, kind, groups, peaks, has_signs, ranges, sample, sums, roots)
