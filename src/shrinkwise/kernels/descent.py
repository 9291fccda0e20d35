"""Over-relaxed coordinate descent for the problem of `active_set`, one weight or one group at a time.

It wins where thousands of sparse columns are active. The intercept is not swept: it follows each step, which is the
same as centring the columns and leaves them sparse.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.certificate import HIGH, L1, L2, LOW, NORM, gap_of
from shrinkwise.kernels.compiling import by_type, helper, inlined, kernel, lean
from shrinkwise.kernels.hessians import Hessian, diagonal, entries, image_length, move, read, read_one

# Young's formula overshoots on columns in no particular order: past this factor the sweeps were measured to slow down.
MOST_RELAXATION = 1.4
CRAWL = 0.93  # steps that shrink more slowly than this are taken in a random order from then on


class Singles(NamedTuple):
    starts: Indices  # empty


class Groups(NamedTuple):
    starts: Indices  # (groups + 1,): the slots of a group are consecutive
    offsets: Indices  # where each group's size × size eigenvectors lie in `vectors`
    vectors: Floats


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
    curvature: Floats  # of each centred column, or each group's eigenvalues; negative until needed
    scratch: Floats  # (3, slots)
    entering: Floats  # (1,): about what the chosen units that are still at zero stand to gain


@inlined
def _gradient(state: _State, slot: int) -> float:
    return (
        state.g_start[slot]
        - read_one(state.hessian, state.terms[slot], state.image)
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
            if state.curvature[slot] < 0:
                whole = diagonal(state.hessian, state.terms[slot])
                state.curvature[slot] = max(whole - state.coupling[slot] ** 2 * state.follow[0], 1e-14 * whole, 1e-300)
            if state.w[slot] == 0:
                state.entering[0] += (abs(g[slot]) - strength * table[L1, slot]) ** 2 / state.curvature[slot]
            active[count] = slot
            count += 1
    return count


def _sweep_singles(units: Singles, state: _State, strength: float, relax: float, active: Indices, count: int) -> float:
    table, w, moved = state.table, state.w, 0.0
    for i in range(count):
        slot = np.uint64(active[i])
        l2 = strength * table[L2, slot]
        curvature = (state.curvature[slot] + l2) / relax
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
        state.curvature[start + i] = max(values[i], 1e-13 * values[size - 1], 1e-13 * usual, 1e-300)
        for j in range(size):
            units.vectors[units.offsets[group] + i * size + j] = vectors[j, i]


def _choose_groups(units: Groups, state: _State, strength: float, g: Floats, first: int, active: Indices) -> int:
    count = 0
    for group in range(first, len(units.starts) - 1):
        pressure, wanted = 0.0, False
        for slot in range(units.starts[group], units.starts[group + 1]):
            metric = _metric(state.table, slot)
            pressure += (g[slot] * metric) ** 2
            wanted |= state.w[slot] != 0 or (metric > 0 and state.table[L1, slot] == 0)
        if wanted or pressure > strength**2 * (1 + 1e-12):
            if state.curvature[units.starts[group]] < 0:
                _diagonalize(units, state, group)
            if not wanted:
                state.entering[0] += (math.sqrt(pressure) - strength) ** 2 / state.curvature[units.starts[group]]
            active[count] = group
            count += 1
    return count


@lean
def _group_norm(aim: Floats, curvature: Floats, size: int, relax: float, threshold: float, norm: float) -> float:
    """The h = ‖u‖ with Σ (aim/(curvature·h + threshold))² = 1, by Newton's method on its nearly linear inverse root."""
    for _ in range(50):
        value = slope = 0.0
        for i in range(size):
            inverse = 1 / (curvature[i] / relax * norm + threshold)
            value += (aim[i] * inverse) ** 2
            slope += (aim[i] * inverse) ** 2 * curvature[i] / relax * inverse
        norm = max(norm + value * (math.sqrt(value) - 1) / slope, 0.0)
        if abs(value - 1) < 1e-8:
            break
    return norm


def _sweep_groups(units: Groups, state: _State, strength: float, relax: float, active: Indices, count: int) -> float:
    table, w, moved = state.table, state.w, 0.0
    gradient, old, aim = state.scratch[0], state.scratch[1], state.scratch[2]
    for group in active[:count]:
        start, size = units.starts[group], units.starts[group + 1] - units.starts[group]
        vectors, curvature = units.vectors[units.offsets[group] :], state.curvature[start:]
        threshold = pressure = norm = 0.0
        for i in range(size):
            old[i] = aim[i] = 0
        read(state.hessian, state.terms[start:], size, state.image, gradient)
        for j in range(size):
            slot, metric = start + j, _metric(table, start + j)
            threshold = strength if table[L1, slot] > 0 else threshold
            slope = (state.g_start[slot] - gradient[j] - state.coupling[slot] * state.follow[1]) * metric
            weight = w[slot] / metric if metric else 0.0
            for i in range(size):
                old[i] += vectors[i * size + j] * weight
                aim[i] += vectors[i * size + j] * slope
        for i in range(size):
            aim[i] += curvature[i] / relax * old[i]
            pressure, norm = pressure + aim[i] ** 2, norm + old[i] ** 2
        inside = pressure <= threshold**2
        norm = _group_norm(aim, curvature, size, relax, threshold, math.sqrt(norm)) if threshold and not inside else 1.0
        for i in range(size):
            aim[i] = 0.0 if inside else aim[i] * norm / (curvature[i] / relax * norm + threshold)
            moved += curvature[i] / relax * (aim[i] - old[i]) ** 2
        for j in range(size):
            value = 0.0
            for i in range(size):
                value += vectors[i * size + j] * aim[i]
            _set(state, start + j, value * _metric(table, start + j))
    return moved


