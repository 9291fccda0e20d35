"""Decide what each column is from its tally, and say so."""

import re
from collections import Counter

from shrinkwise.errors import InputError, counted
from shrinkwise.tables.cells import gap_marks, is_plain_number, loose
from shrinkwise.tables.encoding import NUMBERS, WAYS, Levels, Reading
from shrinkwise.tables.pieces import listing
from shrinkwise.tables.tally import FEW_LEVELS, MOST_LEVELS, NOUNS, Tally

_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?([^\d\s.,]\S*)")
_UNNAMED = re.compile(r"column \d+")  # what a separator at the end of each line makes
_UNITS = {
    "percent": "fractions, so 12% is 0.12",
    "boolean": "1 for true and 0 for false",
    "date": "days since 1970-01-01",
    "time": "hours since midnight",
}


def _is_identifier(distinct: int, filled: int) -> bool:
    """Whether levels repeat too seldom to learn from."""
    return distinct == filled >= 10 or (distinct > FEW_LEVELS and distinct > 0.75 * filled)


def _with_counts(counts: dict[str, int], most: int = 12) -> str:
    shown = ", ".join(f"{name!r} ({count:,})" for name, count in list(counts.items())[:most])
    return shown + (f" and {len(counts) - most:,} more" if len(counts) > most else "")


class Decisions:
    """Collects the parts of an encoding, column by column."""

    def __init__(self, rows: int, weight: float, decimal: int | None, assume_point: bool, tallies: list[Tally]) -> None:
        self.rows, self.weight, self.decimal = rows, weight, decimal
        self.notes: list[str] = []
        self.readings: dict[str, Reading] = {}
        self.categories: dict[str, Levels] = {}
        self.targets: dict[str, Reading] = {}
        self._gaps: dict[str, int] = {}
        self._level_gaps: dict[str, int] = {}
        self._empty: list[str] = []
        # A column that could be read in two ways follows the table's other columns, if they agree.
        self._fallback: dict[str, int | None] = {}
        for family in ("number", "date"):
            alike = [found for found in tallies if found.ways and WAYS.get(found.kind()) == WAYS[family]]
            shown = {way for found in alike for way in found.ways} - {None}
            default = 0 if family == "number" and assume_point and not shown else None
            self._fallback[family] = shown.pop() if len(shown) == 1 else default

    @property
    def gaps(self) -> list[str]:
        return list(self._gaps)

    def _reading(self, name: str, kind: str, found: Tally) -> Reading:
        if stray := found.stray(kind):
            raise InputError(
                f"Column {name!r} holds {NOUNS[kind]}, but it has {stray}. Correct or empty the cell, or delete the "
                "row if it is not data. If the column is a category, list it in `categories` (--category); to leave "
                "it out, list it in `drop` (--drop)."
            )
        if kind == "date":
            reading = found.reading(name, kind, None, self._fallback["date"])
        else:
            reading = found.reading(name, kind, self.decimal, self._fallback["number"])
        doubted = reading.way is not None and None in found.ways and self.decimal is None
        if kind in _UNITS or doubted:
            way = f", with the {reading.way}" if doubted or (kind == "date" and reading.way) else ""
            self.notes.append(f"Read {name!r} as {_UNITS.get(kind, 'numbers')}{way}.")
        return reading

    def target(self, name: str, found: Tally) -> None:
        if found.declared:
            self.targets[name] = Reading("text" if found.examples else "code")
        elif found.examples:
            kind = found.kind()
            reading = Reading("text") if kind == "text" else self._reading(name, kind, found)
            if kind == "text":
                self._refuse_units(name, found)
            if reading != NUMBERS:
                self.targets[name] = reading

    def predictor(self, name: str, found: Tally, count: float, weight: float, total: float) -> float | None:
        """The column's mean, or None to leave it out. The last arguments sum its cells that were stored as numbers."""
        kind = "number" if count else found.kind()
        if kind == "text":
            return 0.0 if self._category(name, found) else None
        reading = self._reading(name, kind, found)
        if reading != NUMBERS:
            self.readings[name] = reading
        if missing := self.rows - int(count) - found.filled:
            self._gaps[name] = missing
        way = 0 if reading.way is None else WAYS[kind].index(reading.way)
        return (total + float(found.totals[way])) / (weight + found.weight)

    def _refuse_units(self, name: str, found: Tally) -> None:
        if found.levels and len(found.levels) > FEW_LEVELS:
            units = Counter(match[1] for level in found.levels if (match := _WITH_UNIT.fullmatch(level)))
            for unit, count in units.most_common(1):
                if count > 0.8 * len(found.levels):
                    raise InputError(
                        f"Column {name!r} holds numbers with the unit {unit!r}, such as {found.examples['text']}. "
                        "Remove the unit, or list the column in `categories` (--category) or `drop` (--drop)."
                    )

    def _category(self, name: str, found: Tally) -> bool:
        if found.levels is None:
            if found.declared:
                raise InputError(f"Column {name!r} has over {MOST_LEVELS:,} levels. Group them, or drop the column.")
            self.notes.append(f"Left out {name!r}, which looks like an identifier: over {MOST_LEVELS:,} values.")
            return False
        marks = gap_marks(found.levels)
        names = sorted(found.levels.keys() - marks)
        if not names:
            self._empty.append(name)
            return False
        filled = sum(found.levels[level][0] for level in names)
        if not found.declared:
            self._refuse_units(name, found)
            if _is_identifier(len(names), filled):
                self.notes.append(
                    f"Left out {name!r}, which looks like an identifier: {len(names):,} different values in "
                    f"{filled:,} rows. To keep it, list it in `categories` (--category)."
                )
                return False
        if all(map(is_plain_number, names)):
            names.sort(key=float)
        keys = Counter(map(loose, names))
        if alike := [level for level in names if keys[loose(level)] > 1]:
            self.notes.append(f"Kept apart {len(alike):,} levels of {name!r} that are spelled alike: {listing(alike)}.")
        weights = [found.levels[level][1] for level in names]
        if filled < self.rows:
            self._level_gaps[name] = self.rows - filled
            names.append("")
            weights.append(max(self.weight - sum(weights), 0.0))
        total = sum(weights)
        self.categories[name] = Levels(names, [weight / total for weight in weights])
        return True

    def finish(self) -> None:
        """Add the notes that cover many columns at once."""
        if empty := [name for name in self._empty if not _UNNAMED.fullmatch(name)]:
            self.notes.append(f"Left out {counted(len(empty), 'empty column')}: {listing(empty)}.")
        if self._gaps:
            self.notes.append(
                f"Filled {counted(sum(self._gaps.values()), 'gap')} with the column's mean, and added an "
                f"'is missing' term for {_with_counts(self._gaps)}."
            )
        if self.categories:
            sizes = {name: len(levels.names) for name, levels in self.categories.items()}
            self.notes.append(
                f"Turned {counted(len(sizes), 'column')} into {counted(sum(sizes.values()), 'indicator term')}, one "
                f"for each level: {_with_counts(sizes)}."
            )
        if self._level_gaps:
            self.notes.append(
                f"Counted {counted(sum(self._level_gaps.values()), 'gap')} in categories as a level of its own: "
                f"{_with_counts(self._level_gaps)}."
            )
