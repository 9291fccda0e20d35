"""Polynomials of single columns by a three-term recurrence, and their products."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.bases.axis import Axis, Label, require
from shrinkwise.bases.limits import MAX_DEGREE

Family = Literal["Legendre", "Monomial", "Orthonormal"]
Step = tuple[float, float, float]  # (s, a, b) in p_q = s·(t·p_{q−1} − a·p_{q−1} − b·p_{q−2}), p_0 = 1, p_{−1} = 0
Powers = tuple[tuple[int, int], ...]  # a monomial, as (axis, power) pairs in the order of the axes


class Polynomials(msgspec.Struct, frozen=True, tag="polynomials", forbid_unknown_fields=True):
    """For each axis the terms of degrees 1, 2, ..., and then the products, each of two earlier terms."""

    family: Family
    axes: list[Axis]
    steps: list[list[Step]]
    products: list[tuple[int, int]]

    def __post_init__(self) -> None:
        require(len(self.axes) == len(self.steps) > 0, "a polynomial needs a recurrence for each column")
        for steps in self.steps:
            require(0 < len(steps) <= MAX_DEGREE, "a degree is out of range")
            require(all(0 < s < math.inf and math.isfinite(a + b) for s, a, b in steps), "a recurrence is invalid")
        first = self.width - len(self.products)
        require(len(self.axes) > 1 or not self.products, "a single column has products")
        require(
            all(0 <= left < term and 0 <= right < first for term, (left, right) in enumerate(self.products, first)),
            "a product refers to a missing term",
        )

    @property
    def width(self) -> int:
        return sum(map(len, self.steps)) + len(self.products)

    def degrees(self) -> list[int]:
        """Each term's total degree."""
        degrees = [degree for steps in self.steps for degree in range(1, len(steps) + 1)]
        for left, right in self.products:
            degrees.append(degrees[left] + degrees[right])
        return degrees

    def variable(self, axis: Axis) -> tuple[float, float]:
        """(centre, factor) such that the recurrence runs in t = (x − centre)·factor."""
        return (0.0, 1.0) if self.family == "Monomial" else (axis.centre, 1 / axis.half_width)

    def fill(self, X: Floats, out: Floats) -> None:
        """Write the terms of the rows X into out."""
        term = 0
        for axis, steps in zip(self.axes, self.steps, strict=True):
            x = X[:, axis.column]
            t = np.ascontiguousarray(x, dtype=np.float64) if self.family == "Monomial" else axis.to_unit(x)
            recur(t, steps, out[:, term : term + len(steps)])
            term += len(steps)
        for product, (left, right) in enumerate(self.products, term):
            np.multiply(out[:, left], out[:, right], out=out[:, product])

    def derivatives(self, unit: Floats, order: int) -> Floats:
        """A single axis's terms, differentiated `order` times in u, at the points u of [−1, 1]."""
        (axis,), (steps,) = self.axes, self.steps
        t, slope = (axis.centre + axis.half_width * unit, axis.half_width) if self.family == "Monomial" else (unit, 1)
        values = np.zeros((len(steps) + 2, len(unit)))  # row q + 1 holds p_q
        for level in range(min(order, len(steps) + 1) + 1):
            lower, values = values, np.zeros_like(values)
            values[1] = level == 0
            for q, (s, a, b) in enumerate(steps, 1):  # Leibniz: (t·p)⁽ʳ⁾ = t·p⁽ʳ⁾ + r·t′·p⁽ʳ⁻¹⁾
                values[q + 1] = s * ((t - a) * values[q] + level * slope * lower[q] - b * values[q - 1])
        return values[2:].T


def recur(t: Floats, steps: Sequence[Step], out: Floats) -> None:
    """Write p_1(t), p_2(t), ... into the columns of out."""
    before: Floats | float = 0.0
    last: Floats | float = 1.0
    for (s, a, b), term in zip(steps, out.T, strict=True):
        np.multiply(t - a if a else t, last, out=term)
        if b:
            term -= b * before
        if s != 1:
            term *= s
        before, last = last, term


def legendre_steps(degree: int, normalize: bool) -> list[Step]:
    """Bonnet's q·P_q = (2q − 1)·t·P_{q−1} − (q − 1)·P_{q−2}, or the same for √(2q+1)·P_q."""
    if not normalize:
        return [((2 * q - 1) / q, 0.0, (q - 1) / (2 * q - 1)) for q in range(1, degree + 1)]
    links = [0.0] + [q / math.sqrt(4 * q * q - 1) for q in range(1, degree + 1)]
    return [(math.sqrt(4 * q * q - 1) / q, 0.0, links[q - 1]) for q in range(1, degree + 1)]


def count_monomials(caps: Sequence[int], degree: int) -> int:
    """The number of monomials of total degree 1..degree, where each axis's cap is 1 or `degree`."""
    linear = sum(cap < degree for cap in caps)
    full = len(caps) - linear
    return sum(math.comb(linear, k) * math.comb(full + degree - k, full) for k in range(min(linear, degree) + 1)) - 1


def monomials(caps: Sequence[int], degree: int) -> Iterator[tuple[Powers, Powers]]:
    """Each monomial in graded lexicographic order, with its parent: itself over its last variable."""
    level: list[Powers] = [()]
    for _ in range(degree):
        parents, level = level, []
        for parent in parents:
            last, power = parent[-1] if parent else (-1, 0)
            children = [(*parent[:-1], (last, power + 1))] if parent and power < caps[last] else []
            children += [(*parent, (axis, 1)) for axis in range(last + 1, len(caps))]
            level += children
            yield from ((child, parent) for child in children)


def build_polynomials(
    family: Family, axes: list[Axis], steps: list[list[Step]], degree: int
) -> tuple[Polynomials, list[Label]]:
    """The block with every product up to a total degree, and its terms' labels."""
    caps = [len(recurrence) for recurrence in steps]
    terms: list[Powers] = [((axis, power),) for axis, cap in enumerate(caps) for power in range(1, cap + 1)]
    mixed = [powers for powers, _ in monomials(caps, degree) if len(powers) > 1] if len(axes) > 1 else []
    position = {powers: index for index, powers in enumerate(terms + mixed)}
    products = [(position[powers[:-1]], position[powers[-1:]]) for powers in mixed]
    labels = [
        Label("·".join(_name(family, axes[axis].name, power) for axis, power in powers), source_of(powers, axes))
        for powers in position
    ]
    return Polynomials(family, axes, steps, products), labels


def source_of(powers: Powers, axes: Sequence[Axis]) -> str:
    """The label that all products of the same columns share."""
    return "·".join(axes[axis].name for axis, _ in powers)


def _name(family: Family, column: str, degree: int) -> str:
    if family == "Monomial":
        return column if degree == 1 else f"{column}^{degree}"
    return f"{'P' if family == 'Legendre' else 'Q'}{degree}({column})"
