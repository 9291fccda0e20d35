"""Depth-first branch and bound over subsets of columns.

A node has f fixed columns F and m free ones V. It picks a free column, searches the subsets with it, and goes on
without it. Two square-root forms are carried, so that the condition number is never squared:

- the primal rows are the free columns with F projected out. They give the rss of F plus any one column.
- the dual rows wᵢ are the rows of R⁻¹ with the dropped ones projected out. Dropping i adds (wᵢᵀz)²/‖wᵢ‖² to the rss of
  F ∪ V. Where R is singular, i also has a row of a null-space basis, and costs nothing to drop unless that is zero.

A task is a node written as one row: per column +∞ if fixed, −∞ if dropped, else a lower bound on the rss of the node's
subsets without it; and last, a lower bound on the rss of them all.
"""

import numpy as np

from shrinkwise.arrays import Floats, Indices, Mask
from shrinkwise.kernels.compiling import kernel, lean
from shrinkwise.kernels.vectors import WIDTH, ZERO, dot, dots, fused, load, splat, store, total

# Unit columns are dependent if a combination of them, with largest coefficient 1, is this short. So a column's residual
# is held against a `noise` that grows with its coefficients on the fixed columns, as its rounding does.
DEPENDENT = 1e-11
# A smaller pivot in the null space would magnify rounding by more than the bounds allow for.
NULL_PIVOT = 1e-3
# Covers the rounding of a screen that works on inner products.
MARGIN = 1e-13
# A column is ranked by the cost of dropping it plus this share of the gain from adding it.
GAIN_SHARE = 0.1


@lean
def _project(
    source: Floats, out: Floats, count: int, pivot: Floats, against: Floats, sums: Floats, given: bool
) -> None:
    """outᵢ = sourceᵢ − tᵢ·pivot. `sums` takes ‖outᵢ‖², outᵢᵀagainst and tᵢ, which unless given is sourceᵢᵀpivot."""
    width = source.shape[1]
    for i in range(count):
        sums[2, i] = sums[2, i] if given else dot(source, i * width, pivot, ZERO, width)
    for i in range(count):
        factor, square, product = splat(-sums[2, i]), splat(0.0), splat(0.0)
        for c in range(0, width, WIDTH):
            value = fused(factor, load(pivot, c, WIDTH), load(source, i * width + c, WIDTH))
            store(out, i * width + c, WIDTH, value)
            square, product = fused(value, value, square), fused(value, load(against, c, WIDTH), product)
        sums[0, i], sums[1, i] = total(square), total(product)


@lean
def _fill_gram(rows: Floats, count: int, gram: Floats) -> None:
    """`gram` has three rows to spare."""
    width, last = rows.shape[1], count - 1
    for j in range(0, count, 4):
        starts = j * width, min(j + 1, last) * width, min(j + 2, last) * width, min(j + 3, last) * width
        for i in range(j, count):
            gram[j, i], gram[j + 1, i], gram[j + 2, i], gram[j + 3, i] = dots(rows, starts, rows, i * width, width)
    for i in range(count):
        for j in range(i):
            gram[i, j] = gram[j, i]


@lean
def _take(rows: Floats, index: int, last: int, pivot: Floats) -> float:
    """Move a row to `pivot` and the last row to its place. Returns its squared norm."""
    square = 0.0
    for c in range(rows.shape[1]):
        pivot[c] = rows[index, c]
        square += pivot[c] * pivot[c]
    for c in range(rows.shape[1]):
        rows[index, c] = rows[last, c]
    return square


@lean
def _scale(vector: Floats, factor: float) -> None:
    for c in range(len(vector)):
        vector[c] *= factor


@lean
def _residual(before: Floats, column: Floats, coef: float, after: Floats) -> float:
    square = 0.0
    for c in range(len(before)):
        after[c] = before[c] - coef * column[c]
        square += after[c] * after[c]
    return square


@lean
def _is_closed(without: Floats, count: int, ceiling: float, room: int) -> bool:
    """Whether more columns are needed to get below `ceiling` than there is room for."""
    needed = 0
    for i in range(count):
        needed += without[i] >= ceiling
    return needed > room


