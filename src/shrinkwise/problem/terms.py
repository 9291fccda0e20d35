"""The names of a model's terms, and the arguments that refer to terms by name or position."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkwise.arrays import Floats, Mask
from shrinkwise.errors import InputError, suggestion

if TYPE_CHECKING:
    from shrinkwise.bases.expansion import Expansion


@dataclass(frozen=True)
class Terms:
    count: int
    # Anything with `terms` and `sources`, or None for an array's x0, x1, ... Names are made only when asked for.
    named_by: Any = None
    expansion: "Expansion | None" = None

    @staticmethod
    def named(names: Sequence[str], sources: Sequence[str], expansion: "Expansion | None" = None) -> "Terms":
        return Terms(len(names), SimpleNamespace(terms=names, sources=sources), expansion)

    @cached_property
    def names(self) -> list[str]:
        return [f"x{j}" for j in range(self.count)] if self.named_by is None else list(self.named_by.terms)

    @property
    def sources(self) -> Sequence[str]:
        """The column that each term comes from."""
        return self.names if self.named_by is None else self.named_by.sources

    def with_intercept(self) -> "Terms":
        return Terms.named([*self.names, "intercept"], [*self.sources, "intercept"], self.expansion)

    def basis(self, needed_by: str) -> "Expansion":
        if self.expansion is None:
            raise InputError(f"{needed_by} needs a basis, such as basis=sw.Legendre(10) or --degree 10.")
        return self.expansion

    def padded(self, matrix: Floats) -> Floats:
        """A penalty matrix over a basis's terms, with weight decay on a penalized intercept after them."""
        whole = np.eye(self.count)
        whole[: len(matrix), : len(matrix)] = matrix
        return whole

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        by_name = defaultdict(list)
        for position, source in enumerate(self.sources):
            by_name[source].append(position)
        return {name: [position] for position, name in enumerate(self.names)} | by_name

    def positions(self, key: Any, argument: str) -> list[int]:
        """The terms that a column name, a term name or a position stands for."""
        if isinstance(key, Integral) and not isinstance(key, bool):
            if not 0 <= int(key) < self.count:
                raise InputError(f"{argument}: position {key} is outside the {self.count} terms.")
            return [int(key)]
        if not isinstance(key, str) or key not in self._by_name:
            raise InputError(f"{argument}: there is no column or term {key!r}.{suggestion(str(key), self._by_name)}")
        return self._by_name[key]

    def mask(self, keys: Any, argument: str) -> Mask:
        chosen = np.zeros(self.count, dtype=bool)
        for key in keys if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]:
            chosen[self.positions(key, argument)] = True
        return chosen

    def values(self, given: Any, default: float | Floats, argument: str) -> Floats:
        """One number for each term, from a sequence or from a dict in which a term overrides its column."""
        try:
            if not isinstance(given, Mapping):
                values = np.array(given, dtype=float)
                if values.shape != (self.count,):
                    raise InputError(
                        f"{argument}: expected {self.count} values, one for each, not shape {values.shape}."
                    )
                return values
            values = np.full(self.count, default, dtype=float)
            for key in sorted(given, key=lambda key: -len(self.positions(key, argument))):
                values[self.positions(key, argument)] = given[key]
            return values
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"{argument} must be numbers: {error}") from None
