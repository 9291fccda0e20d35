"""Exact minimization of a quadratic with a separable penalty, by an active set whose Cholesky factor is kept.

    minimize  ½δᵀHδ − gᵀδ + strength·Σ (l1ⱼ|wⱼ| + ½·l2ⱼwⱼ²)   over  low ≤ w + δ ≤ high

A weight either rests at a corner (0, low or high) or is active, on a piece where its penalty is smooth. A Newton step
on the active weights stops where one of them reaches a corner; when a step is completed, the resting weights that the
gradient pushes hardest become active. Each round lowers the objective, so no set comes back.

All vectors run over the candidate `terms`, and positions in them are called slots.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.certificate import HIGH, L1, L2, LOW, NORM, rounding
from shrinkwise.kernels.cholesky import backward, complete_row, delete_row, forward, row_start
from shrinkwise.kernels.compiling import kernel, lean
from shrinkwise.kernels.hessians import Hessian, entries, image_of, read
from shrinkwise.kernels.vectors import ZERO, dot

DEPENDENT = 1e-10  # a column with less than this share of itself outside the active ones' span

LEFT_OF_TOL = 1e-10  # refinement stops at a decrement of this share of the allowed gap


class Factor(NamedTuple):
    packed: Floats
    slots: Indices  # of the active weights, in the factor's order
    size: Indices  # (1,)
    strength: Floats  # (1,): the factor is of H + strength·diag(l2)


class Room(NamedTuple):
    reals: Floats
    wholes: Indices
    image: Floats

    @staticmethod
    def of(slots: int, image_length: int) -> "Room":
        return Room(np.empty((6, slots + 1)), np.empty((3, slots + 1), np.int64), np.empty(image_length))


class _Scratch(NamedTuple):
    terms: Indices  # of the active weights
    sides: Floats  # the sign of each active weight's piece
    solved: Floats  # L⁻¹·(what the gradient lacks of optimality)
    step: Floats
    synced: Floats  # the weights that the gradient belongs to
    is_active: Indices
    chosen: Indices
    values: Floats
    other: Floats
    image: Floats


@lean
def _append(
    hessian: Hessian, terms: Indices, table: Floats, factor: Factor, work: _Scratch, slot: int, side: float
) -> float:
    size = factor.size[0]
    factor.slots[size], work.terms[size], work.sides[size], work.is_active[slot] = slot, terms[slot], side, 1
    entries(hessian, work.terms[size:], work.terms, size + 1, work.image, factor.packed[row_start(size) :])
    factor.packed[row_start(size) + size] += factor.strength[0] * table[L2, slot]
    factor.size[0] = size + 1
    return complete_row(factor.packed, size)


@lean
def _remove(factor: Factor, work: _Scratch, position: int) -> None:
    size = factor.size[0]
    work.is_active[factor.slots[position]] = 0
    delete_row(factor.packed, size, position, work.solved, work.values, work.other)
    for i in range(position, size - 1):
        factor.slots[i], work.terms[i], work.sides[i] = factor.slots[i + 1], work.terms[i + 1], work.sides[i + 1]
        work.step[i] = work.step[i + 1]
    factor.size[0] = size - 1


@lean
def _match_factor(hessian: Hessian, terms: Indices, table: Floats, factor: Factor, work: _Scratch, w: Floats) -> bool:
    """Make the active set that of the weights off their corners. False if the factor has no room."""
    for slot in range(len(w)):
        work.is_active[slot] = 0
    for position in range(factor.size[0]):
        slot = factor.slots[position]
        work.terms[position], work.sides[position], work.is_active[slot] = terms[slot], math.copysign(1.0, w[slot]), 1
    for position in range(factor.size[0] - 1, -1, -1):
        slot = factor.slots[position]
        if w[slot] == 0 or not table[LOW, slot] < w[slot] < table[HIGH, slot]:
            _remove(factor, work, position)
    for slot in range(len(w)):
        if w[slot] != 0 and not work.is_active[slot] and table[LOW, slot] < w[slot] < table[HIGH, slot]:
            if factor.size[0] == len(factor.slots):
                return False
            _append(hessian, terms, table, factor, work, slot, math.copysign(1.0, w[slot]))
    return True


@lean
def _lack(
    table: Floats, strength: float, factor: Factor, work: _Scratch, w: Floats, g: Floats, start: int, noise: float
) -> bool:
    """Write the optimality residuals of the active weights from `start` on. True if any exceeds rounding."""
    matters = False
    for position in range(start, factor.size[0]):
        slot = np.uint64(factor.slots[position])
        lack = g[slot] - strength * (table[L1, slot] * work.sides[position] + table[L2, slot] * w[slot])
        work.solved[position] = lack
        matters |= abs(lack) > noise * table[NORM, slot]
    return matters


@lean
def _corner(table: Floats, strength: float, slot: int, side: float, step: float) -> float:
    """Where a weight's piece ends in the direction of `step`."""
    end = table[HIGH, slot] if step > 0 else table[LOW, slot]
    return 0.0 if step * side < 0 and end * side < 0 and strength * table[L1, slot] > 0 else end


