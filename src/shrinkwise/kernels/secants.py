"""The step of limited-memory BFGS on  loss + ½·strength·Σ l2·w².

The secants hold only the loss's part of each change in the gradient, so they stay true when the strength changes.
"""

from typing import NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.compiling import kernel, lean


class Secants(NamedTuple):
    pairs: Floats  # (2, room, slots): steps and falls of g, in a ring. After the newest stand the last w and g
    seen: Indices  # (1,): how many points
    sums: Floats  # (3, room): step·fall, step·l2·step, and scratch


class Diagonal(NamedTuple):
    """A Hessian in which the columns, once centred, are uncorrelated. Slot j·outputs + c has intercept c."""

    means: Floats  # zero for the intercepts
    curvatures: Floats  # infinite for a slot that cannot move
    trace: float  # over the intercepts
    outputs: int


@lean
def _precondition(diagonal: Diagonal, inverses: Floats, x: Floats, shifts: Floats) -> None:
    """Solve for x in place. `shifts` is scratch."""
    means, outputs = diagonal.means, diagonal.outputs
    if outputs == 1:
        lack, shift = x[0], 0.0
        for slot in range(len(x)):
            x[slot] = (x[slot] - means[slot] * lack) * inverses[slot]
            shift += means[slot] * x[slot]
        x[0] -= shift
        return
    for c in range(outputs):
        shifts[c] = 0
    for start in range(len(x) - outputs, -1, -outputs):
        part, mean, inverse, total = x[start:], means[start:], inverses[start:], 0.0
        for c in range(outputs):
            part[c] = (part[c] - mean[c] * x[c]) * inverse[c] - (shifts[c] if start == 0 else 0.0)
            total += part[c]
        # Adding the same to each class changes only the penalty, which is least where they sum to zero.
        for c in range(outputs):
            shifts[c] += mean[c] * part[c]
            part[c] -= total / outputs


@lean
def _inverse_form(diagonal: Diagonal, inverses: Floats, x: Floats) -> float:
    """x times the solution for x."""
    total, outputs = 0.0, diagonal.outputs
    if outputs == 1:
        for slot in range(len(x)):
            total += (x[slot] - diagonal.means[slot] * x[0]) ** 2 * inverses[slot]
        return total
    for c in range(outputs):
        for column in range(len(x) // outputs):
            at = np.uint64(column * outputs + c)
            total += (x[at] - diagonal.means[at] * x[c]) ** 2 * inverses[at]
    return total


@lean
def _remember(secants: Secants, curvatures: Floats, l2: Floats, w: Floats, g: Floats) -> None:
    (steps, falls), sums, room = secants.pairs, secants.sums, secants.pairs.shape[1]
    at = secants.seen[0] % room
    step, fall, curved, held, usual = steps[at - 1], falls[at - 1], 0.0, 0.0, 0.0
    for slot in range(len(w) if secants.seen[0] else 0):
        step[slot], fall[slot] = w[slot] - step[slot], fall[slot] - g[slot]
        curved, held = curved + step[slot] * fall[slot], held + step[slot] ** 2 * l2[slot]
        usual += step[slot] ** 2 * min(curvatures[slot], 1e300)
    # Along a flat direction, such as the same change to every class's intercept, the fall is only rounding.
    sums[0, at - 1], sums[1, at - 1] = curved if curved > 1e-12 * usual else 0.0, held
    for slot in range(len(w)):
        steps[at, slot], falls[at, slot] = w[slot], g[slot]
    secants.seen[0] += 1


@kernel
def quasi_newton_step(
    secants: Secants,
    diagonal: Diagonal,
    scale: float,
    l2: Floats,
    strength: float,
    w: Floats,
    g: Floats,
    scratch: Floats,
    out: Floats,
) -> float:
    """Remember `w` and `g`, write the step from there, and return its decrement. The diagonal counts `scale` times.

    `scratch` is (2, slots + outputs).
    """
    _remember(secants, diagonal.curvatures, l2, w, g)
    (steps, falls), sums, room, d = secants.pairs, secants.sums, secants.pairs.shape[1], len(w)
    newest, kept, inverses, probe = secants.seen[0] - 2, min(secants.seen[0], room) - 1, scratch[0], scratch[1][:d]
    for slot in range(d):
        inverses[slot] = 1 / (scale * diagonal.curvatures[slot] + strength * l2[slot])
        out[slot] = g[slot] - strength * l2[slot] * w[slot]
    size = 0.0
    for age in range(kept):
        at = (newest - age) % room
        step, fall, curved, along = steps[at], falls[at], sums[0, at] + strength * sums[1, at], 0.0
        if sums[0, at] > 0:  # else rounding has spoilt it
            for slot in range(d):
                along += step[slot] * out[slot]
            sums[2, at] = share = along / curved
            for slot in range(d):
                probe[slot] = fall[slot] + strength * l2[slot] * step[slot]
                out[slot] -= share * probe[slot]
            size = size or _inverse_form(diagonal, inverses, probe) / curved
    for slot in range(d if size > 0 else 0):
        inverses[slot] /= size
    _precondition(diagonal, inverses, out, inverses[d:])
    for age in range(kept - 1, -1, -1):
        at = (newest - age) % room
        step, fall, curved, along = steps[at], falls[at], sums[0, at] + strength * sums[1, at], 0.0
        if sums[0, at] > 0:
            for slot in range(d):
                along += (fall[slot] + strength * l2[slot] * step[slot]) * out[slot]
            share = sums[2, at] - along / curved
            for slot in range(d):
                out[slot] += share * step[slot]
    decrement = 0.0
    for slot in range(d):
        decrement += out[slot] * (g[slot] - strength * l2[slot] * w[slot])
    return abs(decrement) / 2
