"""Over-relaxed coordinate descent with momentum for the problem of `active_set`, a weight or a group at a time.

It wins where thousands of sparse columns are active. The intercept is not swept: it follows each step, which is the
same as centring the columns and leaves them sparse.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.kernels.active_set import Room
from shrinkwise.kernels.certificate import CORRELATED, HIGH, L1, L2, LOW, NORM, gap_of
from shrinkwise.kernels.compiling import by_type, helper, kernel, lean
from shrinkwise.kernels.hessians import Hessian, diagonal, entries, read
from shrinkwise.kernels.moves import move, moves, read_unsettled, reads, settle
from shrinkwise.kernels.rays import NoRays, stretch
from shrinkwise.kernels.vectors import WIDTH, ZERO, dot, fused, load, splat, store

MOST_RELAXATION = 1.2  # beside the momentum, a larger factor was measured to gain nothing
SWEEPS_AT_ONCE, SWEEPS_BEFORE_RAYS = 150.0, 3
STEP_REDUCTION = 0.02  # a Newton step is good enough at this share of its first gap
CRAWL = 0.93  # steps that shrink more slowly than this are taken in a random order from then on


class Singles(NamedTuple):
    starts: Indices  # empty
    values: Floats  # the curvature of each centred column; negative until needed
    rays: NoRays


class Groups(NamedTuple):
    starts: Indices  # (groups + 1,): the slots of a group are consecutive
    offsets: Indices  # where each slot's row of its group's eigenvectors lies in `vectors`, padded to whole registers
    vectors: Floats  # times the slot's metric
    values: Floats  # each group's eigenvalues; negative until needed
    rays: Any


class Trail(NamedTuple):
    strengths: Floats  # (2,): of the present weights, and of those `before`; NaN where unknown
    before: Floats


class Stop(NamedTuple):
    loss: float  # at least the present one
    enough: float  # a gap that is small enough,
    reduction: float  # as is this share of the first gap,
    settled: float  # or this gain from all the sweeps to come,
    settled_gap: float  # unless the gap is above this
    most_sweeps: float


class _State(NamedTuple):
    hessian: Hessian
    terms: Indices
    table: Floats
    w: Floats
    g_start: Floats  # less the image, less `coupling` times the intercept's step, this is the gradient
    image: Floats
    coupling: Floats  # H[intercept, j], or zeros where the intercept does not follow
    follow: Floats  # (2,): 1/H[intercept, intercept], and the intercept's step
    scratch: Floats  # (5, slots), padded
    entering: Floats  # (1,): about what the chosen units that are still at zero stand to gain


@lean
def _gradient(state: _State, slot: int) -> float:
    return (
        state.g_start[slot]
        - read_unsettled(state.hessian, state.terms[slot], state.image)
        - state.coupling[slot] * state.follow[1]
    )


@lean
def _set(state: _State, slot: int, value: float) -> None:
    step = value - state.w[slot]
    if step != 0:
        state.w[slot] = value
        move(state.hessian, state.terms[slot], step, state.image)
        state.follow[1] -= step * state.coupling[slot] * state.follow[0]


def _choose_singles(units: Singles, state: _State, strength: float, g: Floats, first: int, active: Indices) -> int:
    table, count = state.table, 0
    for slot in range(first, len(g)):
        if (state.w[slot] != 0 or abs(g[slot]) > strength * table[L1, slot]) and table[LOW, slot] < table[HIGH, slot]:
            if units.values[slot] < 0:
                whole = diagonal(state.hessian, state.terms[slot])
                units.values[slot] = max(whole - state.coupling[slot] ** 2 * state.follow[0], 1e-14 * whole, 1e-300)
            if state.w[slot] == 0:
                state.entering[0] += (abs(g[slot]) - strength * table[L1, slot]) ** 2 / units.values[slot]
            active[count] = slot
            count += 1
    return count


def _sweep_singles(units: Singles, state: _State, strength: float, relax: float, active: Indices, count: int) -> float:
    table, w, moved = state.table, state.w, 0.0
    for i in range(count):
        slot = np.uint64(active[i])
        l2 = strength * table[L2, slot]
        curvature = (units.values[slot] + l2) / relax
        aim = _gradient(state, slot) + (curvature - l2) * w[slot]
        value = math.copysign(max(abs(aim) - strength * table[L1, slot], 0.0), aim) / curvature
        value = min(max(value, table[LOW, slot]), table[HIGH, slot])
        moved += curvature * (value - w[slot]) ** 2
        _set(state, slot, value)
    return moved


@lean
def _metric(table: Floats, slot: int) -> float:
    """w = metric·u turns a group's penalty into ‖u‖."""
    return 0.0 if table[LOW, slot] == table[HIGH, slot] else 1 / (table[L1, slot] or table[NORM, slot])


