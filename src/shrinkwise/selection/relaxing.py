"""The relaxed lasso: mix·(the penalized solution) + (1 − mix)·(the unpenalized fit of its terms)."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.selection.controls import with_dof
from shrinkwise.selection.scoring import Curve
from shrinkwise.solvers.solver import Coefs, Fits, Solved, Solver

MIXES = (1.0, 0.75, 0.5, 0.25, 0.0)


def _blend(penalized: Coefs, plain: Coefs, mix: float) -> Coefs:
    columns = np.union1d(penalized.columns, plain.columns)
    return Coefs(columns, mix * penalized.over(columns) + (1 - mix) * plain.over(columns))


def best_mix(
    solver: Any, lambdas: Floats, validate: Callable[[Callable[[Solver], Solved]], tuple[Fits, Curve]], sign: float
) -> tuple[float, Fits, Curve]:
    """The mix with the best score at any λ, with its path and its curve. Ties go to the more penalized."""
    both = lru_cache(maxsize=1)(lambda each: each.solve_with_refits(lambdas))
    whole = both(solver)

    def blended(each: Solver, mix: float) -> Solved:
        penalized, plain = whole if each is solver else both(each)
        folds = [_blend(*pair, mix) for pair in zip(penalized.folds, plain.folds, strict=True)]
        return replace(penalized, folds=folds)

    curves = {mix: validate(lambda each, mix=mix: blended(each, mix))[1] for mix in MIXES}  # type: ignore[misc]
    mix = min(MIXES, key=lambda mix: float(f"{np.nanmin(sign * curves[mix].mean):.10e}"))
    return mix, _mixed_path(solver, with_dof(solver, whole[0].fits), whole[1].fits, mix), curves[mix]


def _mixed_path(solver: Any, penalized: Fits, plain: Fits, mix: float) -> Fits:
    problem, coefs = solver.problem, _blend(penalized.coefs, plain.coefs, mix)

    def losses(rows: Rows) -> Floats:
        return problem.family.loss(rows.y_by_output, coefs.predictor(rows.design, rows.offset)) @ rows.row_weights

    if problem.source.has_rows:
        e_in = problem.source.reduce(losses, solver.workers, 2 * len(coefs.values)) / solver.weight
    else:  # squared error grows with the square of the distance from its minimum
        e_in = plain.e_in + mix**2 * (penalized.e_in - plain.e_in)
    intercepts = problem.intercept * (coefs.values.shape[1] - problem.family.is_coupled)
    free = np.count_nonzero(plain.coefs.values[..., 1:], axis=(1, 2)) + intercepts
    dof = mix * penalized.dof + (1 - mix) * free[:, None]
    gaps = np.maximum(penalized.gaps, plain.gaps * (mix < 1))
    return Fits(penalized.lambdas, coefs, e_in, solver.omega_of(coefs)[:, None], dof, gaps)
