"""Sums over the rows that a Newton step needs. Weights are (outputs, 1 + columns), about the problem's origin."""

from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Dense, Design, Sparse
from shrinkwise.kernels.likelihoods import CODES, Observed, lane_terms
from shrinkwise.kernels.newton_rules import LEAST_VARIANCE
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers

CACHED_BLOCK = 2**14  # entries, of which two blocks stay in the second cache
FEW_VECTORS = 16  # of weights. For more, BLAS repays its copy of the design
PAIRS_UP_TO_FILL = 0.15


def design_for(problem: Problem, rows: Rows, columns: Indices | None = None) -> Design:
    design = rows.centred if problem.intercept else rows.design
    return design if columns is None or len(columns) == design.shape[1] else design.columns(columns)


def predictor(design: Design, weights: Floats, offset: Floats | None) -> Floats:
    """η (…, outputs, rows)."""
    eta = design.times(weights.reshape(-1, weights.shape[-1])[:, 1:]).reshape(*weights.shape[:-1], -1)
    eta += weights[..., :1]
    return eta if offset is None else np.add(eta, offset.T, out=eta)


def observed(problem: Problem, rows: Rows) -> Observed:
    return Observed(
        CODES[problem.family.name], rows.y_by_output, np.zeros(0) if problem.family.has_classes else rows.log_y
    )


def row_totals(problem: Problem, rows: Rows, lanes: Indices, eta: Floats, means: Floats) -> Floats:
    """Each lane's loss, χ² and curvature. η (lanes, outputs, rows) becomes the weighted residuals."""
    spare, totals = np.empty((3, len(rows.y))), np.empty((len(lanes), 3))
    lane_terms(
        observed(problem, rows),
        rows.multiplicities,
        rows.row_weights,
        lanes,
        eta.reshape(len(eta), -1),
        means,
        spare,
        totals,
    )
    return totals


def gradients(problem: Problem, weights: Floats, lanes: Indices, workers: Workers) -> tuple[Floats, Floats]:
    """For weights (lanes, outputs, 1 + terms): the `row_totals`, and minus the gradients in the same shape."""

    def sums(rows: Rows) -> tuple[Floats, Floats]:
        design, g = design_for(problem, rows), np.empty_like(weights)
        with np.errstate(over="ignore", invalid="ignore"):
            if weights[..., 0].size <= FEW_VECTORS and isinstance(design, Dense) and design.is_plain:
                return _in_one_reading(problem, rows, design, weights, lanes)
            residuals = predictor(design, weights, rows.offset)
            totals = row_totals(problem, rows, lanes, residuals, np.empty_like(residuals[:1]))
            g[..., 0] = residuals.sum(axis=-1)
            g[..., 1:] = design.correlate(residuals.reshape(-1, residuals.shape[-1])).reshape(*g.shape[:2], -1)
        return totals, g

    return problem.source.reduce(sums, workers, 4 * weights[..., 0].size)


