"""What a fit puts aside for its intervals: a bounded copy of some rows, and their residuals. This runs in every fit."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.folds import Partition
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import Design, Selection
from shrinkwise.problem.problem import Problem
from shrinkwise.selection.driver import Outcome, Plan
from shrinkwise.solvers.solver import Coefs, Fits

FEWEST_ROWS, MOST_ROWS, USUAL_ENTRIES = 1000, 2000, 2**17
MOST_TERMS = 256  # that a leverage looks at
MOST_FACTORED_TERMS = 64  # beyond these it ignores their correlations
SATURATED = 0.8  # dof/rows, above which the residuals in the sample say too little


@dataclass(frozen=True)
class Sampled:
    terms: Floats  # (rows, columns)
    residuals: Floats  # (rows, targets)
    weights: Floats
    folds: Indices  # where each row was tested; empty without a partition


@dataclass(frozen=True)
class Validated:
    """The folds' own errors at the chosen λ, as means of |residual| to this power."""

    power: int
    mean: Floats  # (targets,)
    by_fold: Floats  # (folds, targets)


@dataclass(frozen=True)
class Evidence:
    """It shares no memory with the caller's arrays."""

    terms: int
    rows: int
    weight: float
    intercept: bool
    columns: Indices  # the active terms, or the most influential of them
    coef: Floats  # of `columns`, for the first target
    sds: Floats
    curvature: Floats  # of λ·Ω/2 over `columns`: its diagonal, or a matrix
    is_factored: bool  # whether `columns` are all the active terms, and few
    dof: Floats  # (targets,)
    e_in: Floats
    sampled: Sampled | None  # None where the rows are not in memory
    means: Floats | None  # of `columns`, where only sums are left
    left_out: Floats | None  # (rows, targets): leave-one-out residuals, where the solver had to give them
    validated: Validated | None
    searched: int  # how many terms a subset search chose among


def gather(outcome: Outcome, fit: Fits, lambdas: Floats, problem: Problem, plan: Plan, terms: int) -> Evidence:
    """`terms` does not count a penalized intercept."""
    source, solver, coefs = problem.source, outcome.solver, fit.coefs.nonzero()
    count, active = source.shape[0], int(np.searchsorted(coefs.columns, terms))
    columns, values = coefs.columns[:active], coefs.values[0, :, 1 : 1 + active]
    if active > MOST_TERMS:
        influence = np.abs(values).max(axis=0) * outcome.sds[columns]
        influential = np.sort(np.argpartition(influence, -MOST_TERMS)[-MOST_TERMS:])
        columns, values = columns[influential], values[:, influential]
    dof = fit.dof[0]
    saturated = dof.max() > SATURATED * count
    is_factored = active <= MOST_FACTORED_TERMS and not saturated
    sampled = means = left_out = None
    if isinstance(source, Rows):
        chosen = _spread_rows(count, min(max(USUAL_ENTRIES // (len(columns) + len(dof)), FEWEST_ROWS), MOST_ROWS))
        with solver.workers.blas(2 * count * coefs.values.size):
            sampled = _sampled(source, chosen, coefs, columns)
        if (saturated or count < source.shape[1]) and hasattr(solver, "left_out_residuals"):
            left_out = solver.left_out_residuals(lambdas)[chosen]
    elif not source.has_rows:
        means, is_factored = source.spread(solver.workers).mean[0, columns], False
    return Evidence(
        terms,
        count,
        outcome.weight,
        problem.intercept or source.shape[1] > terms,
        columns,
        values[0],
        outcome.sds[columns],
        _curvature(problem, outcome, columns, values, lambdas) if is_factored else np.zeros(len(columns)),
        is_factored,
        dof,
        fit.e_in[0],
        sampled,
        means,
        left_out,
        _validated(outcome, plan),
        int(np.count_nonzero(problem.omega.weights)) if problem.omega.kind == "count" else 0,
    )


def with_sample(evidence: Evidence, coefs: Coefs, rows: Rows) -> Evidence:
    """For rows that are not in memory, from a sample of them."""
    return replace(evidence, sampled=_sampled(rows, slice(None), coefs.nonzero(), evidence.columns))


@lru_cache(maxsize=8)
def _spread_rows(count: int, most: int) -> Selection:
    """One row at random from each of `most` runs, since every k-th row could fall in step with the data's order."""
    if count <= most:
        return slice(None)
    edges = np.arange(most + 1) * count // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _cells(design: Design, rows: Selection, columns: Indices) -> Floats:
    if design.is_sparse:
        return design.columns(columns).block(rows)
    if isinstance(rows, slice):
        return design.array[:, columns]
    return design.array[rows] if len(columns) == design.shape[1] else design.array[rows[:, None], columns]


def _sampled(rows: Rows, chosen: Selection, coefs: Coefs, columns: Indices) -> Sampled:
    terms = _cells(rows.design, chosen, columns)
    if len(columns) == len(coefs.columns):
        fitted = terms @ coefs.values[0, :, 1:].T + coefs.values[0, :, 0]
    else:
        # Products with whole rows cost less than gathering most of their cells.
        values = coefs.over(np.arange(rows.shape[1]))[0]
        few = (1 + 7 / len(values)) * len(terms) < len(rows.y) and not rows.design.is_sparse
        fitted = rows.design.rows(chosen).times(values[:, 1:]) if few else rows.design.times(values[:, 1:])[:, chosen]
        fitted = fitted.T + values[:, 0]
    weights = np.ones(len(terms)) if rows.weights is None else rows.weights[chosen].copy()
    folds = rows.folds.labels[chosen] if isinstance(rows.folds, Partition) else np.zeros(0, dtype=np.int64)
    return Sampled(terms, rows.response[chosen] - fitted, weights, folds)


def _curvature(problem: Problem, outcome: Outcome, columns: Indices, values: Floats, lambdas: Floats) -> Floats:
    """In the input's units. Many targets share that of their middle λ."""
    omega, sds = problem.omega, outcome.sds[columns]
    scales = np.where(problem.standardized[columns] & (sds > 0), sds, 1.0)
    lam = float(np.sort(lambdas)[len(lambdas) // 2])
    if omega.matrix is not None:
        return lam * omega.matrix[np.ix_(columns, columns)] * np.outer(scales, scales)
    if omega.kind == "count" or (omega.l1_ratio == 1 and omega.groups is None):
        return np.zeros(len(columns))
    if omega.groups is not None:  # ‖u‖ lies below the parabola ‖u‖²/(2‖û‖) + ‖û‖/2
        groups = omega.groups[columns]
        lam = lam / (2 * np.sqrt(np.bincount(groups, np.square(values * scales).mean(axis=0))[groups]))
    elif omega.l1_ratio:
        y_scale = np.sqrt(outcome.path.e_in[0].mean()) if omega.per_y_scale else 1.0  # the path starts at w = 0
        lam *= (1 - omega.l1_ratio) / (y_scale or 1.0)
    return lam * omega.weights[columns] * np.square(scales)


def _validated(outcome: Outcome, plan: Plan) -> Validated | None:
    if outcome.curve is None or plan.method != "folds" or plan.metric.name not in (None, "mae"):
        return None
    chosen = outcome.rows, np.arange(len(outcome.rows))
    return Validated(1 if plan.metric.name else 2, outcome.curve.mean[chosen], outcome.curve.by_fold[:, *chosen])