@lean
def _may_improve(
    gram: Floats, sums: Floats, last: int, rss: float, pair_goal: float, triple_goal: float, scratch: Floats
) -> bool:
    """Whether column `last` with one or two of those before it might reach a goal.

    A pair gains (cₐ²g_bb − 2cₐc_b g_ab + c_b²gₐₐ)/(gₐₐg_bb − g_ab²). The test is multiplied through by the
    denominator, so that its rounding is bounded, and columns that are nearly dependent always pass.
    """
    inverse = 1 / np.sqrt(sums[0, last])
    along = sums[1, last] * inverse
    left, margin = rss - along * along, MARGIN * rss
    passed = 0
    for a in range(last):
        shared = gram[last, a] * inverse
        square, product = sums[0, a] - shared * shared, sums[1, a] - shared * along
        scratch[0, a], scratch[1, a], scratch[2, a] = square, product, shared
        scratch[3, a] = product * product - (left - triple_goal) * square
        passed += product * product - (left - pair_goal) * square > -margin * sums[0, a]
    if pair_goal > 0 and passed > 0:
        return True
    if triple_goal > 0:
        for a in range(last):
            square, product, shared = scratch[0, a], scratch[1, a], scratch[2, a]
            allowed = -margin * sums[0, a]
            passed = 0
            for b in range(a):
                cross = gram[a, b] - shared * scratch[2, b]
                excess = square * scratch[3, b] + product * product * scratch[0, b]
                excess += cross * ((left - triple_goal) * cross - 2 * product * scratch[1, b])
                passed += excess > allowed * sums[0, b]
            if passed > 0:
                return True
    return False


@lean
def _set_goals(best: Floats, goals: Floats, floor: float, tie: float, slack: float) -> None:
    """Row 0: the rss above `floor` that beats each size's best. Row 1: the bound that rules it out despite rounding."""
    for size in range(len(best)):
        root = np.sqrt(best[size]) - tie
        goals[0, size] = root * abs(root) - floor
        goals[1, size] = (np.sqrt(goals[0, size]) + slack) ** 2 if goals[0, size] > 0 else -1.0


