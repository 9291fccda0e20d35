"""From parts that yield chunks to a `Training`, whether they are read here or on a cluster."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from numbers import Integral
from typing import Any

import numpy as np

from shrinkwise.api.census import Census, Contents, Sample, Scan, Size, key_of
from shrinkwise.api.chunks import MOST_FOLDS, Chunk, Reader, require_room
from shrinkwise.api.options import Options
from shrinkwise.api.recipe import Recipe
from shrinkwise.api.response import read_response
from shrinkwise.api.setup import RANKS_ROWS, build_problem, check_penalty
from shrinkwise.api.training import (
    USUAL_FOLDS,
    NeedsRowsError,
    Training,
    described,
    design_matrix,
    recipe_for,
    rows_of,
)
from shrinkwise.arrays import Floats, Indices
from shrinkwise.bases.expansion import check_streamable, learn_from_ranges
from shrinkwise.designs.parts import Parts
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.source import Held, Source
from shrinkwise.designs.storage import Dense
from shrinkwise.designs.streamed import Counted, Passes, Streamed, held_total
from shrinkwise.designs.summed import Known
from shrinkwise.errors import InputError
from shrinkwise.problem.families import FAMILIES
from shrinkwise.problem.penalties import L2, Smoothness, Symmetry
from shrinkwise.runtime.workers import Workers
from shrinkwise.selection.splitting import Dealer

GIVEN_FOLDS = "Folds from (train, test) pairs or a splitter need all rows in memory. Use a number of folds, or groups."
REFITS = (
    "cv='loo' has a closed form only for gaussian weight decay. Otherwise it refits for each row, which needs all "
    "rows in memory. Use a number of folds, or cv='alo'."
)


@dataclass(frozen=True)
class Stream:
    """Input before it has been read."""

    parts: Parts  # each an iterable of chunks
    lengths: list[int | None]  # their rows, where known
    names: dict[str, Any]  # the roles that columns have
    memory: int  # of the smallest machine that takes part
    width: int | None = None  # of an array


@dataclass(frozen=True)
class Replay:
    """Turns a part into `Rows`, in every pass after the census."""

    reader: Reader
    recipe: Recipe
    origin: Floats
    first_rows: Indices  # (parts + 1,): the input rows before each part
    ranks: Indices  # (parts + 1, classes): those of them that take part
    group_names: Any
    dealer: Dealer | None = None

    def __call__(self, part: Iterable[Chunk], at: int, workers: Workers) -> Iterator[Rows]:
        recipe, first, before = self.recipe, int(self.first_rows[at]), self.ranks[at]
        for chunk in part:
            with chunk.located():
                if (cells := self.reader.cells(chunk)) is not None:
                    classes = () if recipe.classes is None else recipe.classes
                    response = read_response(cells.labels, False, recipe.family, cells.kept, classes)
                    rows = rows_of(cells, response, recipe, self.reader.options)
            if cells is not None:
                count, codes = len(rows.y), response.codes
                groups = None if cells.groups is None else np.searchsorted(self.group_names, cells.groups)
                folds = self.dealer.deal(count, before, codes, groups) if self.dealer else None
                positions = first + (np.arange(count) if cells.kept is None else cells.kept)
                yield replace(rows, folds=folds, given_origin=self.origin, given_positions=positions)
                before = before + (count if codes is None else np.bincount(codes, minlength=len(before)))
            first += chunk.rows
        if first != self.first_rows[at + 1] or (before != self.ranks[at + 1]).any():
            raise InputError("The data changed between two passes over it. Fit it when nothing is writing to it.")


@dataclass(frozen=True, kw_only=True)
class StreamedTraining(Training):
    """Positions count input rows, so `input_row` has nothing to look up."""

    stream: Stream
    replay: Replay
    table: Indices  # the rows, as (groups, classes)
    expected: tuple[int, int]  # the count and the seed of the folds whose sums the census may have taken
    contents: Contents
    census: Held  # with the sample
    stored_bytes: int | None  # None where so few passes are made that the input is read for each

    @property
    def units(self) -> int:
        return self.source.shape[0] if self.replay.group_names is None else len(self.table)

    @property
    def has_signs(self) -> bool:
        return self.contents.has_signs

    def with_k_folds(self, count: int, seed: int) -> Source:
        dealer = Dealer.of(count, seed, self.table, self.replay.group_names is not None)
        if count > MOST_FOLDS:
            raise NeedsRowsError(
                f"Rows that are read in chunks can have {MOST_FOLDS:,} folds, not {count:,}. Use cv=10."
            )
        assert isinstance(self.source, Streamed)
        rows, terms = self.source.shape
        require_room(terms, count, self.stream.memory, _coupled(self.recipe))
        passes = Passes(self.stream.parts, replace(self.replay, dealer=dealer), rows, self.stored_bytes)
        known = Known(self.contents.sums, self.contents.roots) if (count, seed) == self.expected else Known()
        return replace(self.source, folds=range(count), known=known, passes=passes)

    def with_given_folds(self, cv: Any) -> Source:
        raise NeedsRowsError(GIVEN_FOLDS)

    def explain_not_finite(self) -> None:
        """The census has looked at every cell."""

    def on_sample(self, work: Callable[[Rows], Any]) -> Any:
        """The result of `work` on evenly spread rows of a gaussian fit. It runs where they are."""
        recipe, options = self.recipe, self.replay.reader.options

        def run(census: Any) -> Any:
            sample: Sample = census.contents.sample
            return work(Rows(Dense(design_matrix(recipe, sample.columns, options)), sample.response, sample.weights))

        return self.census(run)


def _coupled(recipe: Recipe) -> int:
    return len(recipe.classes) if FAMILIES[recipe.family].is_coupled else 1


def _has_closed_form(options: Options, family: str | None) -> bool:
    """Whether leave-one-out is exact, as far as the options tell."""
    smooth = isinstance(options.penalty, L2 | Smoothness | Symmetry) and options.bounds is None
    return smooth and family in (None, "gaussian") and options.groups is None


def refuse_early(options: Options, family: str | None) -> None:
    """What chunks cannot give, whatever they hold."""
    if options.basis is not None:
        try:
            check_streamable(options.basis)
        except InputError as error:
            raise NeedsRowsError(str(error)) from None
    has_matrix = isinstance(options.penalty, Smoothness) or getattr(options.penalty, "matrix", None) is not None
    check_penalty(options.penalty, family or "gaussian", has_matrix)
    if options.metric == "auc":
        raise NeedsRowsError(RANKS_ROWS)
    if not (options.cv is None or isinstance(options.cv, str | Integral)):
        raise NeedsRowsError(GIVEN_FOLDS)
    if options.cv == "loo" and options.groups is None and not _has_closed_form(options, family):
        raise NeedsRowsError(REFITS)


def _refusal_of_classes(options: Options) -> InputError | None:
    """For the first chunk to raise, if its target turns out to hold labels."""
    try:
        refuse_early(options, "binomial")
    except InputError as error:
        return error
    return None


def expected_folds(options: Options, validated: bool) -> int:
    """What `build_plan` is likely to ask for. A wrong guess costs a pass."""
    if isinstance(options.cv, Integral):
        return int(options.cv) if 2 <= int(options.cv) <= MOST_FOLDS else 0
    unvalidated = not validated or (options.control is not None and not options.relax)
    return 0 if options.cv is not None or unvalidated or _has_closed_form(options, options.family) else USUAL_FOLDS


def starts_of(lengths: Iterable[int | None]) -> list[int | None]:
    """The rows before each part, and last those of all. None from the first unknown length on."""
    return list(accumulate([0, *lengths], lambda a, b: None if a is None or b is None else a + b))


def _refuse_strays(survey: Any) -> None:
    """Text in a column that is mostly numbers is an error, which takes no recount of its cells to tell."""
    from shrinkwise.tables.decisions import Decisions

    stored = dict(zip(survey.columns, survey.sums[0].tolist(), strict=True))
    for name in survey.recount:
        found = survey.tallies.get(name) or survey.targets[name]
        count = stored.get(name, found.counts["stored"])
        if not found.declared and 2 * (count + found.counts["number"]) >= survey.rows["kept"]:
            Decisions(survey.rows["kept"], survey.weight, None, True, []).predictor(name, found, count, 1.0, 0.0)


def _take_census(stream: Stream, scan: Scan, workers: Workers) -> tuple[Held, Census, Reader, list[str]]:
    """With the reader that the census was taken under, and the notes on its encoding."""

    def take(scan: Scan) -> tuple[Held, Census]:
        counted = Counted(workers, "Reading rows", starts_of(stream.lengths)[-1])
        held = held_total(stream.parts, replace(scan, counted=counted), workers)
        return held, held(Census.without_rows)

    held, census = take(scan)
    encoding, notes = None, []
    if census.survey is not None:
        if as_text := census.survey.recount:
            _refuse_strays(census.survey)
            held, census = take(replace(scan, as_text=as_text))
        encoding, notes = census.survey.encoding()
        require_room(len(encoding.terms), scan.folds, stream.memory)
    reader, starts = scan.reader.under(encoding), starts_of(size.rows for size in census.sizes)
    if not starts[-1]:
        reason = "every sample_weight is zero" if any(size.input_rows for size in census.sizes) else "X has no rows"
        raise InputError(f"There is nothing to fit: {reason}.")
    if census.contents is None or census.contents.key != key_of(encoding):
        held, census = take(replace(scan, reader=reader, starts=starts))
    elif scan.folds and starts[:-1] != scan.starts[:-1]:  # rows were left out, so later ones fell in the wrong folds
        census = replace(census, contents=replace(census.contents, sums=None, roots=None))
    return held, census, reader, notes


def _recipe(contents: Contents, reader: Reader, options: Options) -> Recipe:
    """The distinct labels, or the largest targets, stand in for y."""
    if contents.labels is None:
        response = read_response(contents.peaks, False, options.family, None)
    else:
        labels = np.fromiter(contents.labels, contents.label_type, len(contents.labels))
        response = read_response(labels, True, options.family, None)
    recipe = recipe_for(response, len(contents.origin), reader.encoding, reader.names, options.offset is not None)
    if contents.ranges is None:
        return recipe
    return replace(recipe, expansion=learn_from_ranges(options.basis, contents.ranges, **described(recipe, options)))


def _ranks(sizes: list[Size], classes: Any) -> Indices:
    if classes is None:
        counts = [[size.rows] for size in sizes]
    else:
        counts = [[(size.labels or Counter())[label] for label in classes.tolist()] for size in sizes]
    return np.cumsum([[0] * len(counts[0]), *counts], axis=0)


def _groups(counts: Counter[tuple[Any, Any]], classes: Any) -> tuple[Any, Indices]:
    """The sorted names of the groups, and their rows in each class."""
    names, lines = np.unique([group for group, _ in counts], return_inverse=True)
    codes = {None: 0} if classes is None else {label: code for code, label in enumerate(classes.tolist())}
    table = np.zeros((len(names), len(codes)), dtype=np.int64)
    table[lines, [codes[label] for _, label in counts]] = list(counts.values())
    return names, table


def streamed_training(stream: Stream, options: Options, workers: Workers, validated: bool) -> StreamedTraining:
    folds = expected_folds(options, validated)
    require_room(stream.width or 0, folds, stream.memory)
    reader, has_basis = Reader.of(stream.names, options), options.basis is not None
    starts, refusal = starts_of(stream.lengths), _refusal_of_classes(options)
    tries_zero = bool(folds) and options.lambdas is None and options.control is None
    scan = Scan(reader, has_basis, folds, options.seed, tries_zero, starts, stream.memory, refusal, Counted(), [])
    held, census, reader, notes = _take_census(stream, scan, workers)
    contents = census.contents
    assert contents is not None
    recipe, sums = _recipe(contents, reader, options), contents.sums
    origin = design_matrix(recipe, contents.origin[None], options)[0] if sums is None else sums.origin
    require_room(len(origin), folds, stream.memory, _coupled(recipe))

    ranks = _ranks(census.sizes, recipe.classes)
    group_names, table = _groups(contents.groups, recipe.classes) if contents.groups else (None, ranks[-1:])
    first_rows = np.cumsum([0, *(size.input_rows for size in census.sizes)])
    replay = Replay(reader, recipe, origin, first_rows, ranks, group_names)
    outputs = _coupled(recipe) if contents.peaks is None else contents.peaks.size
    # Leave-one-out passes over the rows again each time that its grid grows, and text is slow to parse.
    growing = validated and not folds and options.cv in (None, "loo") and options.lambdas is options.control is None
    many_passes = recipe.family != "gaussian" or options.cv == "alo" or options.relax
    many_passes |= growing and None in stream.lengths
    stored_bytes = 8 * contents.rows * (len(origin) + outputs + 4) if many_passes else None
    passes = Passes(stream.parts, replay, contents.rows, stored_bytes)
    shape, has_offset = (contents.rows, len(origin)), options.offset is not None
    training = StreamedTraining(
        Streamed(shape, origin, has_offset, range(outputs), range(0), Known(sums, contents.roots), passes),
        recipe,
        notes,
        int(first_rows[-1]),
        stream=stream,
        replay=replay,
        table=table,
        contents=contents,
        expected=(folds, options.seed),
        census=held,
        stored_bytes=stored_bytes,
    )
    build_problem(training, options)  # for its refusals, while a file can still be loaded instead
    return training
