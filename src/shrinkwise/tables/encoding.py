"""The recipe that turns a table's columns into terms. It is stored in the model file."""

from collections.abc import Iterator
from functools import cached_property
from math import isfinite
from typing import Literal

import msgspec

from shrinkwise.errors import InputError


class Reading(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How a column's text was read.

    `way` is set only if some cell could have been read otherwise. "text" and "code" are a target's classes, as words
    and as numbers.
    """

    kind: Literal["text", "code", "number", "percent", "boolean", "date", "time"] = "number"
    way: Literal["decimal point", "decimal comma", "day first", "month first"] | None = None

    def __post_init__(self) -> None:
        if self.way is not None and self.way not in WAYS.get(self.kind, ()):
            raise InputError(f"A column of kind {self.kind!r} cannot be read with {self.way!r}.")


WAYS = {
    "number": ("decimal point", "decimal comma"),
    "percent": ("decimal point", "decimal comma"),
    "date": ("day first", "month first"),
}
NUMBERS = Reading()
CLASSES = ("text", "code")


class Levels(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A category's levels and their shares of the training weight. The level "" is the gap, and comes last."""

    names: list[str]
    shares: list[float]

    def __post_init__(self) -> None:
        if not self.names or len(set(self.names)) != len(self.names) or len(self.shares) != len(self.names):
            raise InputError("A category needs distinct levels, with one share for each.")
        if not (min(self.shares) >= 0 and abs(sum(self.shares) - 1) < 1e-6):
            raise InputError("The shares of a category's levels must add up to 1.")


class Encoding(msgspec.Struct, frozen=True, dict=True, omit_defaults=True, forbid_unknown_fields=True):
    """Which columns a model reads, and how.

    Attributes
    ----------
    columns : list of str
        The predictors, in order.
    means : list of float
        What fills a gap in each column; 0 for a category.
    gaps : list of str
        The columns, other than categories, that have an ``... is missing`` term.
    readings : dict
        For each predictor that is neither plain numbers nor a category, how to read it.
    categories : dict
        The levels of each category.
    targets : dict
        For each target that is not plain numbers, how to read it.
    """

    columns: list[str]
    means: list[float]
    gaps: list[str] = []
    readings: dict[str, Reading] = {}
    categories: dict[str, Levels] = {}
    targets: dict[str, Reading] = {}

    def __post_init__(self) -> None:
        known = set(self.columns)
        if len(known) != len(self.columns) or len(self.means) != len(self.columns):
            raise InputError("The table encoding needs distinct columns, with one mean for each.")
        if not isfinite(sum(self.means)) and not all(map(isfinite, self.means)):
            raise InputError("The table encoding has a mean that is not finite.")
        numeric = {*self.gaps, *self.readings}
        if not known.issuperset(numeric) or not known.issuperset(self.categories):
            raise InputError("The table encoding describes a column that it does not list.")
        if not numeric.isdisjoint(self.categories) or any(way.kind in CLASSES for way in self.readings.values()):
            raise InputError("The table encoding describes a column as both numbers and a category.")

    @property
    def one_term_each(self) -> bool:
        return not self.gaps and not self.categories

    def _described(self) -> Iterator[tuple[str, str, bool]]:
        gaps = set(self.gaps)
        for column in self.columns:
            if column in self.categories:
                for level in self.categories[column].names:
                    yield f"{column}={level}" if level else f"{column} is missing", column, False
            else:
                yield column, column, self.readings.get(column, NUMBERS).kind != "boolean"
                if column in gaps:
                    yield f"{column} is missing", column, False

    @cached_property
    def terms(self) -> list[str]:
        """Distinct names, such as ``age``, ``age is missing`` and ``city=Oslo``."""
        if self.one_term_each:
            return self.columns
        terms, taken = [], set(self.columns)
        for term, source, _ in self._described():
            name, copy = term, 1
            while term != source and name in taken:
                copy += 1
                name = f"{term} ({copy})"
            taken.add(name)
            terms.append(name)
        return terms

    @cached_property
    def sources(self) -> list[str]:
        """The column of each term."""
        return self.columns if self.one_term_each else [source for _, source, _ in self._described()]

    @cached_property
    def numeric(self) -> list[bool]:
        """True for a term that is a column's number, False for an indicator."""
        if self.one_term_each and not self.readings:
            return [True] * len(self.columns)
        return [numeric for _, _, numeric in self._described()]
