"""The one driver that takes every problem from its candidates to a chosen fit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.errors import InputError
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.selection import controls
from shrinkwise.selection.criteria import CRITERIA, criterion
from shrinkwise.selection.cross_validation import CrossValidation
from shrinkwise.selection.grids import GROWTH, automatic_grid, beyond_the_edge, is_saturated
from shrinkwise.selection.later_dof import dof_from_a_copy, later_dof, with_own_rows
from shrinkwise.selection.relaxing import best_mix
from shrinkwise.selection.scoring import Curve, Metric
from shrinkwise.selection.scouting import first_cut, has_risen
from shrinkwise.solvers.choice import solver_for
from shrinkwise.solvers.solver import Fits, Solved, Solver

# A path's dof are all worked out when that takes no more operations than this. A model's own always is.
INCIDENTAL_DOF_FLOPS, PATH_DOF_FLOPS = 5e8, 2e11


@dataclass(frozen=True)
class Plan:
    metric: Metric
    method: str | None = None  # "folds" (the source has them), "loo", "alo", one of CRITERIA, or no validation
    rule: str = "min"
    lambdas: Floats | None = None
    control: tuple[str, Floats] | None = None  # "lam", "budget" or "dof", and its value for each target
    relax: bool = False


@dataclass(frozen=True)
class Outcome:
    path: Fits
    chosen: list[Fits]  # one row for each target
    weight: float
    sds: Floats
    notes: list[str]
    curve: Curve | None = None
    rows: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.int64))  # of each target's choice in the curve
    fold_gap: float = 0.0
    unscored: list[int] = field(default_factory=list)
    mix: float | None = None  # the penalized fit's share of a relaxed one
    solver: Any = field(default=None, kw_only=True)  # of the chosen fits
    later_dof: Callable[[], Floats] | None = field(default=None, kw_only=True)  # of the path, where it has none yet


def best_rows(curve: Curve, sign: float) -> tuple[Indices, Indices]:
    """For each target, the best row and the first within one standard error of it. Ties go to the first."""
    scores, targets = np.nan_to_num(sign * curve.mean, nan=np.inf, posinf=np.inf), np.arange(curve.mean.shape[1])
    least = scores.min(axis=0)
    least = least + 1e-12 * np.abs(least)
    best = (scores <= least).argmax(axis=0)
    return best, (scores <= least + np.nan_to_num(curve.se[best, targets])).argmax(axis=0)


def trace_path(problem: Problem, plan: Plan, workers: Workers) -> Outcome:
    """The path alone. Given λ keep their order."""
    least = 0.0 if plan.lambdas is None or problem.targets > 1 else float(plan.lambdas.min())
    solver = solver_for(replace(with_own_rows(problem), least_lambda=least), workers)
    if problem.omega.kind == "count" and plan.lambdas is None:
        fits = _sizes(plan, only_largest=False)(solver).fits
    else:
        grid, order = (
            (automatic_grid(solver, solver.span()), None) if plan.lambdas is None else _descending(solver, plan.lambdas)
        )
        fits = solver.solve(grid).fits
        fits = fits if order is None else fits[order]
    outcome = Outcome(fits, [], solver.weight, solver.sds, solver.notes)
    if not np.isnan(fits.dof).any() or solver.dof_flops(fits) > PATH_DOF_FLOPS:
        return outcome
    if later := later_dof(solver, fits):
        return replace(outcome, later_dof=later)
    return replace(outcome, path=controls.with_dof(solver, fits))


def select(problem: Problem, plan: Plan, workers: Workers) -> Outcome:
    if plan.control is not None:
        return _under_control(problem, plan, workers)
    validator = Validator(replace(problem, is_relaxed=True) if plan.relax else problem, plan, workers)
    solver = validator.solver
    if problem.omega.kind == "count" and plan.lambdas is None:
        fits, curve = validator.run(_sizes(plan, only_largest=False))
    elif plan.lambdas is not None:
        fits, curve = validator.at(_descending(solver, plan.lambdas)[0])
    else:
        fits, curve = _over_a_growing_grid(validator, plan.metric.sign)
    if plan.relax:
        return _relaxed(validator, fits.lambdas)
    rows = best_rows(curve, plan.metric.sign)[plan.rule == "1se"]
    later = None
    is_affordable = np.isnan(fits.dof).any() and solver.dof_flops(fits) <= INCIDENTAL_DOF_FLOPS
    if is_affordable and not (later := dof_from_a_copy(solver, fits)):
        fits = controls.with_dof(solver, fits)
    chosen = [_finished(solver, target, fits.target(target)[row : row + 1]) for target, row in enumerate(rows.tolist())]
    return replace(validator.outcome(fits, chosen, curve, rows), later_dof=later)


def _relaxed(validator: "Validator", lambdas: Floats) -> Outcome:
    plan = validator.plan
    mix, fits, curve = best_mix(validator.solver, lambdas, validator.run, plan.metric.sign)
    rows = best_rows(curve, plan.metric.sign)[plan.rule == "1se"]
    return replace(validator.outcome(fits, [fits[rows]], curve, rows), mix=mix)


def _finished(solver: Solver, target: int, fit: Fits) -> Fits:
    if solver.takes_many_targets:
        return fit
    return controls.with_dof(solver.target(target), solver.target(target).polished(fit))


class Validator:
    """Scores solutions by the plan's method."""

    def __init__(self, problem: Problem, plan: Plan, workers: Workers) -> None:
        self.problem, self.plan = problem, plan
        self.folds = CrossValidation(problem, plan.metric, workers) if plan.method == "folds" else None
        self.solver = self.folds.solver if self.folds else solver_for(problem, workers)

    def at(self, lambdas: Floats) -> tuple[Fits, Curve]:
        return self.run(lambda solver: solver.solve(lambdas))

    def run(self, solve: Callable[[Solver], Solved]) -> tuple[Fits, Curve]:
        if self.folds:
            return self.folds.run(solve)
        solver, method, metric = self.solver, self.plan.method, self.plan.metric
        fits = solve(solver).fits
        if method in CRITERIA:
            fits = controls.with_dof(solver, fits)
            return fits, criterion(method, self.problem, solver.weight, fits, solver.notes)
        return fits, metric.over_rows(solver.leave_one_out(fits, metric.tally))

    def outcome(self, path: Fits, chosen: list[Fits], curve: Curve, rows: Indices) -> Outcome:
        gap, unscored = (self.folds.largest_gap, sorted(self.folds.unscored)) if self.folds else (0.0, [])
        solver = self.solver
        return Outcome(path, chosen, solver.weight, solver.sds, solver.notes, curve, rows, gap, unscored, solver=solver)


