"""A path's dof can cost many times the path, and few callers read them. So they wait until they are asked for."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import BLOCK_ENTRIES, design_of
from shrinkwise.errors import InputError
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.choice import solver_for
from shrinkwise.solvers.solver import Fits, Solver
from shrinkwise.solvers.trace import LARGEST_EXACT


def with_own_rows(problem: Problem) -> Problem:
    """The rows are the caller's, who may change them meanwhile. A few are cheap to copy."""
    rows = problem.source
    if not isinstance(rows, Rows) or rows.design.stored > BLOCK_ENTRIES:
        return problem
    array = rows.design.array.copy() if rows.design.is_sparse else np.copy(rows.design.array)
    weights, offset = (None if values is None else values.copy() for values in (rows.weights, rows.offset))
    return problem.on(replace(rows, design=design_of(array), y=rows.y.copy(), weights=weights, offset=offset))


def dof_from_a_copy(solver: Solver, fits: Fits) -> Callable[[], Floats] | None:
    """For a model's path, which must not keep the solver or the caller's rows. None unless they are few."""
    problem = solver.problem.without_folds()
    if not solver.gives_dof_of_any_fit or (own := with_own_rows(problem)) is problem:
        return None

    def find() -> Floats:
        with Workers(1) as workers:
            return solver_for(own, workers).dof(fits)

    return find


def later_dof(solver: Solver, fits: Fits) -> Callable[[], Floats] | None:
    """None where they cannot wait: for rows that are elsewhere, or an estimate, which needs its note."""
    rows, coefs = solver.problem.source, fits.coefs.nonzero()
    if not isinstance(rows, Rows) or np.count_nonzero(coefs.values, axis=(1, 2)).max() > LARGEST_EXACT:
        return None
    every_column = replace(coefs, values=np.abs(coefs.values).max(axis=0, keepdims=True))

    def fingerprint() -> Floats:
        if not solver.hessian_rows:
            return np.zeros(0)
        with np.errstate(all="ignore"):
            return np.square(every_column.predictor(rows.design, rows.offset)) @ rows.row_weights

    def find() -> Floats:
        with solver.workers:
            if not np.allclose(fingerprint(), at_first, rtol=1e-12, atol=0):
                raise InputError("The data have been changed since this path was fitted. Read its dof before that.")
            return solver.dof(fits)

    at_first = fingerprint()
    return find