@kernel
def explore(
    tasks: Floats,
    pending: int,
    budget: float,
    smallest: int,
    best: Floats,
    members: Mask,
    root: tuple[Floats, Floats, Floats, Floats, Floats, float, float, float, float],
    space: tuple[Floats, ...],
    counters: tuple[Indices, Indices],
) -> tuple[int, float]:
    """Search the first `pending` tasks, last first, for subsets of size `smallest` and up that beat `best`.

    After `budget` units of work (multiply-adds, roughly) the open nodes are written back as tasks. Returns the number
    of tasks then pending and the work done. The bounds in tasks leave out `floor`, the rss that no column can reach.
    """
    columns, target, inverse, null, coordinates, floor, unreached, tie, slack = root
    primal, dual, nulls, residuals, sums, without, levels, goals, scratch, dual_sums, null_sums = space[:11]
    pivot, dual_pivot, null_pivot, gram = space[11:]
    names, state = counters
    bound, rss, noise = levels[0], levels[1], sums[:, 3]
    free, lowest, highest, slot, tracked, path = state[0], state[1], state[2], state[3], state[4], state[5]
    terms, depth = columns.shape
    singular = null.shape[1] > 0
    _set_goals(best, goals, floor, tie, slack)
    work, branches, f, gram_level = 0.0, 0, -1, -1
    given, found = pending > 0, pending < 0  # True and False, but not literals, which would each compile a helper anew

    while f >= 0 or (pending > 0 and work < budget):
        if f < 0:
            pending -= 1
            f, gram_level = 0, -1
            for i in range(terms):
                names[0, i], without[0, i], noise[0, i] = i, tasks[pending, i], DEPENDENT * DEPENDENT
                sums[0, 2, i] = dual_sums[2, i] = 0.0
            free[0], lowest[0], highest[0], tracked[0] = terms, smallest, len(best) - 1, len(inverse) > 0
            bound[0], rss[0] = tasks[pending, terms], _residual(target, pivot, 0.0, residuals[0])
            levels[2, 0] = unreached
            _project(columns, primal[0], terms, pivot, target, sums[0], given)
            _project(inverse, dual[slot[0]], len(inverse), dual_pivot, coordinates, dual_sums, given)
            _project(null, nulls[slot[0]], len(inverse), null_pivot, null_pivot, dual_sums, given)
            work += terms * depth

        # Narrow the sizes that are still open here.
        m = free[f]
        low, high = max(lowest[f], f + 2), min(highest[f], f + m)
        while high >= low and (bound[f] >= goals[1, high] or _is_closed(without[f], m, goals[1, high], high - f)):
            high -= 1
        while low < high and _is_closed(without[f], m, goals[1, low], low - f):
            low += 1
        if high < low:
            f, gram_level = f - 1, -1
            continue
        lowest[f], highest[f] = low, high
        work += 10 * m + 2 * depth + 200

        # Branch on the column that matters most, after those that are dropped already or add nothing.
        chosen, priority, useless = 0, -np.inf, found
        for i in range(m):
            if without[f, i] == -np.inf or sums[f, 0, i] <= noise[f, i]:
                chosen, useless = i, given
                break
            score = without[f, i] + GAIN_SHARE * sums[f, 1, i] * sums[f, 1, i] / sums[f, 0, i]
            if score > priority:
                chosen, priority = i, score
        cost = without[f, chosen]

        # Reopening a task is not progress, so every call makes at least one branch of its own.
        branches += abs(cost) < np.inf
        if work >= budget and abs(cost) < np.inf and branches > 1:
            for level in range(f + 1):
                if bound[level] < goals[1, lowest[level]]:
                    for i in range(terms):
                        tasks[pending, i] = -np.inf
                    for i in range(level):
                        tasks[pending, path[i]] = np.inf
                    for i in range(free[level]):
                        tasks[pending, names[level, i]] = without[level, i]
                    tasks[pending, terms] = bound[level]
                    pending += 1
            break

        goes_on = cost < goals[1, low]
        screened = high <= f + 3 and goes_on and not useless
        if screened and gram_level != f:
            _fill_gram(primal[f], m, gram)
            gram_level = f
            work += m * m * depth / 8

        # Move the chosen column out of the free ones.
        m -= 1
        free[f], path[f] = m, names[f, chosen]
        names[f, chosen], without[f, chosen] = names[f, m], without[f, m]
        square, product = _take(primal[f], chosen, m, pivot), sums[f, 1, chosen]
        for row in range(4):
            sums[f, row, chosen], sums[f, row, m] = sums[f, row, m], sums[f, row, chosen]
        if gram_level == f:
            for i in range(m + 1):
                gram[chosen, i], gram[m, i] = gram[m, i], gram[chosen, i]
            for i in range(m + 1):
                gram[i, chosen], gram[i, m] = gram[i, m], gram[i, chosen]

        descends = not useless
        if screened:
            pair_goal = goals[0, f + 2] if low == f + 2 else 0.0
            triple_goal = goals[0, high] if high == f + 3 else 0.0
            descends = _may_improve(gram, sums[f], m, rss[f], pair_goal, triple_goal, scratch)
            work += m * m * (high - f - 2)

        # With the column: project it out of the others, and try each of them as the last to be added.
        if descends:
            child = f + 1
            free[child], lowest[child], highest[child], tracked[child] = m, low, high, tracked[f]
            bound[child], levels[2, child] = bound[f], levels[2, f]
            rss[child] = _residual(residuals[f], pivot, product / square, residuals[child])
            _scale(pivot, 1 / np.sqrt(square))
            _project(primal[f], primal[child], m, pivot, residuals[child], sums[child], found)
            work += m * depth
            size, inherited = f + 2, noise[f, m] / square
            for i in range(m):
                names[child, i], without[child, i] = names[f, i], without[f, i]
                noise[child, i] = max(noise[f, i], inherited * sums[child, 2, i] * sums[child, 2, i])
                square, product = sums[child, 0, i], sums[child, 1, i]
                shortfall = rss[child] * (1 - MARGIN) - goals[0, size]
                if product * product > shortfall * square and square > noise[child, i]:
                    value = _residual(residuals[child], primal[child, i], product / square, pivot)
                    for larger in range(size, len(best)):
                        if value < goals[0, larger]:
                            best[larger] = floor + value
                            for column in range(terms):
                                members[larger, column] = column == names[f, i]
                            for level in range(child):
                                members[larger, path[level]] = True
                    _set_goals(best, goals, floor, tie, slack)

        # Without it: raise the bounds. They stay valid if the dual is given up, which pays when only pairs are left.
        bound[f] = max(bound[f], cost)
        if tracked[f]:
            old, new = slot[f], slot[f + 1]
            slot[f], slot[f + 1] = new, old
            square = _take(dual[old], chosen, m, dual_pivot)
            null_square = _take(nulls[old], chosen, m, null_pivot) if singular else 0.0
            spanned = null_square > DEPENDENT * DEPENDENT
            tracked[f] = goes_on and high > f + 2 and not (spanned and null_square < NULL_PIVOT * NULL_PIVOT)
            if tracked[f]:
                _scale(dual_pivot, 1 / np.sqrt(null_square if spanned else square))
                if singular:
                    _scale(null_pivot, 1 / np.sqrt(null_square) if spanned else 0.0)
                    _project(nulls[old], nulls[new], m, null_pivot, null_pivot, null_sums, found)
                    for i in range(m):
                        dual_sums[2, i] = null_sums[2, i]
                _project(dual[old], dual[new], m, dual_pivot, coordinates, dual_sums, spanned)
                work += m * terms
                if not spanned:
                    product = 0.0
                    for c in range(len(coordinates)):
                        product += dual_pivot[c] * coordinates[c]
                    levels[2, f] += product * product
                bound[f] = max(bound[f], levels[2, f])
                for i in range(m):
                    rise = dual_sums[1, i] * dual_sums[1, i] / dual_sums[0, i]
                    if singular and null_sums[0, i] > DEPENDENT * DEPENDENT:
                        rise = 0.0
                    if without[f, i] > -np.inf:
                        without[f, i] = max(without[f, i], levels[2, f] + rise)
        if descends:
            f, gram_level = f + 1, -1
    return pending, work
