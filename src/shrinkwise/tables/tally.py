"""Mergeable evidence about one column of text, and the reading that it supports."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.errors import InputError
from shrinkwise.tables.cells import CURRENCY, GAP, KINDS, NUMBER, TEXT, Cells
from shrinkwise.tables.encoding import WAYS, Reading
from shrinkwise.tables.files import option
from shrinkwise.tables.pieces import Origin

MOST_LEVELS = 200_000
FEW_LEVELS = 20
NOUNS = {"number": "numbers", "percent": "percentages", "boolean": "true or false", "date": "dates", "time": "times"}


def cell_at(text: str, place: str) -> str:
    return f"{text if len(text) < 60 else text[:57] + '...'!r} in {place}"


def _first_wins(left: dict[Any, str], right: dict[Any, str]) -> dict[Any, str]:
    return left | {key: value for key, value in right.items() if key not in left}


@dataclass
class Tally:
    """Examples are cells with their places, ready for a message, and each is the first of its sort."""

    counts: Counter[str] = field(default_factory=Counter)  # cells of each kind
    examples: dict[str, str] = field(default_factory=dict)  # by kind, in row order
    ways: dict[int | None, str] = field(default_factory=dict)  # read only in way 0, only in way 1; None: differently
    currencies: dict[str, str] = field(default_factory=dict)
    totals: Floats = field(default_factory=lambda: np.zeros(2))  # Σ weight · value, in each way
    weight: float = 0.0  # of the cells that have a value
    levels: dict[str, tuple[int, float]] | None = field(default_factory=dict)  # rows and weight; None if too many
    declared: bool = False

    def __add__(self, other: "Tally") -> "Tally":
        levels = None
        if self.levels is not None and other.levels is not None:
            levels = dict(self.levels)
            for level, (rows, weight) in other.levels.items():
                before = levels.get(level, (0, 0.0))
                levels[level] = before[0] + rows, before[1] + weight
        return Tally(
            self.counts + other.counts,
            _first_wins(self.examples, other.examples),
            _first_wins(self.ways, other.ways),
            _first_wins(self.currencies, other.currencies),
            self.totals + other.totals,
            self.weight + other.weight,
            None if levels is None or len(levels) > MOST_LEVELS else levels,
            self.declared or other.declared,
        )

    @property
    def filled(self) -> int:
        return self.counts.total() - self.counts["gap"]

    def kind(self) -> str:
        """What the column holds: its commonest kind of value, unless it is mostly text."""
        kind = max(NOUNS, key=self.counts.__getitem__)
        if self.declared or not self.counts[kind]:
            return "text"
        if kind == "boolean":
            return kind if self.counts[kind] == self.filled else "text"  # true, false and unknown are three levels
        if 2 * self.counts[kind] >= self.filled:
            return kind
        # Many different numbers among a few repeated words ("unknown", "<LOD") are still a column of numbers.
        levels = self.levels or ()
        numeric = sum(level.lstrip("+-").replace(".", "", 1).replace(",", "").isdigit() for level in levels)
        return "number" if numeric > max(FEW_LEVELS, len(levels) - numeric) else "text"

    def stray(self, *allowed: str) -> str | None:
        return next((example for kind, example in self.examples.items() if kind not in ("gap", *allowed)), None)

    def way(self, name: str, kind: str, required: int | None, fallback: int | None) -> int | None:
        """Which of a cell's two values to take; None if they agree throughout."""
        if len(self.currencies) > 1:
            raise InputError(f"Column {name!r} mixes currencies: {', '.join(self.currencies.values())}. Use one.")
        if not self.ways:
            return None
        mend = f"Set {option('date_format')}, for example to %d/%m/%Y" if kind == "date" else f"Set {option('decimal')}"
        if required is not None:
            if 1 - required in self.ways:
                raise InputError(
                    f"Column {name!r} is read with the {WAYS[kind][required]}, but it has {self.ways[1 - required]}. "
                    f"{mend}, or correct the cell."
                )
            return required
        if 0 in self.ways and 1 in self.ways:
            raise InputError(
                f"Column {name!r} has the {WAYS[kind][0]} ({self.ways[0]}) and also the {WAYS[kind][1]} "
                f"({self.ways[1]}). Write them all in one way."
            )
        way = 0 if 0 in self.ways else 1 if 1 in self.ways else fallback
        if way is None:
            raise InputError(
                f"Column {name!r} is ambiguous: {self.ways[None]} can be read with the {WAYS[kind][0]} or the "
                f"{WAYS[kind][1]}. {mend}, or convert the column."
            )
        return way

    def reading(self, name: str, kind: str, required: int | None, fallback: int | None) -> Reading:
        way = self.way(name, kind, required, fallback)
        return Reading(kind, None if way is None else WAYS[kind][way])  # type: ignore[arg-type]


def decimal_way(origin: Origin) -> int | None:
    return None if origin.options.decimal is None else ".,".index(origin.options.decimal)


def tally(cells: Cells, kept: Indices | None, weights: Floats | None, place: Callable[[int], str]) -> Tally:
    """The evidence in the rows `kept`, which have `weights`."""
    codes = cells.codes if kept is None else cells.codes[kept]
    rows = np.bincount(codes, minlength=len(cells.texts))
    mass = rows if weights is None else np.bincount(codes, weights, len(cells.texts))
    kinds, values = cells.meanings()
    present = rows > 0
    result = Tally()

    def first(chosen: Mask) -> tuple[int, str]:
        row = int(chosen[codes].argmax())
        return row, cell_at(cells.texts[codes[row]], place(row if kept is None else int(kept[row])))

    counts = np.bincount(kinds, rows).tolist()
    result.counts.update({KINDS[kind]: int(count) for kind, count in enumerate(counts) if count})
    firsts = sorted((*first(kinds == kind), KINDS[kind]) for kind, count in enumerate(counts) if count and kind != GAP)
    result.examples = {kind: example for _, example, kind in firsts}
    valued = present & (kinds > TEXT)
    if valued.any():
        fits = np.isfinite(values)
        torn = fits.all(axis=1) & (values[:, 0] != values[:, 1])
        for way, chosen in ((0, ~fits[:, 1]), (1, ~fits[:, 0]), (None, torn)):
            if (chosen & valued).any():
                result.ways[way] = first(chosen & valued)[1]
        with np.errstate(over="ignore", invalid="ignore"):  # the survey refuses a sum that is not finite
            result.totals = mass[valued] @ np.where(fits, values, 0)[valued]
        result.weight = float(mass[valued].sum())
        for sign in sorted(set(CURRENCY.findall("".join(cells.texts)))):
            chosen = valued & (kinds == NUMBER) & np.array([sign in text for text in cells.texts])
            if chosen.any():
                result.currencies[sign] = first(chosen)[1]
    levels: dict[str, tuple[int, float]] = {}
    for text, count, weight in zip(cells.texts, rows.tolist(), mass.tolist(), strict=True):
        if count:
            before = levels.get(text, (0, 0.0))
            levels[text] = before[0] + count, before[1] + weight
    result.levels = levels if len(levels) <= MOST_LEVELS else None
    return result