def _until_past_the_best(validator: Validator, grid: Floats, sign: float) -> tuple[Fits, Curve]:
    """Leaves out the positive λ that plainly overfit."""
    positive, plan, solver = grid[grid > 0], validator.plan, validator.solver

    def score(scout: Problem, method: str, lambdas: Floats) -> Curve:
        return Validator(scout, replace(plan, method=method), solver.workers).at(lambdas)[1]

    cut = len(positive)
    if solver.pays_for_small_lambdas:
        cut = first_cut(validator.problem, str(plan.method), positive, sign, score)
    if cut == len(positive):
        return validator.at(grid)
    fits, curve = validator.at(positive[:cut])
    while len(more := positive[len(fits.lambdas) :][: 2 * GROWTH]) and not has_risen(curve, sign):
        fits, curve = _with_more(validator, fits, curve, more)
    return (fits, curve) if grid[-1] else _with_more(validator, fits, curve, grid[-1:])


def _with_more(validator: Validator, fits: Fits, curve: Curve, lambdas: Floats) -> tuple[Fits, Curve]:
    more_fits, more_curve = validator.at(lambdas)
    fits, curve = Fits.join([fits, more_fits], 0), curve + more_curve
    order = np.argsort(-fits.lambdas)
    return fits[order], curve[order]


