"""From checked options and data to the problem and the plan. What is not supported is refused here, before any work."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from shrinkwise.api.options import Options
from shrinkwise.api.training import USUAL_FOLDS, NeedsRowsError, Training
from shrinkwise.designs.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.problem.families import FAMILIES
from shrinkwise.problem.penalties import L0, Penalty
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime import clock
from shrinkwise.selection.driver import Plan
from shrinkwise.selection.scoring import Metric
from shrinkwise.solvers.choice import has_exact_leave_one_out

__all__ = ["RANKS_ROWS", "USUAL_FOLDS", "build_plan", "build_problem", "check_penalty"]

LARGEST_GROUP, MOST_STREAMED_WEIGHTS = 5000, 10_000  # each is the side of a dense matrix
RANKS_ROWS = "metric='auc' ranks all rows, so it needs them in memory. Use metric='error' or the default."


def check_penalty(penalty: Penalty, family: str, has_matrix_in_chunks: bool) -> None:
    if family != "gaussian" and isinstance(penalty, L0):
        raise InputError(
            f"L0 (best subset) is for the gaussian family only, not {family}. For few terms, use penalty='l1'."
        )
    if family != "gaussian" and has_matrix_in_chunks:
        raise NeedsRowsError("A penalty matrix on classes or counts needs all rows in memory. Use L2 with weights.")


def build_problem(training: Training, options: Options) -> Problem:
    recipe, family = training.recipe, FAMILIES[training.recipe.family]
    terms = recipe.terms.with_intercept() if options.intercept == "penalized" else recipe.terms
    omega = options.penalty.lay_out(terms)
    if family.is_quadratic and options.standardize and not omega.is_smooth:
        omega = replace(omega, per_y_scale=True)
    standardized = np.full(terms.count, bool(options.standardize))
    if recipe.expansion is not None:
        # A basis's own penalty matrix is about the curve, whatever the scale of its terms.
        own_matrix = omega.matrix is not None and getattr(options.penalty, "matrix", None) is None
        standardized[: recipe.terms.count] &= ~(
            recipe.expansion.expanded if own_matrix else recipe.expansion.keeps_scale
        )
    bounds = options.bounds_over(recipe.terms)
    if bounds is not None:
        if omega.matrix is not None:
            raise InputError(
                "bounds cannot be combined with a penalty matrix. They work with L1, ElasticNet and L2 with weights."
            )
        spare = terms.count - recipe.terms.count
        bounds = np.append(bounds[0], [-np.inf] * spare), np.append(bounds[1], [np.inf] * spare)
        if len(clash := np.flatnonzero(np.isinf(omega.weights) & ((bounds[0] > 0) | (bounds[1] < 0)))):
            raise InputError(
                f"{terms.names[clash[0]]!r} is removed by its penalty weight, but its bounds exclude zero."
            )
    deadline = clock.now() + omega.time_limit
    problem = Problem(
        training.source, family, omega, options.intercept in (True,), standardized, bounds, float(options.tol), deadline
    )
    check_penalty(options.penalty, family.name, omega.matrix is not None and not isinstance(training.source, Rows))
    _check_sizes(problem)
    if problem.targets > 1 and (omega.kind == "count" or options.relax):
        raise InputError(
            f"{'relax' if options.relax else 'L0'} takes one target at a time, but y has {problem.targets}. "
            "Fit each on its own."
        )
    return problem


def _check_sizes(problem: Problem) -> None:
    omega, source = problem.omega, problem.source
    classes = source.outputs if problem.family.is_coupled else 1
    if omega.groups is not None and (size := classes * int(np.bincount(omega.groups).max(initial=0))) > LARGEST_GROUP:
        raise InputError(f"A group has {size:,} weights, and the limit is {LARGEST_GROUP:,}. Split it, or use 'l2'.")
    if classes > 1 and not isinstance(source, Rows) and (size := classes * source.shape[1]) > MOST_STREAMED_WEIGHTS:
        raise NeedsRowsError(
            f"{size:,} weights (terms × classes) need the rows in memory: the limit is {MOST_STREAMED_WEIGHTS:,}."
        )


def build_plan(training: Training, problem: Problem, options: Options) -> tuple[Problem, Plan]:
    """The problem comes back with its folds."""
    control, cv = options.control, options.cv
    if control is not None:
        if len(control[1]) not in (1, problem.targets):
            raise InputError(
                f"{control[0]} has {len(control[1])} values for {problem.targets} target(s). "
                "For candidates to choose from, use lambdas."
            )
        control = control[0], np.resize(control[1], problem.targets)
    plan = Plan(_metric(training, problem, options.metric), None, options.rule, options.lambdas, control, options.relax)
    if cv is None and control is not None and not options.relax and options.groups is None:
        return problem, plan
    if training.units < 2:
        raise InputError(
            "Validation needs at least 2 rows (samples) or groups, but there is only 1 sample. Give lam, budget or dof."
        )
    if isinstance(cv, str) and cv in ("loo", "alo") and not training.source.has_rows:
        raise InputError(f"cv={cv!r} needs the rows, but Moments hold only their sums. Use their folds, or 'gcv'.")
    exact = has_exact_leave_one_out(problem) and options.groups is None
    if cv is None:
        cv = "loo" if exact else training.usual_folds
    if isinstance(cv, str) and cv == "alo" and problem.targets > 1 and not exact:
        raise InputError("cv='alo' takes one target at a time. Use a number of folds, or fit each target on its own.")
    if isinstance(cv, str) and (exact or cv != "loo"):
        return problem, replace(plan, method="loo" if exact and cv == "alo" else cv)
    if isinstance(cv, str | Integral):
        source = training.with_k_folds(training.units if isinstance(cv, str) else int(cv), options.seed)
    else:
        source = training.with_given_folds(cv)
    return problem.on(source), replace(plan, method="folds")


def _metric(training: Training, problem: Problem, name: str | None) -> Metric:
    family, source = problem.family, problem.source
    if name is not None and not source.has_rows:
        raise InputError(f"metric={name!r} needs each row's error, but Moments hold only sums. Use the default metric.")
    if name == "auc" and not isinstance(source, Rows):
        raise NeedsRowsError(RANKS_ROWS)
    if name in ("error", "auc"):
        signs = family.is_quadratic and training.has_signs
        if not (signs or family.has_classes):
            raise InputError(
                f"metric={name!r} needs classes, or a gaussian fit to a y of −1 and 1. "
                "For labels, pass family='binomial'."
            )
        if name == "auc" and family.is_coupled:
            raise InputError(
                "metric='auc' needs two classes and family='binomial'. For more classes, use 'error' or the default."
            )
    return Metric(family, name)
