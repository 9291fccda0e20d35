"""Polynomials orthonormal on the data, by Arnoldi's process: multiply a term by a variable, then orthogonalize."""

import math
from bisect import bisect_left

import msgspec
import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.bases.axis import Axis, Label, require
from shrinkwise.bases.polynomials import Polynomials, Powers, build_polynomials, monomials, source_of
from shrinkwise.errors import InputError

DEPENDENT = 1e-10  # a candidate that orthogonalizing shrinks by this factor is a combination of earlier terms
REPLAY_ERROR = 1e-5  # the root mean square by which a replayed term may miss the orthonormal one


class ArnoldiStep(msgspec.Struct, frozen=True, array_like=True):
    """q_j = scale·(t_axis·q_parent − overlaps · the terms just before q_j), where q_0 = 1."""

    axis: int
    parent: int
    scale: float
    overlaps: list[float]


class JointOrthonormal(msgspec.Struct, frozen=True, tag="joint", forbid_unknown_fields=True):
    """Polynomials of several columns, all orthonormal on the training rows."""

    axes: list[Axis]
    steps: list[ArnoldiStep]

    def __post_init__(self) -> None:
        for term, step in enumerate(self.steps, 1):
            require(
                0 <= step.axis < len(self.axes) and 0 <= step.parent < term and len(step.overlaps) <= term,
                "a recurrence refers to a missing term",
            )
            require(0 < step.scale < math.inf and math.isfinite(sum(step.overlaps)), "a recurrence is invalid")

    @property
    def width(self) -> int:
        return len(self.steps)

    def fill(self, X: Floats, out: Floats) -> None:
        """Write the terms of the rows X into out."""
        units = [axis.to_unit(X[:, axis.column]) for axis in self.axes]
        terms = np.ones((self.width + 1, len(X)))
        for term, step in enumerate(self.steps, 1):
            overlap = np.dot(step.overlaps, terms[term - len(step.overlaps) : term])
            terms[term] = step.scale * (units[step.axis] * terms[step.parent] - overlap)
        out[:] = terms[1:].T


def learn_orthonormal(
    axes: list[Axis], columns: list[Floats], weights: Floats | None, degree: int
) -> tuple[Polynomials | JointOrthonormal, list[Label]]:
    """Learn from the axes' values on the rows of positive weight."""
    rows = len(columns[0])
    root = np.full(rows, rows**-0.5) if weights is None else np.sqrt(weights / weights.sum())
    units = [axis.to_unit(x) for axis, x in zip(axes, columns, strict=True)]
    caps = [_highest_degree(unit, degree) for unit in units]
    kept, steps, vectors = _arnoldi(units, root, list(monomials(caps, degree)))
    degrees = [sum(power for _, power in powers) for powers in kept]
    if len(axes) == 1 and len(steps) < caps[0]:
        raise _unstable(axes, len(steps))

    block: Polynomials | JointOrthonormal
    if len(axes) == 1:
        recurrence = [(step.scale, step.overlaps[-1], sum(step.overlaps[:-1], 0.0)) for step in steps]
        block, labels = build_polynomials("Orthonormal", axes, [recurrence], degree)
    else:
        block, labels = JointOrthonormal(axes, steps), [_label(powers, axes) for powers in kept]

    # New rows get the recurrence alone, which amplifies rounding at isolated points. Measure that.
    replayed = np.empty((len(steps), rows))
    local = [msgspec.structs.replace(axis, column=column) for column, axis in enumerate(axes)]
    with np.errstate(over="ignore", invalid="ignore"):
        msgspec.structs.replace(block, axes=local).fill(np.array(columns).T, replayed.T)
        replayed *= root
        replayed -= vectors
        accurate = np.einsum("ij,ij->i", replayed, replayed) <= REPLAY_ERROR**2
    if not accurate.all():
        raise _unstable(axes, degrees[int(accurate.argmin())] - 1)
    return block, labels


def _highest_degree(x: Floats, degree: int) -> int:
    """k distinct values carry polynomials up to degree k − 1."""
    return degree if len(np.unique(x[: 4 * degree])) > degree else min(degree, len(np.unique(x)) - 1)


def _arnoldi(
    units: list[Floats], root: Floats, candidates: list[tuple[Powers, Powers]]
) -> tuple[list[Powers], list[ArnoldiStep], Floats]:
    """The independent monomials, the step that makes each one's term, and √weight·term (terms × rows)."""
    vectors = np.empty((len(candidates) + 1, len(root)))
    vectors[0] = root
    position: dict[Powers, int] = {(): 0}
    degrees, steps = [0], []
    for powers, parent in candidates:
        if parent not in position:  # a multiple of a dependent monomial is dependent
            continue
        axis, count, degree = powers[-1][0], len(position), degrees[position[parent]] + 1
        vector = units[axis] * vectors[position[parent]]
        size = np.linalg.norm(vector)
        # ⟨t·q, r⟩ = ⟨q, t·r⟩ = 0 for r more than two degrees down; the second pass removes only rounding.
        first = bisect_left(degrees, degree - 2)
        overlaps = vectors[first:count] @ vector
        vector -= overlaps @ vectors[first:count]
        rounding = vectors[:count] @ vector
        vector -= rounding @ vectors[:count]
        norm = float(np.linalg.norm(vector))
        if norm > DEPENDENT * size:
            np.divide(vector, norm, out=vectors[count])
            steps.append(ArnoldiStep(axis, position[parent], 1 / norm, (overlaps + rounding[first:]).tolist()))
            position[powers] = count
            degrees.append(degree)
    return list(position)[1:], steps, vectors[1 : len(position)]


def _label(powers: Powers, axes: list[Axis]) -> Label:
    degrees = ",".join(str(power) for _, power in powers)
    return Label(f"Q{degrees}({', '.join(axes[axis].name for axis, _ in powers)})", source_of(powers, axes))


def _unstable(axes: list[Axis], degree: int) -> InputError:
    return InputError(
        f"Orthonormal polynomials of {', '.join(repr(axis.name) for axis in axes)} cannot be evaluated accurately "
        f"above degree {degree}: the values are too few or too unevenly spread. Lower the degree, or use Legendre."
    )
