"""The best length for each active group, in its present direction, by conjugate gradients.

Sweeps soon find the directions and crawl in the lengths. A group's *ray* is the sum of its columns in that direction,
so a product with all rays costs a fraction of a sweep. At the best lengths the gap is second-order in the directions.
"""

import math
from typing import Any, NamedTuple

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.certificate import L1
from shrinkwise.kernels.compiling import by_type, lean
from shrinkwise.kernels.hessians import DenseColumns, add_columns, curve, read
from shrinkwise.kernels.moves import settle
from shrinkwise.kernels.vectors import ZERO, dot

MOST_STEPS = 60
LENGTH, OLD_LENGTH, COUPLING, INVERSE, LACK, DIRECTION, PRODUCT = range(7)


class Rays(NamedTuple):
    """Scratch, with room for every group or for none."""

    groups: Indices
    vectors: DenseColumns  # of one output, each as long as an image
    reals: Floats  # (7, groups)
    image: Floats


class NoRays(NamedTuple):
    groups: Indices  # empty


@lean
def _lay_out(rays: Rays, starts: Indices, state: Any, strength: float) -> Any:
    """Make the ray of each active group. Returns how many they are."""
    reals, image, directions, count, size = rays.reals, rays.image, state.scratch[0], ZERO, len(rays.image)
    for group in range(len(starts) - 1):
        start, width, square = starts[group], starts[group + 1] - starts[group], 0.0
        for slot in range(start, start + width):
            square += (state.table[L1, slot] * state.w[slot]) ** 2
        if square < 1e-290:
            continue
        ray, length, slope, coupling = rays.vectors.columns[count], math.sqrt(square), 0.0, 0.0
        for j in range(width):
            directions[j] = state.w[start + j] / length
            slope += directions[j] * state.g_start[start + j]
            coupling += directions[j] * state.coupling[start + j]
        for i in range(size):
            ray[i] = 0
        add_columns(state.hessian, state.terms[start:], directions, width, ray)
        for i in range(size):
            image[i] = ray[i]
        curve(state.hessian, image)
        whole = dot(ray, ZERO, image, ZERO, size)
        reals[LENGTH, count] = reals[OLD_LENGTH, count] = length
        reals[INVERSE, count] = 1 / max(whole - coupling**2 * state.follow[0], 1e-12 * whole, 1e-300)
        reals[LACK, count] = slope - dot(ray, ZERO, state.image, ZERO, size) - coupling * state.follow[1] - strength
        reals[COUPLING, count], reals[DIRECTION, count], rays.groups[count] = coupling, 0, group
        count += 1
    return count


def _stretch(rays: Rays, starts: Indices, state: Any, strength: float, gap: float, places: Indices) -> None:
    settle(state.hessian, state.image)
    count, reals, image = _lay_out(rays, starts, state, strength), rays.reals, rays.image
    lengths, couplings, inverses = reals[LENGTH], reals[COUPLING], reals[INVERSE]
    lacks, directions, products, before = reals[LACK], reals[DIRECTION], reals[PRODUCT], math.inf
    for _ in range(MOST_STEPS):
        size = worst = total = 0.0
        for k in range(count):
            size, total = size + lacks[k] ** 2 * inverses[k], total + lengths[k]
            worst, places[k] = max(worst, abs(lacks[k]) * (inverses[k] > 0)), k
        if not worst * total > gap:
            break
        shift = 0.0
        for k in range(count):
            directions[k] = lacks[k] * inverses[k] + size / before * directions[k]
            shift += directions[k] * couplings[k] * state.follow[0]
        for i in range(len(image)):
            image[i] = 0
        add_columns(rays.vectors, places, directions, count, image)
        curve(state.hessian, image)
        read(rays.vectors, places, count, image, products)
        curvature, room, blocking = 0.0, math.inf, -1
        for k in range(count):
            products[k] -= couplings[k] * shift
            curvature += products[k] * directions[k]
            if directions[k] < 0 and lengths[k] < -room * directions[k]:
                room, blocking = -lengths[k] / directions[k], k
        step, before = min(size / curvature if curvature > 0 else math.inf, room), size
        if not step < math.inf:
            break
        for k in range(count):
            lengths[k], lacks[k] = max(lengths[k] + step * directions[k], 0.0), lacks[k] - step * products[k]
        for i in range(len(image)):
            state.image[i] += step * image[i]
        state.follow[1] -= step * shift
        if step == room:  # that group leaves, and the others start afresh
            lengths[blocking], inverses[blocking], before = 0, 0, math.inf
    for k in range(count):
        for slot in range(starts[rays.groups[k]], starts[rays.groups[k] + 1]):
            state.w[slot] *= lengths[k] / reals[OLD_LENGTH, k]


def _keep(rays: NoRays, starts: Indices, state: Any, strength: float, gap: float, places: Indices) -> None:
    pass


# Move a descent's state until the lengths add at most `gap` to its gap. `places` is scratch.
stretch = by_type(Rays=_stretch, NoRays=_keep)