_choose = by_type(allocates=True, Singles=_choose_singles, Groups=_choose_groups)
_sweep = by_type(Singles=_sweep_singles, Groups=_sweep_groups)


@inlined
def _extrapolate(state: _State, first: int, before: Floats, ratio: float) -> None:
    """Start from the line through the last two solutions, but take no weight across zero."""
    for slot in range(first, len(before)):
        guess = state.w[slot] + ratio * (state.w[slot] - before[slot])
        guess = guess if guess * state.w[slot] > 0 else 0.0
        _set(state, slot, min(max(guess, state.table[LOW, slot]), state.table[HIGH, slot]))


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
    pace: Floats,
    out: Floats,
    decrements: Floats,
) -> int:
    """Solve for each strength in turn. Returns how many were solved within `stop.most_sweeps` each.

    `follows` says that slot 0 is a free intercept. `pace` carries from call to call the over-relaxation factor, and
    whether the order is random.
    """
    loss, enough, reduction, settled, settled_gap, most_sweeps = stop
    d, first = len(terms), np.int64(follows)
    reals, follow, active = np.zeros((4, d)), np.zeros(2), np.empty(d, np.int64)
    image, scratch = np.zeros(image_length(hessian)), np.empty((3, d))
    state = _State(hessian, terms, table, w, reals[0], image, reals[1], follow, reals[2], scratch, np.zeros(1))
    intercept, product = w[0], reals[3]
    if follows:
        entries(hessian, terms, terms, d, np.empty(len(image)), state.coupling)
        follow[0] = 1 / max(state.coupling[0], 1e-300)
        follow[1] = g[0] * follow[0]
    for slot in range(d):
        state.g_start[slot], state.curvature[slot] = g[slot], -1
    for k in range(len(strengths)):
        if k > 1 and strengths[k - 2] > strengths[k - 1]:
            _extrapolate(
                state, first, out[k - 2], (strengths[k] - strengths[k - 1]) / (strengths[k - 1] - strengths[k - 2])
            )
        sweeps, target, to_come = 0, -1.0, np.inf
        while True:
            w[0] = intercept + follow[1] if follows else w[0]
            read(hessian, terms, d if k or sweeps else 0, image, product)  # the image starts at zero
            decrements[k] = 0
            for slot in range(d):
                g[slot] = state.g_start[slot] - product[slot] - state.coupling[slot] * follow[1]
                room = table[HIGH, slot] - w[slot] if g[slot] > 0 else w[slot] - table[LOW, slot]
                if strengths[k] * (table[L1, slot] + table[L2, slot]) == 0 and room > 0:
                    decrements[k] += (g[slot] / table[NORM, slot]) ** 2
                out[k, slot] = w[slot]
            # One coordinate's decrement understates that of correlated ones, hence the factor.
            gap = gap_of(table, units.starts, strengths[k], w, g, loss, loss, math.sqrt(loss)) + 1e6 * decrements[k]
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
            moved = _sweep(units, state, strengths[k], pace[0], active, count)
            goal = moved * max(target / gap, 1e-2 if sweeps == 0 else 1e-5) ** 2
            began, early, halfway = sweeps, moved, moved
            sweeps += 1
            while moved > goal and sweeps < most_sweeps and not to_come < settled_now:
                if pace[1]:
                    _shuffle(active, count, sweeps)
                before, moved = moved, _sweep(units, state, strengths[k], pace[0], active, count)
                to_come = moved * moved / (before - moved) if moved < before else np.inf  # a geometric series
                sweeps += 1
                if sweeps - began == 8:
                    pace[0] = _better_relaxation(pace[0], (moved / early) ** (1 / 14))
                    halfway = moved
                if sweeps - began == 16 and moved > halfway * CRAWL**16:
                    pace[1] = 1
    return len(strengths)


@inlined
def _shuffle(active: Indices, count: int, seed: int) -> None:
    """On columns that share a few factors, a fixed order can be slower than a random one by the square of the count."""
    state = np.uint64(seed)
    for i in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        active[i], active[other] = active[other], active[i]


@inlined
def _better_relaxation(relax: float, rate: float) -> float:
    """Young's formula for the best factor, from the rate at which steps shrank under this one."""
    if not relax - 1 < rate < 1:
        return relax
    jacobi = (rate + relax - 1) ** 2 / (relax**2 * rate)
    return min(max((relax + 2 / (1 + math.sqrt(max(1 - jacobi, 0.0)))) / 2, relax), MOST_RELAXATION)