@lean
def _newton(table: Floats, strength: float, factor: Factor, work: _Scratch, w: Floats) -> None:
    """Step to the optimum of the active set, which sheds each weight that reaches a corner on the way."""
    while True:
        size = factor.size[0]
        for position in range(size):
            work.step[position] = work.solved[position]
        backward(factor.packed, size, work.step, ZERO)
        share, blocking = 1.0, -1
        for position in range(size):
            slot, step = factor.slots[position], work.step[position]
            room = abs(_corner(table, strength, slot, work.sides[position], step) - w[slot])
            if room < share * abs(step):
                share, blocking = room / abs(step), position
        for position in range(size):
            w[np.uint64(factor.slots[position])] += share * work.step[position]
            work.solved[position] *= 1 - share
        if blocking < 0:
            return
        for position in range(size - 1, -1, -1):
            slot, step = factor.slots[position], work.step[position]
            corner = _corner(table, strength, slot, work.sides[position], step)
            if position == blocking or (corner - w[slot]) * step <= 0 < abs(step):
                w[slot] = corner
                _remove(factor, work, position)


@lean
def _sync_gradient(hessian: Hessian, terms: Indices, work: _Scratch, w: Floats, g: Floats) -> None:
    count = ZERO
    for slot in range(len(w)):
        change = w[slot] - work.synced[slot]
        work.chosen[count], work.values[count], work.synced[slot] = terms[slot], change, w[slot]
        count += change != 0
    image_of(hessian, work.chosen, work.values, count, work.image)
    read(hessian, terms, len(terms), work.image, work.values)
    for slot in range(len(w)):
        g[slot] -= work.values[slot]


@lean
def _violators(table: Floats, strength: float, work: _Scratch, w: Floats, g: Floats, noise: float) -> int:
    """List the resting weights that want to move in `chosen`, with their signed push per unit of norm in `step`."""
    count = 0
    for slot in range(len(w)):
        l1 = strength * table[L1, slot]
        if work.is_active[slot] or (abs(g[slot]) <= l1 and w[slot] == 0):
            continue
        push = g[slot] - strength * table[L2, slot] * w[slot]
        up, down = push - (l1 if w[slot] >= 0 else -l1), push - (l1 if w[slot] > 0 else -l1)
        push = (
            up if up > 0 and w[slot] < table[HIGH, slot] else down if down < 0 and w[slot] > table[LOW, slot] else 0.0
        )
        if abs(push) > noise * table[NORM, slot] + 1e-12 * l1:
            work.chosen[count], work.step[count] = slot, push / table[NORM, slot]
            count += 1
    return count