@helper
def _diagonalize(units: Groups, state: _State, group: int) -> None:
    start, size = units.starts[group], units.starts[group + 1] - units.starts[group]
    block, image = np.empty((size, size)), np.empty(len(state.image))
    for i in range(size):
        entries(state.hessian, state.terms[start + i :], state.terms[start:], size, image, block[i])
        for j in range(size):
            centred = block[i, j] - state.coupling[start + i] * state.coupling[start + j] * state.follow[0]
            block[i, j] = centred * _metric(state.table, start + i) * _metric(state.table, start + j)
    values, vectors = np.linalg.eigh(block)
    usual = (state.table[NORM, start] * _metric(state.table, start)) ** 2  # the null model's, which cannot vanish
    for i in range(size):
        units.values[start + i] = max(values[i], 1e-13 * values[size - 1], 1e-13 * usual, 1e-300)
        for j in range(size):
            units.vectors[units.offsets[start + j] + i] = vectors[j, i] * _metric(state.table, start + j)


def _choose_groups(units: Groups, state: _State, strength: float, g: Floats, first: int, active: Indices) -> int:
    count = 0
    for group in range(first, len(units.starts) - 1):
        pressure, wanted = 0.0, False
        for slot in range(units.starts[group], units.starts[group + 1]):
            metric = _metric(state.table, slot)
            pressure += (g[slot] * metric) ** 2
            wanted |= state.w[slot] != 0 or (metric > 0 and state.table[L1, slot] == 0)
        if wanted or pressure > strength**2 * (1 + 1e-12):
            if units.values[units.starts[group]] < 0:
                _diagonalize(units, state, group)
            if not wanted:
                state.entering[0] += (math.sqrt(pressure) - strength) ** 2 / units.values[units.starts[group]]
            active[count] = group
            count += 1
    return count


@lean
def _group_norm(aim: Floats, stiffness: Floats, size: int, threshold: float, norm: float) -> float:
    """The h = ‖u‖ with Σ (aim/(stiffness·h + threshold))² = 1, by Newton's method on its nearly linear inverse root."""
    for _ in range(50):
        value = slope = 0.0
        for i in range(size):
            inverse = 1 / (stiffness[i] * norm + threshold)
            value += (aim[i] * inverse) ** 2
            slope += (aim[i] * inverse) ** 2 * stiffness[i] * inverse
        norm = max(norm + value * (math.sqrt(value) - 1) / slope, 0.0)
        if abs(value - 1) < 1e-5:
            break
    return norm


