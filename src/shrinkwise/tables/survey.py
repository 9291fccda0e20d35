"""Learn an encoding from sums that merge, so that pieces of a table give what the whole gives."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Mask
from shrinkwise.errors import InputError, counted
from shrinkwise.tables.columns import column_sums, refuse_infinite, take
from shrinkwise.tables.decisions import Decisions
from shrinkwise.tables.encoding import Encoding
from shrinkwise.tables.pieces import Piece, listing, require_same_columns, unnamed
from shrinkwise.tables.roles import Roles, as_list, find_roles
from shrinkwise.tables.sources import load
from shrinkwise.tables.tally import Tally, cell_at, decimal_way, tally

_INDEX_NAMES = (unnamed(0), "Unnamed: 0")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?i:p?id|index|order|row|.*[_ .]id)|.*[a-z]I[dD]")


def _add_tallies(left: dict[str, Tally], right: dict[str, Tally]) -> dict[str, Tally]:
    return left | {name: left[name] + found if name in left else found for name, found in right.items()}


@dataclass(frozen=True)
class Survey:
    """What some rows show. Add the surveys of a table's pieces in row order, then call `encoding`."""

    table: str
    columns: list[str]  # the predictors
    sums: Floats  # (3, columns), over the cells stored as numbers: their count, their weight, Σ weight · value
    tallies: dict[str, Tally]  # the predictors' other cells
    targets: dict[str, Tally]
    rows: Counter[str]  # "input", "kept", "no target", "no weight"
    weight: float
    notes: tuple[str, ...]
    decimals: frozenset[int | None]  # the decimal mark of each file, where known
    assume_point: bool

    def __add__(self, other: "Survey") -> "Survey":
        sums = other.sums
        if other.columns != self.columns:
            require_same_columns(other.columns, other.table, self.columns, self.table)
            positions = {name: position for position, name in enumerate(other.columns)}
            sums = sums[:, [positions[name] for name in self.columns]]
        return replace(
            self,
            sums=self.sums + sums,
            tallies=_add_tallies(self.tallies, other.tallies),
            targets=_add_tallies(self.targets, other.targets),
            rows=self.rows + other.rows,
            weight=self.weight + other.weight,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
            decimals=self.decimals | other.decimals,
            assume_point=self.assume_point and other.assume_point,
        )

    @property
    def recount(self) -> list[str]:
        """Columns that were numbers in some pieces and are not in others. Survey again with these as `as_text`.

        Listing the distinct values of every numeric column, in case it turns out to be a category, would cost every
        table more than this second pass costs the rare table that needs it.
        """
        stored = set(compress(self.columns, self.sums[0])) if self.tallies else set()
        mixed = [name for name, found in self.tallies.items() if name in stored and found.stray("number")]
        return mixed + [
            name for name, found in self.targets.items() if found.counts["stored"] and found.stray("number")
        ]

    def encoding(self) -> tuple[Encoding, list[str]]:
        """The encoding, and a note on each decision."""
        if self.recount:
            raise InputError(
                f"The columns {listing(self.recount)} hold only numbers in some parts of {self.table} and text in "
                "others. Survey the parts again with these columns as `as_text`."
            )
        kept = self.rows["kept"]
        if not kept:
            reason = "rows with a target and a weight above 0" if self.rows["input"] else "rows below its header"
            raise InputError(f"There is nothing to fit: {self.table} has no {reason}.")
        decimal = next(iter(self.decimals)) if len(self.decimals) == 1 else None
        tallies = [*self.tallies.values(), *self.targets.values()]
        decisions = Decisions(kept, self.weight, decimal, self.assume_point, tallies)
        notes = decisions.notes
        notes += self.notes
        if self.rows["no target"]:
            targets = " or ".join(map(repr, self.targets))
            notes.append(f"Left out {counted(self.rows['no target'], 'row')} with no value for {targets}.")
        if self.rows["no weight"]:
            notes.append(f"Left out {counted(self.rows['no weight'], 'row')} of weight 0.")
        for name, found in self.targets.items():
            decisions.target(name, found)

        counts, weights, totals = self.sums
        means = totals / np.where(weights > 0, weights, 1)
        used = np.ones(len(self.columns), bool)
        for position in np.flatnonzero(counts < kept).tolist():
            name = self.columns[position]
            mean = decisions.predictor(name, self.tallies.get(name, Tally()), *self.sums[:, position].tolist())
            used[position], means[position] = mean is not None, mean or 0.0
        columns = self.columns if used.all() else list(compress(self.columns, used))
        decisions.finish()
        if not columns:
            raise InputError(" ".join([f"No column of {self.table} is left to predict from.", *notes]))
        if not np.isfinite(means).all():
            name = self.columns[int(np.isfinite(means).argmin())]
            raise InputError(f"The numbers in column {name!r} are too large to add up. Use a larger unit.")
        # Numbers are never dropped on a guess: 1, 2, 3, ... may as well be a dose or a year.
        suspects = filter(_IDENTIFIER.fullmatch, columns if len(columns) <= 1000 else columns[:10])
        if suspects_kept := [name for name in suspects if name not in decisions.categories]:
            notes.append(f"Kept {listing(suspects_kept)} as numbers. Leave out any that only labels rows, with `drop`.")
        encoding = Encoding(
            columns, means[used].tolist(), decisions.gaps, decisions.readings, decisions.categories, decisions.targets
        )
        return encoding, notes


