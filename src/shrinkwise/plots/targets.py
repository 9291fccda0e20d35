"""A model one target at a time, which is how it is drawn and described."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices


class Weight(NamedTuple):
    term: str
    label: str | None  # the class, where each has weights of its own
    value: float
    effect: float  # value × the term's standard deviation


def largest(sizes: Floats, count: int) -> Indices:
    """The flat positions of the `count` largest nonzero sizes, from the largest down."""
    flat = sizes.ravel()
    used = np.flatnonzero(flat)
    return used[np.argsort(-flat[used], kind="stable")[:count]]


@dataclass(frozen=True)
class Target:
    """One target of a model or a path. All the classes of a multinomial fit make one target."""

    owner: Any  # a Model or a Path
    index: int

    @property
    def classes(self) -> list[str]:
        """The classes as text. A file's 0 and 1 are read as floats, and are written without the point."""
        return [
            str(label).removesuffix(".0") if isinstance(label, float) else str(label)
            for label in self.owner.recipe.classes.tolist()
        ]

    @property
    def labels(self) -> list[str] | None:
        """The classes, where each has a row of weights."""
        return self.classes if self.owner.recipe.family == "multinomial" else None

    @property
    def is_one_of_many(self) -> bool:
        return self.owner.recipe.is_2d and self.owner.recipe.family != "multinomial"

    @property
    def name(self) -> str:
        names = self.owner.recipe.targets
        return names[self.index] if names else f"y{self.index}" if self.is_one_of_many else "y"

    @property
    def outputs(self) -> slice:
        return slice(None) if self.owner.recipe.family == "multinomial" else slice(self.index, self.index + 1)

    def own(self, measure: Any) -> Any:
        """This target's share of a number, or of a curve, that has an entry for each target."""
        return np.asarray(measure)[..., self.index][()] if self.is_one_of_many else measure

    @property
    def coef(self) -> Floats:
        """(outputs, terms)."""
        return np.atleast_2d(self.owner.coef)[self.outputs]

    @property
    def intercept(self) -> Floats:
        return np.atleast_1d(self.owner.intercept)[self.outputs]

    def weights(self, count: int) -> list[Weight]:
        """The nonzero weights that matter most."""
        coef, names, labels = self.coef, self.owner.recipe.terms.names, self.labels
        effects = coef * self.owner.sds
        # A constant term has no spread, and may still carry a weight.
        sizes = np.where(coef != 0, np.maximum(np.abs(effects), np.finfo(float).tiny), 0)
        places = zip(*np.unravel_index(largest(sizes, count), coef.shape), strict=True)
        return [Weight(names[at[1]], labels[at[0]] if labels else None, coef[at], effects[at]) for at in places]


def targets_of(owner: Any) -> list[Target]:
    count = np.shape(owner.e_in)[-1] if Target(owner, 0).is_one_of_many else 1
    return [Target(owner, index) for index in range(count)]