def _sweep_groups(units: Groups, state: _State, strength: float, relax: float, active: Indices, count: int) -> float:
    table, w, scratch, moved, slack = state.table, state.w, state.scratch, 0.0, 1 / relax
    by_slot, pulled, old, aim, stiffness = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for group in active[:count]:
        start, size = units.starts[group], units.starts[group + 1] - units.starts[group]
        threshold = pressure = norm = 0.0
        reads(state.hessian, state.terms[start:], size, state.image, by_slot)
        for j in range(size):
            slot = np.uint64(start + j)
            unit, threshold = table[L1, slot] or table[NORM, slot], strength if table[L1, slot] > 0 else threshold
            by_slot[j] = state.g_start[slot] - by_slot[j] - state.coupling[slot] * state.follow[1]
            pulled[j] = w[slot] * unit * unit
        # The gradient and the weights, along the eigenvectors.
        for i in range(0, size, WIDTH):
            slope = weight = splat(0.0)
            for j in range(size):
                row = load(units.vectors, units.offsets[start + j] + i, WIDTH)
                slope, weight = fused(row, splat(by_slot[j]), slope), fused(row, splat(pulled[j]), weight)
            store(aim, i, WIDTH, slope)
            store(old, i, WIDTH, weight)
        for i in range(size):
            stiffness[i] = units.values[start + i] * slack
            aim[i] += stiffness[i] * old[i]
            pressure, norm = pressure + aim[i] ** 2, norm + old[i] ** 2
        inside = pressure <= threshold**2
        if inside and not norm:
            continue
        norm = _group_norm(aim, stiffness, size, threshold, math.sqrt(norm)) if threshold and not inside else 1.0
        for i in range(size):
            aim[i] = 0.0 if inside else aim[i] * norm / (stiffness[i] * norm + threshold)
            moved += stiffness[i] * (aim[i] - old[i]) ** 2
        for j in range(size):
            slot, value = np.uint64(start + j), dot(units.vectors, units.offsets[start + j], aim, ZERO, size)
            by_slot[j], w[slot] = value - w[slot], value
            state.follow[1] -= by_slot[j] * state.coupling[slot] * state.follow[0]
        moves(state.hessian, state.terms[start:], by_slot, size, state.image)
    return moved


_choose = by_type(allocates=True, Singles=_choose_singles, Groups=_choose_groups)
_sweep = by_type(Singles=_sweep_singles, Groups=_sweep_groups)


@lean
def _extrapolate(state: _State, first: int, trail: Trail, strength: float) -> None:
    """Start from the line through the last two solutions, but take no weight across zero."""
    (last, before), steps, count = trail.strengths, state.scratch[0], ZERO
    ratio = (strength - last) / (last - before) if before > last > strength else 0.0
    for slot in range(first, len(state.w)):
        w = state.w[slot]
        guess = w + ratio * (w - trail.before[slot])
        guess = min(max(guess if guess * w > 0 else 0.0, state.table[LOW, slot]), state.table[HIGH, slot])
        trail.before[slot], state.w[slot], steps[slot] = w, guess, guess - w
        state.follow[1] -= steps[slot] * state.coupling[slot] * state.follow[0]
        # Neighbours move together, since that costs one pass over the image.
        count += guess != w
        if count and (guess == w or count == WIDTH or slot == len(state.w) - 1):
            start = slot + (guess != w) - count
            moves(state.hessian, state.terms[start:], steps[start:], count, state.image)
            count = ZERO


@lean
def _coast(state: _State, earlier: Floats, momentum: float) -> None:
    """Go on by this share of the way from the `earlier` weights, image and intercept's step, which become these."""
    at = 0
    for values in (state.w, state.image, state.follow[1:2]):
        past = earlier[at:]
        for i in range(len(values)):
            values[i], past[i] = values[i] + momentum * (values[i] - past[i]), values[i]
        at += len(values)