def _block_sums(piece: Piece, positions: list[int], roles: Roles) -> Floats:
    block, weights = take(piece.numbers(positions), roles.kept), roles.weights
    sums = np.empty((3, len(positions)))
    sums[0], sums[1] = len(block), len(block) if weights is None else weights.sum()
    sums[2] = column_sums(block, weights)
    if not np.isfinite(sums[2]).all():
        odd = np.flatnonzero(~np.isfinite(sums[2]))
        part = block[:, odd]
        refuse_infinite(part, piece, [positions[at] for at in odd], roles.kept)
        filled = ~np.isnan(part)
        sums[0, odd], sums[1, odd] = filled.sum(axis=0), column_sums(filled, weights)
        sums[2, odd] = column_sums(np.where(filled, part, 0), weights)
    return sums


def _refuse_totals(piece: Piece, roles: Roles) -> None:
    """A last row of column sums would be fitted as one enormous observation."""
    last = piece.rows - 1
    if last < 2 or (roles.kept is not None and last not in roles.kept[-1:]):
        return
    for position in sorted(piece.textual)[:3]:
        cells = piece.cells(position)
        label = cells.texts[cells.codes[last]]
        if _TOTAL.fullmatch(label) and np.count_nonzero(cells.codes == cells.codes[last]) == 1:
            raise InputError(
                f"{cell_at(label, piece.origin.place(last))} marks a row of totals, which is not an observation. "
                "Delete the row, or change the label if it is one."
            )


def _target_tally(piece: Piece, position: int, roles: Roles, as_text: bool) -> Tally:
    if as_text or position in piece.textual:
        return tally(piece.cells(position), roles.kept, None, piece.origin.place)
    return Tally(Counter(stored=piece.rows if roles.kept is None else len(roles.kept)))


def survey_roles(
    piece: Piece, roles: Roles, drop: Sequence[str], categories: Sequence[str], as_text: Sequence[str] = ()
) -> Survey:
    declared = piece.declared | {piece.find(name) for name in as_list(categories)}
    recounted = {piece.find(name) for name in as_text}
    dropped = {piece.find(name) for name in as_list(drop)}
    if both := dropped.intersection(roles.targets):
        raise InputError(f"Column {piece.names[both.pop()]!r} is the target, so it cannot be dropped.")
    apart = {*dropped, *roles.targets, *roles.others.values()}
    notes = piece.origin.notes
    if len(piece.names) > len(apart) + 1 and piece.names[0] in _INDEX_NAMES and 0 not in apart | declared:
        apart.add(0)
        notes += ("Left out the first column, which has no name, as row labels. Name it to use it.",)
    if piece.origin.from_text:
        _refuse_totals(piece, roles)

    predictors, columns = list(range(len(piece.names))), piece.names.copy()
    for position in sorted(apart, reverse=True):
        del predictors[position], columns[position]
    textual = (piece.textual | declared | recounted) - apart
    if textual:
        stored = [position not in textual for position in predictors]
        sums = np.zeros((3, len(predictors)))
        sums[:, stored] = _block_sums(piece, list(compress(predictors, stored)), roles)
    else:
        sums = _block_sums(piece, predictors, roles)
    tallies = {at: tally(piece.cells(at), roles.kept, roles.weights, piece.origin.place) for at in sorted(textual)}
    targets = {at: _target_tally(piece, at, roles, at in recounted) for at in roles.targets}
    for position, found in (tallies | targets).items():
        found.declared = position in declared
    kept = piece.rows if roles.kept is None else len(roles.kept)
    return Survey(
        piece.origin.name,
        columns,
        sums,
        {piece.names[position]: found for position, found in tallies.items()},
        {piece.names[position]: found for position, found in targets.items()},
        Counter({"input": piece.rows, "kept": kept, "no target": roles.no_target, "no weight": roles.no_weight}),
        kept if roles.weights is None else float(roles.weights.sum()),
        notes,
        frozenset([decimal_way(piece.origin)]) - {None},
        piece.origin.assume_point,
    )


def survey(
    piece: Any,
    *,
    target: str | list[str] | None,
    weight: str | None = None,
    offset: str | None = None,
    group: str | None = None,
    drop: Sequence[str] = (),
    categories: Sequence[str] = (),
    usable: Mask | None = None,
    weights: Floats | None = None,
    as_text: Sequence[str] = (),
) -> Survey:
    """Survey some rows of a table. The arguments are those of `prepare`; for `as_text`, see `Survey.recount`."""
    piece = load(piece)
    roles = find_roles(piece, target, weight, offset, group, usable, weights)
    return survey_roles(piece, roles, drop, categories, as_text)
