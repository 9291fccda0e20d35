"""The duality gap of  loss(w) + strength·penalty(w).

A penalty is a *table* with a column for each weight, and the rows named below. g is minus the loss's gradient.
The dual point is s times the residual, with the largest s ≤ 1 that keeps the penalty's conjugate h* finite. Then

    gap ≤ min((1 − s)²·pearson, (1 − s)·loss) + Σ h(w) + h*(s·g) − s·g·w

because a divergence is convex, and is at most Pearson's χ². For squared error the first bound is exact. An
unpenalized weight has no such bound; its solver adds the Newton decrement.
"""

import math

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.compiling import kernel, lean

# The penalty is l1·|w| + ½·l2·w² within [low, high]; NORM is about √Hⱼⱼ. For groups it is Σ ‖l1∘w‖ over each.
L1, L2, LOW, HIGH, NORM = range(5)
CORRELATED = 1e6  # the decrement of correlated free weights may be this many times that of each alone


@lean
def rounding(table: Floats, w: Floats, y_norm: float) -> float:
    """Times a column's norm, this bounds the rounding error in its gradient."""
    size = y_norm
    for slot in range(len(w)):
        size += abs(w[slot]) * table[NORM, slot]
    return 2e-15 * size


@lean
def penalty_value(table: Floats, starts: Indices, w: Floats) -> float:
    """`starts` bounds the groups, whose slots are consecutive. It is empty for a separable penalty."""
    value = 0.0
    for group in range(len(starts) - 1):
        square = 0.0
        for slot in range(starts[group], starts[group + 1]):
            square += (table[L1, slot] * w[slot]) ** 2
        value += math.sqrt(square)
    for slot in range(0 if len(starts) else len(w)):
        value += table[L1, slot] * abs(w[slot]) + table[L2, slot] * w[slot] ** 2 / 2
    return value


@lean
def _separable_gap(table: Floats, strength: float, w: Floats, g: Floats, noise: float) -> tuple[float, float]:
    scale = 1.0
    for slot in range(len(w)):
        l1, push = strength * table[L1, slot], abs(g[slot]) - noise * table[NORM, slot]
        if 0 < l1 < scale * push and table[L2, slot] == 0 and math.isinf(table[HIGH if g[slot] > 0 else LOW, slot]):
            scale = l1 / push
    gap = 0.0
    for slot in range(len(w)):
        l1, l2, dual = strength * table[L1, slot], strength * table[L2, slot], scale * g[slot]
        excess = abs(dual) - l1 - noise * table[NORM, slot]
        if (w[slot] == 0 and excess <= 0) or l1 + l2 == 0:
            continue
        # `best` attains h*(dual).
        best = min(max(math.copysign(excess / l2, dual) if excess > 0 else 0.0, table[LOW, slot]), table[HIGH, slot])
        best = 0.0 if math.isinf(best) else best
        gap += abs(l1 * (abs(w[slot]) - abs(best)) + (l2 * (w[slot] + best) / 2 - dual) * (w[slot] - best))
    return scale, gap


@lean
def _group_gap(
    table: Floats, starts: Indices, strength: float, w: Floats, g: Floats, noise: float
) -> tuple[float, float]:
    scale, aligned = 1.0, 0.0
    for group in range(len(starts) - 1 if strength else 0):
        square = 0.0
        for slot in range(starts[group], starts[group + 1]):
            if table[L1, slot] > 0 and table[LOW, slot] < table[HIGH, slot]:
                square += (max(abs(g[slot]) - noise * table[NORM, slot], 0.0) / table[L1, slot]) ** 2
                aligned += g[slot] * w[slot]
        scale = min(scale, strength / math.sqrt(square))
    return scale, abs(strength * penalty_value(table, starts, w) - scale * aligned)


@lean
def gap_of(
    table: Floats, starts: Indices, strength: float, w: Floats, g: Floats, loss: float, pearson: float, y_norm: float
) -> float:
    noise = rounding(table, w, y_norm)
    scale, gap = (
        _group_gap(table, starts, strength, w, g, noise)
        if len(starts)
        else _separable_gap(table, strength, w, g, noise)
    )
    return gap + (min((1 - scale) * pearson, loss) * (1 - scale) if scale < 1 else 0.0)


@kernel
def certify(
    table: Floats, starts: Indices, strength: float, w: Floats, g: Floats, loss: float, pearson: float, y_norm: float
) -> tuple[float, float]:
    """The objective and its gap."""
    return loss + strength * penalty_value(table, starts, w), gap_of(
        table, starts, strength, w, g, loss, pearson, y_norm
    )


@kernel
def squared_error_gaps(
    table: Floats, starts: Indices, strengths: Floats, w: Floats, g: Floats, losses: Floats, y_norm: float, gaps: Floats
) -> None:
    """Add to `gaps` those along a path: `w` and `g` are (λ, slots), and a loss is half an RSS."""
    for k in range(len(strengths)):
        gaps[k] += gap_of(table, starts, strengths[k], w[k], g[k], losses[k], losses[k], y_norm)