def _over_a_growing_grid(validator: Validator, sign: float) -> tuple[Fits, Curve]:
    span = validator.solver.span()
    fits, curve = _until_past_the_best(validator, automatic_grid(validator.solver, span), sign)
    while len(more := beyond_the_edge(fits.lambdas, curve.mean, best_rows(curve, sign)[0], span)):
        if validator.problem.family.has_classes and more[0] < fits.lambdas[0] and is_saturated(fits.e_in):
            break
        fits, curve = _with_more(validator, fits, curve, more)
    return fits, curve


def _descending(solver: Solver, lambdas: Floats) -> tuple[Floats, Indices | None]:
    """The distinct λ from the largest down, and where each given one is among them."""
    if not lambdas.all():
        controls.require_optimum_at_zero(solver)
    if (lambdas[1:] < lambdas[:-1]).all():
        return lambdas, None
    grid, order = np.unique(-lambdas, return_inverse=True)
    return np.abs(grid), order


def _sizes(plan: Plan, only_largest: bool) -> Callable[[Any], Solved]:
    """Best subsets are asked for by size. A target's own size is found by `_under_control`."""
    largest = None if plan.control is None else int(plan.control[1][0])
    return lambda solver: solver.solve_sizes(largest, only_largest)


def _under_control(problem: Problem, plan: Plan, workers: Workers) -> Outcome:
    assert plan.control is not None
    name, values = plan.control
    if problem.omega.kind == "count" and name != "lam":
        return _subset_of_size(problem, plan, workers)
    is_one_solve = name == "lam" and plan.method is None and problem.targets == 1 and values[0] > 0
    least = float(values[0]) * is_one_solve
    solver = solver_for(replace(problem.without_folds(), is_one_solve=is_one_solve, least_lambda=least), workers)
    meet = {"lam": controls.fit_at, "budget": controls.meet_budget, "dof": controls.meet_dof}[name]
    if name == "lam" and solver.takes_many_targets and len(set(values)) == 1:
        path = meet(solver, values[0])
        chosen = [path.target(target) for target in range(problem.targets)]
    else:
        chosen = [
            controls.with_dof(solver.target(t), meet(solver.target(t), value))
            for t, value in enumerate(values.tolist())
        ]
        path = chosen[0]
    grid, rows = np.unique([-fit.lambdas[0] for fit in chosen], return_inverse=True)
    if plan.method is None:
        path = path if path.e_in.shape[1] == problem.targets else solver.solve(np.abs(grid)).fits
        return Outcome(path, chosen, solver.weight, solver.sds, solver.notes, solver=solver)
    validator = Validator(problem, plan, workers)
    if plan.relax:
        return _relaxed(validator, np.abs(grid))
    path, curve = validator.at(np.abs(grid))
    return replace(validator.outcome(path, chosen, curve, rows), notes=solver.notes + validator.solver.notes)


def _subset_of_size(problem: Problem, plan: Plan, workers: Workers) -> Outcome:
    assert plan.control is not None
    name, [size] = plan.control
    if name == "dof":
        size -= problem.intercept + np.count_nonzero(problem.omega.weights == 0)
    if size < 0 or (name == "dof" and size > np.count_nonzero(problem.omega.weights)):
        raise InputError(
            f"dof={plan.control[1][0]:g} is unreachable: it counts the intercept, the kept terms and the chosen ones."
        )
    solve = _sizes(replace(plan, control=("budget", np.array([size]))), only_largest=True)
    validator = Validator(problem, plan, workers)
    if plan.method is None:
        solver = validator.solver
        fit = solve(solver).fits
        return Outcome(fit, [fit], solver.weight, solver.sds, solver.notes, solver=solver)
    fit, curve = validator.run(solve)
    return validator.outcome(fit, [fit], curve, np.zeros(1, dtype=np.int64))
