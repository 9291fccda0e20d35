"""Newton's method on the active groups, where the group penalty is smooth. It rescues a descent that crawls."""

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.certificate import L1
from shrinkwise.kernels.hessians import Hessian, fill_block, image_length, product
from shrinkwise.solvers.lanes.tables import Layout

LARGEST = 3000
MOST_STEPS = 25


def group_curvature(l1: Floats, labels: Indices, w: Floats) -> tuple[Floats, Floats]:
    """The gradient and Hessian of Σ‖u‖ over groups, for u = l1∘w: l1∘u/‖u‖, and (I − uuᵀ/‖u‖²)/‖u‖ between the l1."""
    u = l1 * w
    norms = np.sqrt(np.bincount(labels, u * u))[labels]
    inverse = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    direction = u * inverse
    pull, (first, second) = l1 * direction, np.nonzero(labels[:, None] == labels)
    bend = np.diag(l1 * l1 * inverse)
    bend[first, second] -= (pull * inverse)[first] * pull[second]
    return pull, bend


def polish_groups(hessian: Hessian, terms: Indices, layout: Layout, strength: float, w: Floats, g: Floats) -> None:
    """Moves `w` and its gradient `g` in place."""
    table, labels = layout.table, np.repeat(np.arange(len(layout.starts) - 1), np.diff(layout.starts))
    slots = np.flatnonzero(((np.bincount(labels, w * w)[labels] > 0) | (table[L1] == 0)) & layout.movable)
    if not 0 < len(slots) <= LARGEST:
        return
    matrix, room, fall = np.empty((len(slots), len(slots))), np.empty((4, image_length(hessian))), np.empty(len(g))
    fill_block(hessian, terms[slots], room, matrix)
    l1, labels = strength * table[L1, slots], labels[slots]
    at, slope = w[slots], g[slots]

    def penalty(point: Floats) -> float:
        return float(np.sqrt(np.bincount(labels, (l1 * point) ** 2)).sum())

    for _ in range(MOST_STEPS):
        live = np.flatnonzero((np.bincount(labels, at * at)[labels] > 0) | (l1 == 0))
        pull, bend = group_curvature(l1[live], labels[live], at[live])
        system = matrix[np.ix_(live, live)] + bend
        system.flat[:: len(live) + 1] += 1e-12 * system.diagonal() + 1e-300
        step = np.zeros(len(at))
        step[live] = np.linalg.solve(system, slope[live] - pull)
        # A group that the step would carry through zero stops the step there, and leaves.
        outward = np.bincount(labels, l1 * l1 * at * step)
        reach = np.divide(
            -np.bincount(labels, (l1 * at) ** 2), outward, out=np.full(len(outward), np.inf), where=outward < 0
        )
        for share in min(reach.min(), 1) * 0.5 ** np.arange(12):
            change = np.where(reach[labels] <= share, -at, share * step)
            image = matrix @ change
            gain = change @ (slope - image / 2) + penalty(at) - penalty(at + change)
            if gain >= -1e-15 * penalty(at):
                break
        else:
            break
        at, slope = at + change, slope - image
        if share == 1 and gain <= 1e-15 * penalty(at):
            break
    product(hessian, terms[slots], at - w[slots], terms, room[0], fall)
    g -= fall
    w[slots] = at
