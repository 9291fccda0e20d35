"""The Newton loop of one lane as one compiled call, for problems whose steps take less time than Python would add."""

import math
from typing import Any, NamedTuple

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels import active_set, extrapolation, hessians, newton_rules
from shrinkwise.kernels.certificate import gap_of, penalty_value
from shrinkwise.kernels.compiling import by_type, inside, kernel, lean
from shrinkwise.kernels.extrapolation import History
from shrinkwise.kernels.hessians import Hessian, add_predictor, read
from shrinkwise.kernels.inner_solvers import forget, minimize
from shrinkwise.kernels.likelihoods import Observed, row_terms, variance_of
from shrinkwise.kernels.newton_rules import begin, hessian_scale, is_hopeless, is_solved, share_to_keep

newton_decrement = inside(active_set.newton_decrement)
extrapolate, remember = inside(extrapolation.extrapolate), inside(extrapolation.remember)
shorten, downhill = inside(newton_rules.shorten), inside(newton_rules.downhill)
fill_block = inside(hessians.fill_block)


class Solutions(NamedTuple):
    weights: Floats  # (λ, slots)
    losses: Floats
    gaps: Floats  # over the null loss
    residuals: Floats  # (λ, outputs·rows), times the rows' weights. With room for one λ, the last one's
    # At the last λ: the base, minus its gradient, and where one more step leads.
    w: Floats
    g: Floats
    stepped: Floats


def _gram_renew(hessian: Hessian, columns: Hessian, terms: Indices, images: Floats) -> None:
    fill_block(columns, terms, images, hessian.matrix)


def _columns_renew(hessian: Hessian, columns: Hessian, terms: Indices, images: Floats) -> None:
    pass


_renew = by_type(Gram=_gram_renew, DenseColumns=_columns_renew, SparseColumns=_columns_renew)


@lean
def _copy(source: Floats, target: Floats, scale: float) -> None:
    for i in range(len(source)):
        target[i] = source[i] / scale


@lean
def _take_curvature(family: int, row_weights: Floats, mean: Floats, columns: Hessian) -> None:
    for c in range(len(mean)):
        for i in range(len(row_weights)):
            columns.variance[c, i] = (variance_of(family, mean[c, i]) + newton_rules.LEAST_VARIANCE) * row_weights[i]
            columns.mean[c, i] = mean[c, i]


@kernel
def newton_path(
    searches: Any,
    observed: Observed,
    row_weights: Floats,
    columns: Hessian,
    hessian: Hessian,
    terms: Indices,
    table: Floats,
    inner: Any,
    history: History,
    strengths: Floats,
    by_row: Floats,
    by_slot: Floats,
    images: Floats,
    offset: Floats,
    out: Solutions,
) -> int:
    """Start from `out.w`. Returns how many strengths `inner` could solve, or −1 if the loss overflows at the start.

    `hessian` is `columns` itself, or room for their Gram matrix.
    `offset` is flat. `by_row` (outputs + 2, rows), `by_slot` (5, slots) and `images` (4, outputs·rows) are scratch.
    """
    search, base, g, w, outputs = searches[0], out.w, out.g, out.stepped, len(observed.y)
    mean, spare, starts = by_row[:outputs], by_row[outputs:], inner.starts
    scaled, moved_g, scaled_strength = by_slot[0], by_slot[1], by_slot[2][:1]
    for k in range(len(strengths)):
        strength, residuals = strengths[k], out.residuals[k % len(out.residuals)]
        is_guessed = extrapolate(history, strength, table, w)
        if not is_guessed:
            _copy(base, w, 1.0)
        begin(search, strength, is_guessed)
        while True:
            _copy(offset, residuals, 1.0)
            add_predictor(columns, terms, w, inner.room.wholes[0], scaled, residuals)
            loss, pearson, curvature = row_terms(observed, row_weights, residuals, mean, spare)
            read(columns, terms, len(terms), residuals, g)
            objective = loss + strength * penalty_value(table, starts, w)
            gap = gap_of(table, starts, strength, w, g, loss, pearson, math.sqrt(search.null))
            share = share_to_keep(search, loss, objective, gap, curvature)
            if share < 0:
                return -1
            if share < 1:
                shorten(table, base, w, share, search.cuts)
                continue
            _copy(w, base, 1.0)
            search.is_fresh = search.refresh
            if search.is_fresh:
                _take_curvature(observed.family, row_weights, mean, columns)
                _renew(hessian, columns, terms, images)
                forget(inner)
                search.trace = curvature
            scale = hessian_scale(search, curvature)
            _copy(g, scaled, scale)
            _copy(g, moved_g, scale)
            scaled_strength[0] = strength / scale
            model, goal = (
                (hessian, terms, table, scaled_strength),
                (search.null / scale, search.step_tol / 4, loss / scale),
            )
            if not minimize(inner, model, w, moved_g, goal, by_slot[3:]):
                return k
            decrement = scale * newton_decrement(table, strength / scale, base, scaled, w, moved_g)
            if is_hopeless(search, decrement):
                downhill(table, base, g, w)
                decrement = objective
            if is_solved(search, decrement, curvature):
                break
        _copy(w if search.is_rough else base, out.weights[k], 1.0)
        out.losses[k], out.gaps[k] = search.loss, search.gap
        remember(history, strength, w)
    return len(strengths)