def _in_one_reading(
    problem: Problem, rows: Rows, design: Dense, weights: Floats, lanes: Indices
) -> tuple[Floats, Floats]:
    from shrinkwise.kernels.row_pass import row_pass

    (n, p), origin = design.shape, np.zeros(design.shape[1]) if design.origin is None else design.origin
    w, strides = weights[..., 1:].ravel(), (design.array.strides[0] // 8, design.array.strides[1] // 8)
    intercepts = (weights[..., 0] - weights[..., 1:] @ origin).ravel()
    block = max(CACHED_BLOCK // p // 16, 2 if strides[1] == 1 else 8) * 16
    # A kernel is compiled anew for each kind of array, so it only gets the first entry, read-only.
    memory = design.array[0, :1].reshape(1)
    memory.flags.writeable = False
    offset = np.zeros((0, n)) if rows.offset is None else rows.offset_by_output
    scratch = np.empty((2 * rows.outputs + 3, block)), np.empty(len(intercepts) * block)
    totals, sums, g = np.zeros((len(lanes), 3)), np.zeros(len(intercepts)), np.zeros((len(intercepts), p))
    data = observed(problem, rows), rows.multiplicities, rows.row_weights, lanes, offset, memory, strides
    row_pass(*data, intercepts, w, *scratch, totals, sums, g.ravel())
    return totals, np.hstack([sums[:, None], g - sums[:, None] * origin]).reshape(weights.shape)


def has_few_pairs(rows: Rows) -> bool:
    """Whether the pairs of entries in a row are so few that a loop over them beats a dense product."""
    return rows.design.stored < PAIRS_UP_TO_FILL * rows.shape[0] * rows.shape[1]


def chosen_columns(problem: Problem, rows: Rows, columns: Indices) -> Any:
    from shrinkwise.kernels.row_pairs import ChosenColumns

    design, places = design_for(problem, rows), np.zeros(rows.shape[1], np.int64)
    assert isinstance(design, Sparse)
    places[columns], matrix, room = np.arange(1, 1 + len(columns)), design.by_rows, 2 + len(columns)
    return ChosenColumns(matrix.indptr, matrix.indices, matrix.data, places, np.empty(room, np.int64), np.empty(room))


def predictor_on(problem: Problem, rows: Rows, columns: Indices, weights: Floats) -> Floats:
    """η (outputs, rows), for weights on the intercept and these columns. No column is copied."""
    every = np.zeros((len(weights), 1 + rows.shape[1]))
    every[:, np.append(0, 1 + columns)] = weights
    return predictor(design_for(problem, rows), every, rows.offset)


def hessian(problem: Problem, weights: Floats, columns: Indices, lane: int, workers: Workers) -> Floats:
    """The loss's Hessian over the intercept and these columns, outside which the weights are zero.

    Its rows are terms j·outputs + c. Squared error counts half, as in the kernels.
    """
    family, (outputs, width) = problem.family, weights.shape
    first, second = np.triu_indices(outputs, 1) if family.is_coupled else (np.zeros(1, int),) * 2

    def row_weights(rows: Rows, eta: Floats) -> Floats:
        mean = family.mean(eta)
        variance = family.variance(mean) * rows.weights_in(lane)
        return variance[first] * mean[second] if family.is_coupled else variance

    def sums(rows: Rows) -> Floats:
        if has_few_pairs(rows):
            from shrinkwise.kernels.row_pairs import add_outer_products

            by_pair = row_weights(rows, predictor_on(problem, rows, columns, weights))
            halves = np.zeros((width, width, len(first)))
            add_outer_products(chosen_columns(problem, rows, columns), by_pair.T.copy(), halves)
            return (halves + halves.swapaxes(0, 1)).transpose(2, 0, 1)
        design = design_for(problem, rows, columns)
        by_pair = row_weights(rows, predictor(design, weights, rows.offset))
        return np.array([_weighted_gram(design, each) for each in by_pair])

    grams = problem.source.reduce(sums, workers, width * outputs**2)
    if not family.is_coupled:
        return grams[0]
    # The blocks of each row sum to zero, which gives the diagonal ones.
    blocks = np.zeros((outputs, outputs, width, width))
    blocks[first, second] = blocks[second, first] = -grams
    blocks[range(outputs), range(outputs)] = -blocks.sum(axis=1)
    return blocks.transpose(2, 0, 3, 1).reshape(width * outputs, -1)


def hessian_of_slots(problem: Problem, weights: Floats, columns: Indices, slots: Indices, workers: Workers) -> Floats:
    """These rows and columns of the whole data's `hessian` for many classes, where they are few of them."""
    places, classes = np.divmod(slots, len(weights))

    def sums(rows: Rows) -> Floats:
        design, roots = design_for(problem, rows, columns), np.sqrt(rows.row_weights)
        mean = problem.family.mean(predictor(design, weights, rows.offset))
        gram = design.scaled_gram(places, roots * mean, classes)
        within = design.scaled_gram(places, roots * np.sqrt(mean * (1 - mean)), classes)
        return np.where(classes == classes[:, None], within, -gram)

    return problem.source.reduce(sums, workers, 2 * len(slots))


def hessian_diagonal(problem: Problem, weights: Floats, lane: int, workers: Workers) -> Floats:
    """The loss's Hessian as (2, outputs, 1 + terms): each weight's entry with its intercept, and with itself."""
    family = problem.family

    def sums(rows: Rows) -> Floats:
        design = design_for(problem, rows)
        mean = family.mean(predictor(design, weights, rows.offset))
        variance = family.variance(mean) * (1 - mean if family.is_coupled else 1)
        variance = (variance + LEAST_VARIANCE) * rows.weights_in(lane)
        return np.insert(design.power_sums(variance), 0, variance.sum(axis=1), axis=2)

    return problem.source.reduce(sums, workers, 6 * len(weights))


def _weighted_gram(design: Design, row_weights: Floats) -> Floats:
    roots = np.sqrt(row_weights)
    gram = np.empty((1 + design.shape[1],) * 2)
    gram[1:, 1:], gram[:1, 1:] = design.products(slice(None), roots, roots[None])
    gram[1:, 0], gram[0, 0] = gram[0, 1:], row_weights.sum()
    return gram