@kernel
def descend(
    units: Any,
    hessian: Hessian,
    terms: Indices,
    table: Floats,
    strengths: Floats,
    w: Floats,
    g: Floats,
    follows: bool,
    stop: Stop,
    is_shuffled: Mask,
    trail: Trail,
    earlier: Floats,
    room: Room,
    out: Floats,
    decrements: Floats,
) -> int:
    """Solve for each strength in turn. Returns how many were solved within `stop.most_sweeps` each.

    `follows` says that slot 0 is a free intercept. `is_shuffled` (1,) carries from call to call whether the order is
    random. `earlier` is scratch for `_coast`. `room` has eight padded rows of reals.
    """
    loss, enough, reduction, settled, settled_gap, most_sweeps = stop
    d, first = len(terms), np.int64(follows)
    reals, follow, active, image = room.reals, room.reals[2], room.wholes[0], room.image
    state = _State(hessian, terms, table, w, reals[0], image, reals[1], follow, reals[3:], follow[2:])
    intercept, product = w[0], reals[3]
    follow[0] = follow[1] = 0
    if follows:
        entries(hessian, terms, terms, d, image, state.coupling)
        follow[0] = 1 / max(state.coupling[0], 1e-300)
        follow[1] = g[0] * follow[0]
    for slot in range(d):
        state.g_start[slot], state.coupling[slot] = g[slot], state.coupling[slot] if follows else 0.0
    for i in range(len(image)):
        image[i] = 0
    is_guessed = trail.strengths[1] > 0
    for k in range(len(strengths)):
        if trail.strengths[0] != strengths[k]:
            _extrapolate(state, first, trail, strengths[k])
            trail.strengths[0], trail.strengths[1] = strengths[k], trail.strengths[0]
        sweeps, target, to_come, last_gap = 0, -1.0, np.inf, np.inf
        while True:
            w[0] = intercept + follow[1] if follows else w[0]
            has_moved = k > 0 or sweeps > 0 or is_guessed  # the image starts at zero
            settle(hessian, image)
            read(hessian, terms, d if has_moved else 0, image, product)
            decrements[k] = 0
            for slot in range(d):
                g[slot] = state.g_start[slot] - (product[slot] if has_moved else 0.0) - state.coupling[slot] * follow[1]
                slack = table[HIGH, slot] - w[slot] if g[slot] > 0 else w[slot] - table[LOW, slot]
                if strengths[k] * (table[L1, slot] + table[L2, slot]) == 0 and slack > 0:
                    decrements[k] += (g[slot] / table[NORM, slot]) ** 2
                out[k, slot] = w[slot]
            gap = gap_of(table, units.starts, strengths[k], w, g, loss, loss, math.sqrt(loss))
            gap += CORRELATED * decrements[k]
            target = max(enough, reduction * gap) if target < 0 else target
            if not gap > target:  # also where it has overflowed
                break
            if sweeps >= most_sweeps:
                return k
            state.entering[0] = 0
            count = _choose(units, state, strengths[k], g, first, active)
            if to_come + state.entering[0] < settled and gap < settled_gap:
                break
            settled_now, to_come = settled if to_come + state.entering[0] >= settled else settled / 10, np.inf
            # The gap is linear in the steps. The first round stops early, to let the stragglers in.
            moved = _sweep(units, state, strengths[k], 1.0, active, count)
            goal = moved * max(target / gap, 1e-2 if sweeps == 0 else 1e-5) ** 2
            # A few sweeps and the rays make a round, for as long as such rounds gain much.
            fewest = sweeps + SWEEPS_BEFORE_RAYS if len(units.rays.groups) else 0
            goal, last_gap = np.inf if fewest and gap < last_gap / 2 else goal, gap
            began, halfway, streak = sweeps, moved, 0  # of sweeps that each moved less than the one before
            sweeps += 1
            while (moved > goal or sweeps < fewest) and sweeps < most_sweeps and not to_come < settled_now:
                if is_shuffled[0]:
                    _shuffle(active, count, sweeps)
                if sweeps > began + 1:
                    _coast(state, earlier, max(streak - 1, 0) / (streak + 4))
                relax = 1 + (MOST_RELAXATION - 1) * min((sweeps - began) / 4, 1.0)
                before, moved = moved, _sweep(units, state, strengths[k], relax, active, count)
                to_come = moved * moved / (before - moved) if moved < before else np.inf  # a geometric series
                streak, sweeps = streak + 1 if moved < before else 0, sweeps + 1
                halfway = moved if sweeps - began == 8 else halfway
                is_shuffled[0] |= sweeps - began == 16 and moved > halfway * CRAWL**16
            if len(units.rays.groups):
                stretch(units.rays, units.starts, state, strengths[k], target / 2, active)
    return len(strengths)


@lean
def _shuffle(active: Indices, count: int, seed: int) -> None:
    """On columns that share a few factors, a fixed order can be slower than a random one by the square of the count."""
    state = np.uint64(seed)
    for i in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        active[i], active[other] = active[other], active[i]
