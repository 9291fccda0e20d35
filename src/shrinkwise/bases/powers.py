"""A one-column polynomial fit as coefficients of 1, x, x², ..., with no digits lost on the way."""

import decimal
import math
from decimal import Decimal

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.bases.polynomials import Polynomials
from shrinkwise.bases.twofold import Twofold
from shrinkwise.errors import InputError

CHUNK_ROWS = 8192
MAX_CONDITION = 1e12  # of the scaled Gram matrix; beyond it a step of refinement gains little
ROUNDING = 1e-9  # a correction that moves the fit by more than this share of y is not mending rounding


def to_powers(block: Polynomials, *parts: Floats) -> Floats:
    """The powers' coefficients of the sum of parts, each of which is (intercept, weight of p_1, weight of p_2, ...)."""
    (axis,), (steps,) = block.axes, block.steps
    with decimal.localcontext(decimal.Context(prec=60 + len(steps))):
        centre, factor = map(Decimal, block.variable(axis))
        weights = [sum(map(Decimal, values)) for values in zip(*(part.tolist() for part in parts), strict=True)]
        before = np.full(len(weights), Decimal(0), dtype=object)
        last = before.copy()
        last[0] = Decimal(1)
        total = weights[0] * last
        for weight, step in zip(weights[1:], steps, strict=True):
            s, a, b = map(Decimal, step)
            times_x = np.concatenate([last[-1:], last[:-1]])  # the top coefficient is still 0
            before, last = last, s * (factor * times_x - (centre * factor + a) * last - b * before)
            total = total + weight * last
    powers = total.astype(np.float64)
    if not np.isfinite(powers).all():
        raise InputError(f"The coefficients of the powers of {axis.name!r} overflow. Rescale it, or lower the degree.")
    return powers


def refinement(block: Polynomials, x: Floats, y: Floats, weights: Floats | None, solution: Floats) -> Floats:
    """What to add to a least-squares solution, (intercept, weights), to undo its rounding errors.

    One Newton step, (ZᵀWZ)⁻¹ZᵀW(y − Z·solution), with the terms, the residual and the gradient in twofold precision.
    It is zero where the terms are collinear, or where `solution` is not the least-squares one to begin with.
    """
    gram = np.zeros((len(solution), len(solution)))
    sums: list[list[float]] = [[] for _ in solution]
    with np.errstate(all="ignore"):
        for start in range(0, len(x), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            terms = _twofold_terms(block, x[rows])
            residual = Twofold(y[rows])
            for term, weight in zip(terms, solution.tolist(), strict=True):
                residual = residual + term * Twofold(-weight)
            values = np.array([term.high for term in terms])
            if weights is not None:
                residual = residual * Twofold(weights[rows])
                values *= np.sqrt(weights[rows])
            gram += values @ values.T
            for term, partial in zip(terms, sums, strict=True):
                partial += (term * residual).partial_sums()
        scale = np.sqrt(np.diag(gram))
        scaled = gram / scale / scale[:, None]
        if not (np.isfinite(scaled).all() and np.isfinite(sums).all()) or np.linalg.cond(scaled) > MAX_CONDITION:
            return np.zeros_like(solution)
        step = np.linalg.solve(scaled, np.array([math.fsum(partial) for partial in sums]) / scale) / scale
        size = y @ (y if weights is None else weights * y)
        return step if step @ gram @ step <= ROUNDING**2 * size < np.inf else np.zeros_like(solution)


def _twofold_terms(block: Polynomials, x: Floats) -> list[Twofold]:
    """1, p_1(x), p_2(x), ..."""
    centre, factor = block.variable(block.axes[0])
    t = (Twofold(x) + Twofold(-centre)) * Twofold(factor)
    terms = [Twofold(np.ones(len(x)))]
    for s, a, b in block.steps[0]:
        term = (t + Twofold(-a) if a else t) * terms[-1]
        if b and len(terms) > 1:
            term = term + terms[-2] * Twofold(-b)
        terms.append(term * Twofold(s))
    return terms