@lean
def _admit(
    hessian: Hessian, terms: Indices, table: Floats, factor: Factor, work: _Scratch, w: Floats, count: int
) -> None:
    """Activate the worst violators. A dependent column enters only alone, at the optimum of the others."""
    before = factor.size[0]
    for _ in range(min(count, 4 + before // 4, len(factor.slots) - before)):
        best = 0
        for i in range(count):
            if abs(work.step[i]) > abs(work.step[best]):
                best = i
        slot, push = work.chosen[best], work.step[best]
        work.step[best] = 0
        if _append(hessian, terms, table, factor, work, slot, math.copysign(1.0, w[slot] or push)) < DEPENDENT:
            if factor.size[0] == before + 1:
                return
            factor.size[0] -= 1
            work.is_active[slot] = 0


@lean
def _minimize(
    hessian: Hessian,
    terms: Indices,
    table: Floats,
    strength: float,
    factor: Factor,
    work: _Scratch,
    w: Floats,
    g: Floats,
    y_norm: float,
    enough: float,
) -> float:
    """Returns the Newton decrement that is left, or −1 if the factor has no room."""
    refinements = 0
    unsolved, start = _lack(table, strength, factor, work, w, g, ZERO, 0.0), ZERO
    for _ in range(200 + 10 * len(factor.slots)):
        if unsolved:
            forward(factor.packed, start, factor.size[0], work.solved, ZERO)
            _newton(table, strength, factor, work, w)
            _sync_gradient(hessian, terms, work, w, g)
        noise = rounding(table, w, y_norm)
        count, size = _violators(table, strength, work, w, g, noise), factor.size[0]
        unsolved, start = _lack(table, strength, factor, work, w, g, ZERO, noise), ZERO
        decrement = 0.0
        if unsolved:
            # Rounding, or a factor from another strength, has left the active set short of its optimum.
            forward(factor.packed, ZERO, size, work.solved, ZERO)
            decrement, start = dot(work.solved, ZERO, work.solved, ZERO, size) / 2, size
            refinements += 1
        if not count:
            if decrement <= enough or refinements > 60:
                return decrement
            continue
        if size == len(factor.slots):
            return -1.0
        if not unsolved:
            for position in range(size):
                work.solved[position] = 0
        _admit(hessian, terms, table, factor, work, w, count)
        unsolved, start = _lack(table, strength, factor, work, w, g, size, 0.0), size
    return np.inf


@kernel
def follow(
    hessian: Hessian,
    terms: Indices,
    table: Floats,
    strengths: Floats,
    factor: Factor,
    room: Room,
    w: Floats,
    g: Floats,
    y_norm: float,
    enough: float,
    out: Floats,
    decrements: Floats,
) -> int:
    """Solve for each strength in turn, moving `w` and its gradient `g`. Returns how many there was room to solve."""
    d, reals, wholes, image = len(terms), room.reals, room.wholes, room.image
    work = _Scratch(wholes[0], reals[0], reals[1], reals[2], reals[3], wholes[1], wholes[2], reals[4], reals[5], image)
    has_l2 = False
    for slot in range(d):
        work.synced[slot], work.solved[slot] = w[slot], 0
        has_l2 |= table[L2, slot] > 0
    for k in range(len(strengths)):
        # A factor from a somewhat larger strength still gives steps that converge, each far cheaper than a new one.
        size, made_for = factor.size[0], factor.strength[0]
        if size == 0 or (has_l2 and not made_for >= strengths[k] >= made_for * (1 - min(size / 2000, 0.2))):
            factor.size[0], factor.strength[0] = 0, strengths[k]
        if (k == 0 or factor.size[0] == 0 or strengths[k - 1] == 0) and not _match_factor(
            hessian, terms, table, factor, work, w
        ):
            return k
        decrements[k] = _minimize(hessian, terms, table, strengths[k], factor, work, w, g, y_norm, enough)
        if decrements[k] < 0:
            return k
        for slot in range(d):
            out[k, slot] = w[slot]
    return len(strengths)


@kernel
def newton_decrement(table: Floats, strength: float, w: Floats, g: Floats, moved: Floats, moved_g: Floats) -> float:
    """½δᵀ(H + strength·l2)δ for the step δ to `moved`, where the model's gradient is `moved_g`."""
    curved = 0.0
    for slot in range(len(w)):
        step = moved[slot] - w[slot]
        curved += step * (g[slot] - moved_g[slot] + strength * table[L2, slot] * step)
    return abs(curved) / 2
